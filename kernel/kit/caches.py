"""Folders for indexes, which are made again when they break and removed when nothing uses them."""

import hashlib
import os
import shutil
import time
from contextlib import suppress
from pathlib import Path

from kernel.errors import StorageError
from kernel.kit.files import replace_file, storage_errors

__all__ = ["Damaged", "cache_folder", "remove_unused"]

UNUSED_DAYS = 30
_SOURCE_FILE = "source"


class Damaged(StorageError):
    """An index or a database is broken. Discard it and make it again; tell the caller only if that fails too."""

    retryable = True


def cache_folder(parent: Path, source: Path, *identity: object) -> Path:
    """A private folder in `parent` for what is derived from the folder `source`. Each `identity` has its own."""
    folder = parent / hashlib.sha256(ascii((str(source), *identity)).encode()).hexdigest()[:16]
    with storage_errors(folder):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        os.utime(folder)
    if source.exists():  # or a source that is not made yet would look deleted
        replace_file(folder / _SOURCE_FILE, os.fsencode(source))
    return folder


def remove_unused(parent: Path) -> None:
    """Remove each folder in `parent` whose source is gone, or that no server has opened for 30 days."""
    for folder in parent.glob("*/"):
        with suppress(OSError):
            source = folder / _SOURCE_FILE
            orphaned = source.exists() and not os.path.lexists(source.read_bytes())
            if orphaned or time.time() - folder.stat().st_mtime > UNUSED_DAYS * 86_400:
                shutil.rmtree(folder)
