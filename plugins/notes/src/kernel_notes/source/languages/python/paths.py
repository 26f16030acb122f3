"""What Python projects declare: the folders on `sys.path`, and the libraries that they install."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from kernel_notes.source.languages.manifests import load, strings, table, tables
from kernel_notes.source.roles import is_test
from kernel_notes.source.tree import Tree, base, join, parent

_SETTINGS = re.compile(r"pyproject\.toml|setup\.(?:py|cfg)|(?:pytest|tox)\.ini|requirements[\w.-]*\.txt")
_INI_PATHS = re.compile(r"^(?:pythonpath|where|package_dir)[ \t]*=((?:.*)(?:\n[ \t]+\S.*)*)", re.MULTILINE)
_SETUP_PATH = re.compile(r"""package_dir\s*=\s*\{\s*["']{2}\s*:\s*["']([^"'\n]+)""")


@dataclass
class Declared:
    folders: set[str] = field(default_factory=set)
    libraries: set[str] = field(default_factory=set)


def read_declared(tree: Tree) -> Declared:
    found = Declared()
    for path in tree.files:
        if not _SETTINGS.fullmatch(base(path)) or is_test(join(parent(path), "_.py")):
            continue
        folders, wanted = [], []
        if path.endswith(".toml"):
            data = load(tree, path)
            folders, wanted = list(_folders(table(data.get("tool")))), list(_requirements(data))
        elif path.endswith(".txt"):
            wanted = (tree.text(path) or "").split("\n")
        else:
            pattern = _SETUP_PATH if path.endswith(".py") else _INI_PATHS
            folders = " ".join(pattern.findall(tree.text(path) or "")).replace("=", " ").split()
        found.folders |= {join(parent(path), each.replace("\\", "/")) for each in folders}
        names = (re.match(r"\s*(\w[\w-]*)", each) for each in wanted)
        found.libraries |= {name[1].lower().replace("-", "_") for name in names if name}
    return found


def _at(data: dict[str, Any], *keys: str) -> Any:
    value: Any = data
    for key in keys:
        value = table(value).get(key)
    return value


def _folders(tool: dict[str, Any]) -> Iterator[str]:
    for keys in (
        ("pytest", "ini_options", "pythonpath"),
        ("pytest", "pythonpath"),
        ("setuptools", "packages", "find", "where"),
        ("setuptools", "package-dir", ""),
        ("maturin", "python-source"),
        ("uv", "build-backend", "module-root"),
        ("pdm", "build", "package-dir"),
    ):
        yield from strings(_at(tool, *keys))
    for package in tables(_at(tool, "poetry", "packages")):
        yield from strings(package.get("from"))
    yield from map(parent, strings(_at(tool, "hatch", "build", "targets", "wheel", "packages")))


def _requirements(data: dict[str, Any]) -> Iterator[str]:
    groups = table(_at(data, "project", "optional-dependencies")) | table(data.get("dependency-groups"))
    for group in (_at(data, "project", "dependencies"), *groups.values()):
        yield from strings(group)
    yield from table(_at(data, "tool", "poetry", "dependencies"))
