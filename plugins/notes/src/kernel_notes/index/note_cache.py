"""A cache of which notes were up to date after the last generation, so that the next can skip them."""

from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import TypeAdapter, ValidationError

from kernel import KernelError, Unreadable
from kernel.kit.caches import cache_folder
from kernel.kit.files import read_bytes, replace_file


class CachedNote(NamedTuple):
    """A note that need not be made or read again while its inputs and its file stay as they were."""

    inputs: str
    signature: int | None
    entry: dict[str, Any]


class NoteCache:
    def __init__(self, root: Path, cache_dir: Path) -> None:
        self._file = cache_folder(cache_dir, root, "settled", version("mcp-kernel-notes")) / "settled.json"
        self._adapter = TypeAdapter(dict[str, CachedNote])
        try:
            self.notes = self._adapter.validate_json(read_bytes(self._file, 1 << 30))
        except (FileNotFoundError, Unreadable, ValidationError):
            self.notes = {}

    def save(self, notes: dict[str, CachedNote]) -> None:
        if notes != self.notes:
            self.notes = notes
            with suppress(KernelError):
                replace_file(self._file, self._adapter.dump_json(notes))
