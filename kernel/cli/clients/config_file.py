"""One client's configuration file, and the entry named `kernel` in it."""

import difflib
import os
import re
import tomllib
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.items import InlineTable

from kernel.errors import Conflict, ReadOnly, Unreadable
from kernel.kit import jsonc
from kernel.kit.files import decode, read_bytes, replace_file, storage_errors

ENTRY = "kernel"


class ClientFile:
    """A file that its client and its user write too. It keeps its encoding, and a link to it stays a link."""

    def __init__(self, path: Path) -> None:
        self._path = Path(os.path.realpath(path))
        self._bytes = self._read()
        self._source = decode(self._bytes)

    def _write(self, text: str | None) -> None:
        """With None, the file is removed."""
        if self._read() != self._bytes:
            raise Conflict("Another program changed the file just now.", suggestion="Run this again.")
        if self._path.exists() and not self._path.stat().st_mode & 0o222:
            raise ReadOnly("The file is read-only.", suggestion="Make it writable.")
        if text is None:
            with storage_errors(self._path):
                self._path.unlink()
        else:
            replace_file(self._path, self._source.encode(text), fsync=True)

    def _read(self) -> bytes:
        try:
            return read_bytes(self._path, 256 * 1024 * 1024)  # Claude Code keeps its history in the same file
        except FileNotFoundError:
            return b""


class ConfigFile(ClientFile):
    """Raises `Unreadable` for a file that does not parse, which is then never written."""

    def __init__(self, path: Path, key: str) -> None:
        super().__init__(path)
        self._key, self._is_toml = key, path.suffix == ".toml"
        self._data = self._load(self._source.text)
        self.entry = self._ours(self._data)

    def save(self, entry: dict[str, Any] | None) -> None:
        """Make `entry` our entry, or with None remove ours."""
        text = self._edit_toml(entry) if self._is_toml else self._edit_json(entry)
        edited = self._load(text)
        if self._ours(edited) != entry or self._without_ours(edited) != self._without_ours(self._data):
            raise Unreadable(
                "The file is laid out in a way that cannot be edited safely.", suggestion="Edit it by hand."
            )
        self._write(text)

    def _load(self, text: str) -> dict[str, Any]:
        try:
            data = tomllib.loads(text) if self._is_toml else jsonc.load(text)
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            raise Unreadable(f"It is not valid TOML: {error}.", suggestion="Fix it by hand.") from None
        servers = data.get(self._key) if isinstance(data, dict) else []
        if not isinstance(servers, dict | None) or not isinstance((servers or {}).get(ENTRY, {}), dict):
            raise Unreadable(
                f"It does not hold {self._key} as an object of servers.", suggestion="Fix it by hand."
            )
        return dict(data)

    def _ours(self, data: dict[str, Any]) -> dict[str, Any] | None:
        return (data.get(self._key) or {}).get(ENTRY)

    def _without_ours(self, data: dict[str, Any]) -> dict[str, Any]:
        return data | {self._key: {k: v for k, v in (data.get(self._key) or {}).items() if k != ENTRY}}

    def _edit_json(self, entry: dict[str, Any] | None) -> str:
        text, path = self._source.text, [self._key, ENTRY]
        if entry is None:
            return jsonc.remove(text, path)
        if self.entry is None:
            return jsonc.assign(text, path, entry)
        for key in self.entry.keys() - entry.keys():
            text = jsonc.remove(text, [*path, key])
        for key, value in entry.items():
            if self.entry.get(key) != value:
                text = jsonc.assign(text, [*path, key], value)
        return text

    def _edit_toml(self, entry: dict[str, Any] | None) -> str:
        text = self._source.text.replace("\r\n", "\n")
        document: Any = tomlkit.parse(text)
        if entry is None:
            text = _without_table(document, self._key)
        elif self.entry is None and not isinstance(document.get(self._key), InlineTable):
            # At the end, because tomlkit would put it between the next table and that table's comment.
            gap = "" if not text else "\n" if text.endswith("\n") else "\n\n"
            text += gap + tomlkit.dumps({self._key: {ENTRY: entry}})
        else:
            ours = document[self._key].setdefault(ENTRY, {})
            for key in (self.entry or {}).keys() - entry.keys():
                del ours[key]
            ours.update({key: value for key, value in entry.items() if (self.entry or {}).get(key) != value})
            text = tomlkit.dumps(document)
        return _with_line_ends_of(self._source.text, text)


def _with_line_ends_of(original: str, edited: str) -> str:
    """The lines that stay keep their own ends, even in a file that mixes them."""
    old, new = (re.findall(r"[^\n]*\n|[^\n]+", text) for text in (original, edited))
    usual = "\r\n" if "\r\n" in original else "\n"
    plain = [line.replace("\r\n", "\n") for line in old]
    return "".join(
        "".join(old[a:b]) if change == "equal" else "".join(new[c:d]).replace("\n", usual)
        for change, a, b, c, d in difflib.SequenceMatcher(None, plain, new).get_opcodes()
    )


def _without_table(document: Any, key: str) -> str:
    # tomlkit counts the comments above the next table as the end of this one, and would drop them.
    before = tomlkit.dumps(document).splitlines(keepends=True)
    del document[key][ENTRY]
    after = tomlkit.dumps(document).splitlines(keepends=True)
    start = next(
        (n for n, (old, new) in enumerate(zip(before, after, strict=False)) if old != new), len(after)
    )
    removed, kept = before[start : start + len(before) - len(after)], list[str]()
    while removed and (not removed[-1].strip() or removed[-1].lstrip().startswith("#")):
        kept.insert(0, removed.pop())
    comments = "".join(kept).lstrip("\n")
    text = "".join(after[:start]) + comments + "".join(after[start:])
    return text[:-1] if text.endswith("\n\n") and not before[-1].isspace() else text
