"""A `.branxa/` folder: one JSON history for each branch, a copy of each entry, and config.json."""

import hashlib
import json
import os
import re
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

from kernel import Unreadable, ValidationFailed, current_call
from kernel.kit.files import MAX_FILE_BYTES, decode, inside, read_bytes, replace_file, storage_errors
from kernel.kit.watch import is_recent, signature
from kernel.kit.writes import transaction
from kernel_branxa.entries import EPOCH, Entry, read_time

FOLDER = ".branxa"
_MAX_NAME = 250
_CONFIG: dict[str, Any] = {
    "defaultOutput": "clipboard",
    "autoGitCapture": True,
    "recentCommitCount": 5,
    "defaultLogCount": 10,
    "watchInterval": 120,
    "autoHook": False,
    "aiProvider": "https://api.openai.com/v1",
    "aiModel": "gpt-4o-mini",
    "aiApiKey": "",
}
_IGNORE = b"# To share this history through git, replace * with config.json, which may hold a key.\n*\n"


@dataclass(frozen=True)
class Config:
    capture_git: bool
    commit_count: int
    log_count: int
    warnings: tuple[str, ...]


@dataclass(frozen=True)
class History:
    entries: tuple[Entry, ...] = ()
    warnings: tuple[str, ...] = ()


class Store:
    def __init__(self, parent: Path) -> None:
        self._parent = parent
        self.folder = parent / FOLDER
        self._parsed: dict[str, tuple[int, History]] = {}

    def files(self) -> list[str]:
        """The file name of each history."""
        try:
            folder = inside(self._parent, f"{FOLDER}/branches")
            return sorted(each.name for each in folder.iterdir() if each.suffix == ".json")
        except ValidationFailed as error:
            raise _with_path(self.folder, error) from None
        except (FileNotFoundError, NotADirectoryError):
            return []
        except OSError as error:
            raise Unreadable(f"{self.folder / 'branches'} cannot be listed: {error.strerror}.") from None

    def read(self, name: str) -> History:
        """The history in one file. Raises `Unreadable` if it is damaged."""
        path = self.folder / "branches" / name
        try:
            status = path.stat()
            known = self._parsed.get(name)
            if not known or known[0] != signature(status):
                history = _history(path, read_text(self._parent, path))
                known = self._parsed[name] = 0 if is_recent(status) else signature(status), history
        except (FileNotFoundError, NotADirectoryError):
            return History()
        except OSError as error:
            raise Unreadable(f"{path} cannot be read: {error.strerror}.") from None
        return known[1]

    def config(self) -> Config:
        path, values, warnings = self.folder / "config.json", {}, []
        try:
            values = parse_object(path, read_text(self._parent, path))
        except FileNotFoundError:
            pass
        except Unreadable as error:
            warnings.append(f"{error.message} The defaults are used.")

        def setting(key: str) -> Any:
            value, default = values.get(key, _CONFIG[key]), _CONFIG[key]
            if isinstance(value, str) and re.fullmatch(r"(?i)true|false|0|[1-9][0-9]{0,8}", value):
                value = json.loads(value.lower())
            if isinstance(value, float) and value.is_integer():
                value = int(value)
            if type(value) is type(default) and value >= 0:
                return value
            warnings.append(f"{key} in {path} should be like {json.dumps(default)}, which is used instead.")
            return default

        chosen = setting("autoGitCapture"), setting("recentCommitCount"), setting("defaultLogCount")
        return Config(*chosen, tuple(warnings))

    def append(self, entry: Entry) -> None:
        """Add `entry` to its branch's history, as the newest. The text that is there stays as it is."""
        name = f"branches/{file_name(entry.branch)}"
        path = self.folder / name
        with transaction(inside(self._parent, FOLDER)) as files:
            self._prepare()
            text = "[]" if (found := files.read(name)) is None else _decoded(path, found)
            history = _history(path, text)
            for warning in history.warnings:
                current_call().warn(warning)
            record = replace(entry, at=_next_time(history)).to_json()
            if len(data := _encode(_appended(text, record))) > MAX_FILE_BYTES:
                raise ValidationFailed(
                    f"{path} would pass {MAX_FILE_BYTES:,} bytes, so nothing was saved.",
                    suggestion="Move it out of its folder to begin a new history.",
                )
            files.write(name, data)
            files.create(f"sessions/{entry.id}.json", _encode(record + "\n"))

    def _prepare(self) -> None:
        # Outside the journal: undoing the first save must not remove these, which later saves need.
        with storage_errors(self.folder):
            if not any(os.path.lexists(self.folder / each) for each in ("branches", ".gitignore")):
                replace_file(self.folder / ".gitignore", _IGNORE)
            if not os.path.lexists(self.folder / "config.json"):
                replace_file(self.folder / "config.json", _encode(json.dumps(_CONFIG, indent=2) + "\n"))
            (self.folder / "branches").mkdir(exist_ok=True)


