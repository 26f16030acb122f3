"""What a mirror remembers between syncs. It is kept in the folder, so that it travels with the documents in git."""

import hashlib
import json
import re
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from kernel import Conflict, Unreadable
from kernel.kit.files import decode, inside, read_bytes, replace_file, storage_errors
from kernel_loader.mirror import timestamps
from kernel_loader.sources.catalog import Source
from kernel_loader.sources.endpoint import Endpoint, shown_url
from kernel_loader.sync.cursor import Walk

MARK_FILE = ".braid-mcp-cursor.json"
OWN_FOLDER = ".kernel-loader"
_STATE_FILE = "state.json"
_PLANNED_FILE = "planned.txt"
_FORMAT = 1
_LATER_KEYS = ("paging", "first_page", "full_pages", "since", "details")
_MAX_STATE_BYTES = 256 * 1024 * 1024


class _Stored(BaseModel):
    format: int = _FORMAT
    fingerprint: str
    unfinished: Walk | None = None
    files: list[str] = []
    versions: dict[str, str] = {}
    """Each file's version when it was written. A file without one may have been edited."""
    listed: dict[str, str] = {}
    doubt: str | None = None


class SyncState:
    """`mark` and `unfinished` are None unless they are valid for the source's current configuration."""

    def __init__(self, source: Source, endpoint: Endpoint) -> None:
        self._source, self._endpoint = source, endpoint
        self._state_path = inside(source.folder, OWN_FOLDER) / _STATE_FILE
        self._fingerprint = _fingerprint(source, endpoint)
        self.mark: timestamps.Stamp | None = None
        self.unfinished: Walk | None = None
        self.files: dict[str, str] = {}
        """The version of each file that a sync wrote."""
        self.listed: dict[str, str] = {}
        """For each file that has all its details, a hash of its item as it was then listed."""
        self.doubt: str | None = None
        """Why the last walk may have missed items."""
        self.reset_reason: str | None = None
        """Why the stored state was discarded."""
        self.inherited = False
        """Whether the folder has Braid's mark and nothing of ours."""
        self.exposes_a_secret = False
        """Whether the mark has the address with its credential filled in, as Braid writes it."""
        try:
            self._load()
        except (Unreadable, ValidationError):
            self.forget(f"{MARK_FILE} or {OWN_FOLDER}/{_STATE_FILE} cannot be read")

    def forget(self, reason: str) -> None:
        self.mark, self.unfinished, self.reset_reason = None, None, reason

    def announce(self, versions: dict[str, str]) -> None:
        """Record files before they are written, so that the next sync knows them even if this one is killed."""
        path = self._state_path.with_name(_PLANNED_FILE)
        with storage_errors(path), inside(self._source.folder, path).open("a", encoding="ascii") as file:
            file.writelines(f"{name} {version}\n" for name, version in versions.items())

    def planned(self) -> dict[str, str]:
        """What was announced since the last `save`."""
        try:
            data = read_bytes(
                self._state_path.with_name(_PLANNED_FILE), _MAX_STATE_BYTES, within=self._source.folder
            )
        except (FileNotFoundError, Unreadable):
            return {}
        return {
            name.decode(): version.decode() for name, version in re.findall(rb"([!-~]+) (\w+)\r?\n", data)
        }

    def save(self, files: dict[str, str]) -> None:
        """A kill between the steps leaves an older mark or none, never one that belongs to another mapping."""
        mark_path = self._source.folder / MARK_FILE
        if self.mark is None:
            with storage_errors(mark_path):
                mark_path.unlink(missing_ok=True)
        unfinished = self.unfinished
        if unfinished and self._endpoint.clean_data(unfinished.cursor) != unfinished.cursor:
            unfinished = None  # a cursor may be the next page's whole address, token and all
        versions = {name: version for name, version in sorted(files.items()) if version}
        state = _Stored(
            fingerprint=self._fingerprint,
            unfinished=unfinished,
            files=sorted(files),
            versions=versions,
            listed={name: self.listed[name] for name in versions if name in self.listed},
            doubt=self.doubt,
        )
        unset = {name for name in ("unfinished", "listed", "doubt") if not getattr(state, name)}
        _write(self._state_path, state.model_dump(exclude=unset))
        with storage_errors(self._state_path):
            self._state_path.with_name(_PLANNED_FILE).unlink(missing_ok=True)
        if self.mark is not None:
            _write(
                mark_path,
                {"url": shown_url(self._source), "tool": self._source.config.tool, "since": self.mark},
            )

    def _load(self) -> None:
        saved = _read(self._source.folder, f"{OWN_FOLDER}/{_STATE_FILE}")
        if saved and isinstance(saved.get("format"), int) and saved["format"] > _FORMAT:
            raise Conflict(f"A later release wrote {self._state_path}.", suggestion="Upgrade mcp-loader.")
        state = None if saved is None else _Stored.model_validate(saved)
        self.files = {name: state.versions.get(name, "") for name in state.files} if state else {}
        mark = _read(self._source.folder, MARK_FILE)
        self.inherited = state is None and mark is not None
        url = mark.get("url") if mark else None
        self.exposes_a_secret = isinstance(url, str) and self._endpoint.clean_data(url) != url
        if state and state.fingerprint != self._fingerprint:
            return self.forget("the source's address, tool, arguments or mapping changed")
        if state:
            self.listed, self.doubt = state.listed, state.doubt
        if mark is not None:
            addresses = (shown_url(self._source), self._source.config.url, self._endpoint.url)
            if url not in addresses or mark.get("tool") != self._source.config.tool:
                return self.forget("the mark is that of another address or tool")
            since = mark.get("since")
            if timestamps.position(since) is None or timestamps.is_after(since, time.time() + 86_400):
                return self.forget("the mark is not a time that has passed")
            self.mark = since
        if state and state.unfinished and state.unfinished.since in (None, self.mark):
            self.unfinished = state.unfinished
        return None


