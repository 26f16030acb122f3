"""Find the knowledge bases to serve: by flag, in Pyrite's config.yaml, in the project, and in the registry."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from kernel import Context, NotConfigured, Unreadable
from kernel.kit.markdown import SUFFIXES
from kernel_pyrite.model.entry import digest, items_of, text_of
from kernel_pyrite.model.knowledge_base import CONFIG_FILE, KnowledgeBase, describe, lowered, read_mapping
from kernel_pyrite.model.vault.conventions import is_kept_by_editor
from kernel_pyrite.registry import other_tools
from kernel_pyrite.settings import Settings, Source

Found = tuple[dict[str, KnowledgeBase], list[str]]
"""The knowledge bases by name, and what was left out and why."""


def discover(context: Context, served: Mapping[str, KnowledgeBase]) -> Found:
    settings: Settings = context.settings
    notes: list[str] = []
    found = [kb for source in settings.kbs for kb in _named(source)]
    # A folder that is missing for a moment keeps the name that its kb.yaml gave it.
    earlier = {kb.path: kb for kb in served.values()}
    found = [kb if kb.config or os.path.isdir(kb.path) else earlier.get(kb.path, kb) for kb in found]  # noqa: PTH112
    _refuse_clashes(found)
    if settings.config_dir:
        # A project's kernel.toml may name a config.yaml that came with the same clone.
        confined = context.root if context.origins["config_dir"] == "project" else None
        found += _listed(settings.config_dir / "config.yaml", "config", confined, notes)
    if not found:
        found = [*_from_pyrite_config(context.root, notes), *_in_project(context.root)]
    vaults = [] if found else _vaults_in(context.root)
    found = found or [describe(context.data_dir / "default", {"name": "default"}, "default")]
    # A vault that was only found comes last, so that a configured knowledge base keeps its name and folder.
    found += [*_listed(registry_file(context), "user", None, notes), *vaults]
    kbs: dict[str, KnowledgeBase] = {}
    for kb in found:
        if all(kb.path != other.path for other in kbs.values()):
            name = kb.name if kb.name not in kbs else f"{kb.name}-{digest(ascii(kb.path))[:4]}"
            if name != kb.name:
                notes.append(
                    f"Two knowledge bases are named {kb.name!r}. That in {kb.path} is served as {name!r}."
                )
            kbs[name] = replace(kb, name=name)
    return kbs | {kb.name: kb for kb in other_tools.found_in(context.root, [*kbs.values()], notes)}, notes


def registry_file(context: Context) -> Path:
    """What kb_registry_add has added for this project. It has the form of Pyrite's config.yaml."""
    return context.data_dir / "registries" / f"{digest(ascii(str(context.root)))}.yaml"


def folders_with_config(folder: Path) -> list[Path]:
    """The folders directly in `folder` that hold a kb.yaml."""
    return [each for each in _children(folder) if not each.is_symlink() and _has_config(each)]


def _has_config(folder: Path) -> bool:
    return os.path.isfile(folder / CONFIG_FILE)  # noqa: PTH113 (it raises nothing, whatever the folder's mode)


def _children(folder: Path) -> list[Path]:
    try:
        return sorted(each for each in folder.iterdir() if not each.name.startswith("."))
    except OSError:
        return []


def _named(source: Source) -> list[KnowledgeBase]:
    """A folder that holds nothing but knowledge bases means all of them."""
    folders = [source.path]
    is_one = source.name or _has_config(source.path) or is_kept_by_editor(source.path)
    if not is_one and (inner := folders_with_config(source.path)):
        rest = [
            each for each in _children(source.path) if each not in inner and each.name.lower() != "readme.md"
        ]
        if not any(each.suffix.lower() in SUFFIXES or each.is_dir() for each in rest):
            folders = inner
    return [describe(folder, {"name": source.name, "read_only": source.read_only}) for folder in folders]


def _refuse_clashes(kbs: list[KnowledgeBase]) -> None:
    for position, kb in enumerate(kbs):
        for other in kbs[:position]:
            if (kb.name == other.name) != (kb.path == other.path):
                raise NotConfigured(
                    f"The knowledge bases {other.name}={other.path} and {kb.name}={kb.path} clash.",
                    suggestion="Give each folder one name of its own, with --kb NAME=DIR.",
                )


def _in_project(root: Path) -> list[KnowledgeBase]:
    folders = [root] if _has_config(root) else []
    return [describe(folder, {}) for folder in (*folders, *folders_with_config(root))]


def _vaults_in(root: Path) -> list[KnowledgeBase]:
    inner = [each for each in _children(root) if not each.is_symlink() and is_kept_by_editor(each)]
    return [describe(folder, {}, "vault") for folder in ([root] if is_kept_by_editor(root) else inner)]


def _from_pyrite_config(root: Path, notes: list[str]) -> Iterator[KnowledgeBase]:
    home = Path(os.path.realpath(os.path.expanduser("~")))  # noqa: PTH111 (it copes with having no home)
    for folder in (root, *root.parents, home):
        if os.path.isfile(path := folder / ".pyrite" / "config.yaml"):  # noqa: PTH113
            yield from _listed(path, "config", None if folder == home else folder, notes)
            return


def _listed(path: Path, source: str, confined: Path | None, notes: list[str]) -> Iterator[KnowledgeBase]:
    try:
        items: list[Any] = items_of(read_mapping(path, confined).get("knowledge_bases"))
    except Unreadable as error:
        raise NotConfigured(error.message, suggestion=error.suggestion or "Fix or remove it.") from None
    for number, item in enumerate(map(lowered, items), 1):
        written = text_of(item.get("path")).strip()
        if not written or "\0" in written:
            notes.append(f"Item {number} of knowledge_bases in {path} has no usable path, and is left out.")
            continue
        folder = listed_folder(path, written)
        if confined and not _is_inside(confined, folder):
            notes.append(f"{path} names {folder}, outside its own tree. To serve it, give --kb.")
        else:
            yield describe(folder, item, source)


def listed_folder(file: Path, written: str) -> Path:
    """The folder that a `path` in this file means. A relative one starts at the file's folder, or at its parent."""
    given = os.path.expanduser(written)  # noqa: PTH111
    places = [file.parent / given, file.parent.parent / given]
    return Path(os.path.realpath(next(filter(os.path.isdir, places), places[0])))


def _is_inside(tree: Path, folder: Path) -> bool:
    return folder.is_relative_to(tree) and ".git" not in map(str.lower, folder.relative_to(tree).parts)