def file_name(branch: str) -> str:
    """Branxa's name for a branch's history. A name that is too long for the file system is cut and gets a hash."""
    name = quote(branch, safe="!*'()", errors="surrogateescape")
    if len(name) > _MAX_NAME:
        name = f"{name[: _MAX_NAME - 50]}~{hashlib.sha256(name.encode()).hexdigest()[:16]}"
    return f"{name}.json"


def branch_of(name: str) -> str:
    return unquote(name.removesuffix(".json"), errors="surrogateescape")


def read_text(folder: Path, path: Path) -> str:
    """A file of the project. One that a symlink places outside `folder` is not read."""
    try:
        data = read_bytes(inside(folder, path))
    except (Unreadable, ValidationFailed) as error:
        raise _with_path(path, error) from None
    return _decoded(path, data)


def _decoded(path: Path, data: bytes) -> str:
    try:
        return decode(data).text
    except Unreadable as error:
        raise _with_path(path, error) from None


def _with_path(path: Path, error: Unreadable | ValidationFailed) -> Unreadable:
    return Unreadable(f"{path}: {error.message}", suggestion=error.suggestion, **error.details)


class _Repeating(dict[str, Any]):
    """A JSON object that gives a key twice."""


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    values = dict(pairs)
    return values if len(values) == len(pairs) else _Repeating(values)


def parse_object(path: Path, text: str) -> dict[str, Any]:
    if not isinstance(value := _parse_json(path, text), dict):
        raise Unreadable(f"{path} is not a JSON object.")
    return value


def _parse_json(path: Path, text: str) -> Any:
    try:
        return json.loads(text, object_pairs_hook=_object)
    except json.JSONDecodeError as error:
        if marker := re.search(r"^(<{7}|={7}|>{7})", text, re.MULTILINE):
            line = text.count("\n", 0, marker.start()) + 1
            raise Unreadable(
                f"{path} holds the markers of a merge conflict at line {line}.",
                suggestion="Resolve the conflict, keeping each side's entries as separate objects, and call again.",
                line=line,
            ) from None
        raise Unreadable(
            f"{path} is not valid JSON at line {error.lineno}: {error.msg}.",
            suggestion="Fix that line, or move the file away.",
            line=error.lineno,
        ) from None
    except (ValueError, RecursionError):
        raise Unreadable(
            f"{path} is nested too deeply or holds too long a number.", suggestion="Fix it or move it away."
        ) from None


def _history(path: Path, text: str) -> History:
    if not text.strip():
        return History((), (f"{path} was empty. Copies of its entries may be in {FOLDER}/sessions.",))
    records = _parse_json(path, text)
    if not isinstance(records, list):
        raise Unreadable(f"{path} is not a JSON list of entries.", suggestion="Fix it or move it away.")
    entries: list[Entry] = []
    faults: dict[str, list[int]] = {}
    branch = branch_of(path.name)
    for number, record in enumerate(records, 1):
        if not isinstance(record, dict):
            faults.setdefault("is not a JSON object and is skipped", []).append(number)
            continue
        if isinstance(record, _Repeating):
            # Deleting a conflict's markers alone leaves valid JSON, with two saves in one object.
            fault = f"repeats its keys, so a merge may have hidden a save there (see {FOLDER}/sessions)"
            faults.setdefault(fault, []).append(number)
        if not read_time(record.get("timestamp")):
            faults.setdefault("has no ISO timestamp and is placed after the one above it", []).append(number)
        entry = Entry.read(record, branch, entries[-1].at if entries else EPOCH)
        entries.append(entry if entry.id else replace(entry, id=f"{branch}#{number}"))
    warnings = (
        f"Entry {first} of {path} {fault}" + (f", like {len(rest)} more." if rest else ".")
        for fault, (first, *rest) in faults.items()
    )
    return History(tuple(entries), tuple(warnings))


def _next_time(history: History) -> datetime:
    """Now, unless an entry is dated later: both programs take the greatest timestamp for the newest save."""
    now, newest = datetime.now(UTC), max((entry.at for entry in history.entries), default=EPOCH)
    if newest - now > timedelta(minutes=1):
        current_call().warn(
            f"An earlier save is dated {newest:%Y-%m-%d %H:%M}Z, so this one is dated after it."
        )
    return max(now, newest + timedelta(milliseconds=1))


def _appended(text: str, record: str) -> str:
    before = (text.strip() or "[]").removesuffix("]").rstrip()
    # Only \n ends a line here: JSON leaves U+2028 and the like unescaped inside strings.
    added = ("" if before == "[" else ",") + "\n  " + record.replace("\n", "\n  ") + "\n]\n"
    return before + (added.replace("\n", "\r\n") if "\r\n" in text else added)


def _encode(text: str) -> bytes:
    # A file name that is not UTF-8 holds lone surrogates, and their escapes are valid JSON.
    return text.encode("utf-8", "backslashreplace")