def stored_state(folder: Path) -> dict[str, Any]:
    """The stored mark, unchecked, and whether a walk is unfinished. A file that cannot be read counts as absent."""
    found: dict[str, Any] = {}
    with suppress(Unreadable):
        since = (_read(folder, MARK_FILE) or {}).get("since")
        if timestamps.position(since) is not None:
            found["revision"] = since
        state = _read(folder, f"{OWN_FOLDER}/{_STATE_FILE}") or {}
        if state.get("unfinished") or state.get("doubt"):
            found["unfinished"] = True
    return found


def _fingerprint(source: Source, endpoint: Endpoint) -> str:
    config = source.config
    mapping = [group.known() for group in (config.arguments, config.response, config.item)]
    parts = [endpoint.identity, config.tool, config.extra_arguments, mapping, list(config.item.sections)]
    # Only where they are set, so that a source which has none of these keeps the mark of an earlier release.
    if later := {key: value for key, value in config.known().items() if key in _LATER_KEYS}:
        parts.append(later)
    # Slow to compute, in case a variable with an innocent name holds a password that could be guessed.
    text = json.dumps(parts, sort_keys=True).encode()
    return hashlib.pbkdf2_hmac("sha256", text, b"kernel-loader", 20_000, 8).hex()


def _read(folder: Path, name: str) -> dict[str, Any] | None:
    path = folder / name
    try:
        value = json.loads(decode(read_bytes(path, _MAX_STATE_BYTES, within=folder)).text)
    except FileNotFoundError:
        return None
    except (ValueError, RecursionError):
        value = None
    if not isinstance(value, dict):
        raise Unreadable(f"{path} is not a JSON object.")
    return value


def _write(path: Path, value: dict[str, Any]) -> None:
    text = json.dumps(value, indent=2, ensure_ascii=False) + "\n"
    replace_file(path, text.encode(errors="backslashreplace"))
