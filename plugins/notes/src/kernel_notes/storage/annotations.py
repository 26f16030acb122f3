"""What agents wrote about source files, kept outside `.ai-notes/` so that it outlives branches and worktrees.

Each source file has one JSON file, which all worktrees of a repository share. A note shows a copy of its lines.
"""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel, ValidationError

from kernel import Conflict, Unreadable
from kernel.kit.files import read_bytes, replace_file, storage_errors, version_of
from kernel.kit.git import Checkout
from kernel.kit.writes import Transaction, folder_lock
from kernel_notes.storage.note import CONFIDENCE, Note

_FORMAT = 1
Changes = dict[str, str | None]
"""Each line with the hash of the source that it is about. A line that was removed has None."""
_Lines = dict[str, Changes]
"""By section."""


class _Stored(BaseModel, defer_build=True):
    format: int = _FORMAT
    path: str
    lines: _Lines = {}


class Annotations:
    def __init__(self, root: Path, data_dir: Path) -> None:
        checkout = Checkout.find(root)
        # A plain folder has the name that it will have after `git init`.
        project = checkout.common_dir / root.relative_to(checkout.top) if checkout else root / ".git"
        self.folder = data_dir / "annotations" / version_of(os.fsencode(project))

    def file_of(self, path: str) -> Path:
        return self.folder / f"{version_of(os.fsencode(path))}.json"

    def added_to(self, note: Note, *paths: str) -> Note:
        """`note` with the lines stored for `paths`: a file's name, then those that it had before."""
        for path in reversed(paths):
            note = with_lines(note, self._read(path).lines)
        return note

    def lines(self) -> Iterator[tuple[str, str]]:
        """Every line that has not been removed, as (path, line) pairs."""
        for file in sorted(self.folder.glob("*.json")):
            with suppress(FileNotFoundError):
                if file.name[0] != "." and (stored := _parse(file, read_bytes(file))):
                    for found in stored.lines.values():
                        yield from ((stored.path, line) for line in found if found[line] is not None)

    def record(self, files: Transaction, path: str, section: str, lines: Changes) -> None:
        stored = _parse(self.file_of(path), files.read(self.file_of(path))) or _Stored(path=path)
        stored.lines.setdefault(section, {}).update(lines)
        files.write(self.file_of(path), _dump(stored))

    def copy_from_notes(self, notes: Iterable[tuple[str, Note]]) -> None:
        """Store the lines that only the notes have: they came with a clone, a rename or an older release."""
        for path, note in notes:
            if (lines := _lines_of(note)) and _is_new(lines, self._read(path).lines):
                with storage_errors(self.folder):
                    self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                with folder_lock(self.folder):
                    stored = self._read(path)
                    for section, found in lines.items():
                        stored.lines[section] = found | stored.lines.get(section, {})
                    replace_file(self.file_of(path), _dump(stored), fsync=True)

    def _read(self, path: str) -> _Stored:
        try:
            return _parse(self.file_of(path), read_bytes(self.file_of(path))) or _Stored(path=path)
        except FileNotFoundError:
            return _Stored(path=path)


def _parse(file: Path, data: bytes | None) -> _Stored | None:
    try:
        stored = None if data is None else _Stored.model_validate_json(data)
    except ValidationError:
        raise Unreadable(
            f"The annotations in {file} are damaged.", suggestion="Fix or remove that file."
        ) from None
    if stored and stored.format > _FORMAT:
        raise Conflict(f"A later release wrote {file}.", suggestion="Upgrade the notes pack.")
    return stored


def _dump(stored: _Stored) -> bytes:
    return stored.model_dump_json(indent=2).encode() + b"\n"


def _is_new(lines: _Lines, stored: _Lines) -> bool:
    return any(found.keys() - stored.get(section, {}).keys() for section, found in lines.items())


def _lines_of(note: Note) -> _Lines:
    found: _Lines = {}
    for name in CONFIDENCE:
        section = note.get(name, {})
        for each in section.get("evidence", ()):
            if isinstance(each.get("sourceHash"), str) and each["detail"] in section.get("inferred", ()):
                found.setdefault(name, {})[each["detail"]] = each["sourceHash"]
    return found


def with_lines(note: Note, lines: _Lines) -> Note:
    """A copy of `note` with these inferred lines added or removed."""
    for name, stored in lines.items():
        section = note.get(name, {})
        present = dict.fromkeys(section.get("inferred", ()), "") | _lines_of(note).get(name, {})
        if name not in CONFIDENCE or all(present.get(line) == source for line, source in stored.items()):
            continue
        kept = {line: source for line, source in stored.items() if source is not None}
        inferred = [line for line in section.get("inferred", ()) if line in kept or line not in stored]
        inferred += [line for line in kept if line not in inferred]
        evidence = [
            e for e in section.get("evidence", ()) if not ("sourceHash" in e and e["detail"] in stored)
        ]
        evidence += [{"type": "code", "detail": line, "sourceHash": source} for line, source in kept.items()]
        observed = section.get("observed", [])
        confidence = section.get("confidence") if observed else CONFIDENCE[name][not inferred]
        changed = {"observed": observed, "inferred": inferred, "confidence": confidence, "evidence": evidence}
        note = note | {name: section | changed}
    return note
