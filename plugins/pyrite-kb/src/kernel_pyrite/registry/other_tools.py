"""Find the ADRs, Backlog.md and beads that a project already has. Each folder is served as a knowledge base."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from kernel import Unreadable, ValidationFailed
from kernel.kit.files import decode, inside, read_bytes
from kernel_pyrite.index.scan import is_listed
from kernel_pyrite.model.entry import digest, items_of, slug, text_of, texts_of
from kernel_pyrite.model.formats import adr, backlog, beads
from kernel_pyrite.model.knowledge_base import KnowledgeBase, lowered, read_mapping
from kernel_pyrite.model.vault.conventions import Conventions

_ADR_FOLDERS = [
    f"{parent}{name}"
    for parent in ("doc/", "docs/", "doc/architecture/", "docs/architecture/", "architecture/", "")
    for name in ("adr", "adrs", "decisions")
]
_MOST_STATUSES = 100
_NOT_ADRS = ("template.md", "*-template.md", "templates/", "index.md")


def found_in(root: Path, served: Sequence[KnowledgeBase], notes: list[str]) -> list[KnowledgeBase]:
    """A folder that a knowledge base reads stays a part of that one, so that its entries keep their ids and tools."""
    found = list(served)
    for kb in (*_backlog(root, notes), *_beads(root), *_adrs(root, notes)):
        if owner := next((other for other in found if _reads(other, kb.path)), None):
            if kb.kb_type == backlog.FORMAT and owner.path != kb.path:
                notes.append(
                    f"Backlog.md's tasks are plain entries of {owner.name}, and not in the list of work. To list them, "
                    f"add /{kb.path.relative_to(owner.path).as_posix()}/ to `exclude` in its kb.yaml."
                )
        else:
            is_taken = any(kb.name in (other.name, other.shortname) for other in found)
            suffix = f"-{digest(kb.path.relative_to(root).as_posix())[:4]}" if is_taken else ""
            found.append(replace(kb, name=kb.name + suffix))
    return found[len(served) :]


def _reads(kb: KnowledgeBase, folder: Path) -> bool:
    if not folder.is_relative_to(kb.path):
        return False
    path = folder.relative_to(kb.path).as_posix()
    return folder == kb.path or (is_listed(path) and not kb.conventions.excludes(f"{path}/"))


def _served(name: str, folder: Path, description: str, conventions: Conventions) -> KnowledgeBase:
    return KnowledgeBase(
        name, folder, conventions.format, description, True, "", "project", conventions=conventions
    )


def _folder(root: Path, path: str) -> Path | None:
    """The folder at `path`, if it exists and is inside the project."""
    path = path.replace("\\", "/")
    if os.path.isdir(os.path.join(root, path)):  # noqa: PTH112, PTH118 (they raise nothing, whatever the text)
        with suppress(ValidationFailed):
            folder = inside(root, path)
            return folder if folder != root and ".git" not in folder.relative_to(root).parts else None
    return None


def _spelled(root: Path, paths: Iterable[str]) -> Iterator[str]:
    """Those of the lower-case `paths` that are there in any letter case, as the disk spells them."""

    @cache
    def names(folder: str) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        with suppress(OSError):
            for name in os.listdir(root / folder):  # noqa: PTH208
                found.setdefault(name.lower(), []).append(name)
        return found

    for path in paths:
        places = [""]
        for part in path.split("/"):
            places = [
                f"{place}{name}/" for place in places for name in sorted(names(place).get(part, ()))[::-1]
            ]
        yield from (place.removesuffix("/") for place in places)


def _in_any_case(*globs: str) -> tuple[str, ...]:
    return tuple(re.sub("[a-z]", lambda letter: f"[{letter[0]}{letter[0].upper()}]", each) for each in globs)


def _settings(root: Path, file: Path, notes: list[str]) -> dict[str, Any]:
    try:
        return read_mapping(file, root) if os.path.lexists(file) else {}
    except Unreadable as error:
        notes.append(f"These settings are ignored. {error.message}")
        return {}


def _backlog(root: Path, notes: list[str]) -> Iterator[KnowledgeBase]:
    earlier, at_root = len(notes), _settings(root, root / "backlog.config.yml", notes)
    named = text_of(at_root.get("backlog_directory")).strip()
    for name in filter(None, (named, *_spelled(root, ("backlog", ".backlog")))):
        if not (folder := _folder(root, name)):
            continue
        own = next((folder / each for each in _spelled(folder, ("config.yml", "config.yaml"))), None)
        if own or at_root or len(notes) > earlier:
            config = at_root or _settings(root, own or folder, notes)
            if len(texts_of(config.get("statuses"))) > _MOST_STATUSES:
                notes.append(f"Backlog.md's settings are ignored: they have over {_MOST_STATUSES} statuses.")
            # While its settings cannot be read, no status is written: ours may be none of the project's.
            statuses = backlog.statuses_of(config) if len(notes) == earlier else ()
            reading = Conventions(format=backlog.FORMAT, statuses=statuses, globs=_in_any_case("/archive/"))
            yield _served("backlog", folder, "Backlog.md's tasks. Change them with work_update.", reading)
            return


def _beads(root: Path) -> Iterator[KnowledgeBase]:
    if (folder := _folder(root, ".beads")) and os.path.lexists(folder / beads.FILE):
        about = "beads' issues, as of its last export. Change them with bd."
        yield _served("beads", folder, about, Conventions(format=beads.FORMAT))


def _adrs(root: Path, notes: list[str]) -> Iterator[KnowledgeBase]:
    named = [(name, folder) for name, path in _named_folders(root, notes) if (folder := _folder(root, path))]
    usual = [
        ("", folder)
        for path in _spelled(root, _ADR_FOLDERS)
        if (folder := _folder(root, path)) and _has_records(folder)
    ]
    for name, folder in (*named, *usual):
        about = "Decision records. Add one with sw_new_adr, and change one in an editor."
        reading = Conventions(format=adr.FORMAT, globs=_in_any_case(*_NOT_ADRS))
        yield _served(f"adrs-{slug(name)}" if name else "adrs", folder, about, reading)


def _named_folders(root: Path, notes: list[str]) -> Iterator[tuple[str, str]]:
    """The folders in the settings of adr-tools and log4brains, each with the name of its package."""
    try:
        yield "", decode(read_bytes(root / ".adr-dir", 4096, within=root)).text.strip()
    except FileNotFoundError:
        pass
    except Unreadable as error:
        notes.append(f".adr-dir is ignored. {error.message}")
    project = lowered(_settings(root, root / ".log4brains.yml", notes).get("project"))
    yield "", text_of(project.get("adrfolder"))
    for package in map(lowered, items_of(project.get("packages"))[:100]):
        yield text_of(package.get("name")), text_of(package.get("adrfolder"))


def _has_records(folder: Path) -> bool:
    """MADR lets records lie in folders by category."""
    files = (file for pattern in _in_any_case("*.md", "*/*.md") for file in folder.glob(pattern))
    with suppress(OSError):
        return any(adr.is_record(file.name) for file in files)
    return False
