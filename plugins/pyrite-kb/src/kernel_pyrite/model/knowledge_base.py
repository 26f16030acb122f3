"""A knowledge base: a folder, and what its kb.yaml says."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

from kernel import Unreadable
from kernel.kit.files import decode, read_bytes
from kernel.kit.text import printable
from kernel_pyrite.model.entry import flag, mapping_of, text_of
from kernel_pyrite.model.vault.conventions import Conventions, conventions_of

CONFIG_FILE = "kb.yaml"
USUAL_FOLDERS = ("kb", "knowledge", "project-kb")


@dataclass(frozen=True)
class KnowledgeBase:
    name: str
    path: Path
    kb_type: str = "generic"
    description: str = ""
    read_only: bool = False
    shortname: str = ""
    source: str = "config"
    """Where it comes from: config; user (kb_registry_add); default (its folder is made by the first write); vault
    (found without a kb.yaml); or project (another tool's folder, whose `kb_type` is adr, backlog.md or beads)."""
    config: Mapping[str, Any] = field(default_factory=dict, repr=False)
    """What kb.yaml holds."""
    problem: str = ""
    """Why kb.yaml cannot be read, if it cannot."""
    conventions: Conventions = field(default_factory=Conventions, repr=False, metadata={"internal": True})
    """Whether it is a vault, its language, and which files it excludes."""


@lru_cache(maxsize=256)
def _loaded(data: bytes) -> Any:
    """The result is shared. Do not change it in place."""
    from kernel.kit.frontmatter import load_yaml

    return load_yaml(data)


def read_mapping(path: Path, within: Path | None) -> dict[str, Any]:
    """A YAML file's mapping, with its keys in lower case. Empty if there is no such file."""
    try:
        value = _loaded(read_bytes(path, within=within))
    except FileNotFoundError:
        return {}
    except Unreadable as error:
        raise Unreadable(f"{path}: {error.message}", suggestion=error.suggestion, **error.details) from None
    if value is not None and not isinstance(value, dict):
        raise Unreadable(f"{path} is not a set of `key: value` lines.", suggestion="Fix it.")
    return lowered(value)


def lowered(value: Any) -> dict[str, Any]:
    return {key.lower(): item for key, item in mapping_of(value).items()}


def usual_folder(root: Path) -> Path | None:
    """Where a project's first knowledge base goes: the first usual name that is free, or holds only memories."""
    for folder in (root / name for name in USUAL_FOLDERS):
        if not os.path.lexists(folder):
            return folder
        with suppress(OSError):  # a file, or a folder that cannot be listed
            if not folder.is_symlink() and {each.name for each in folder.iterdir()} <= {"memories"}:
                return folder
    return None


def describe(folder: Path, stated: Mapping[str, Any], source: str = "config") -> KnowledgeBase:
    """The knowledge base in `folder`. What the flag or registry `stated` wins over its kb.yaml."""
    path = Path(os.path.realpath(folder))
    config: dict[str, Any] = {}
    problem = ""
    try:
        config = read_mapping(path / CONFIG_FILE, path) if os.path.isdir(path) else {}  # noqa: PTH112
    except Unreadable as error:
        config, problem = {"name": _name_despite_errors(path / CONFIG_FILE)}, str(error)

    def setting(key: str) -> str:
        return text_of(stated.get(key)).strip() or text_of(config.get(key)).strip()

    kb_type = (
        text_of(config.get("kb_type")).strip() if setting("kb_type") == "generic" else setting("kb_type")
    )
    return KnowledgeBase(
        name=setting("name") or printable(path.name) or "root",
        path=path,
        kb_type=kb_type.lower() or "generic",
        description=setting("description"),
        read_only=flag(stated.get("read_only")) or flag(config.get("read_only")),
        shortname=setting("shortname"),
        source=source,
        config=config,
        problem=problem,
        conventions=conventions_of(path, config),
    )


def _name_despite_errors(path: Path) -> str:
    """A typo in kb.yaml must not rename the knowledge base, since links and tokens use the name."""
    try:
        text = decode(read_bytes(path, within=path.parent)).text
    except (OSError, Unreadable):
        return ""
    found = re.search(r"^name:[^\S\n]*[\"']?([^\r\n\"'#:]+)", text, re.MULTILINE | re.IGNORECASE)
    return found[1].strip() if found else ""
