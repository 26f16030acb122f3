"""Copies of the demos committed on GitHub, kept outside the vault until its folder has caught up."""

import os
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel, Field, ValidationError

from kernel import Unreadable
from kernel.kit.files import read_bytes, replace_file, version_of
from kernel_berbotu.clone import in_history
from kernel_berbotu.github.remote import COMMIT_ID
from kernel_berbotu.records import read_record
from kernel_berbotu.scanner import Scan
from kernel_berbotu.settings import Settings


class Copy(BaseModel):
    path: str
    content: str
    blob: str = Field(pattern=r"^[0-9a-f]{40}$")
    commit: str | None = Field(pattern=f"^{COMMIT_ID}$")


class Pending:
    """One file for each demo, so that several servers can add and drop them without a lock."""

    def __init__(self, settings: Settings, vault: Path, data_dir: Path) -> None:
        self._settings, self._vault = settings, vault
        self.folder = data_dir / "pending" / version_of(os.fsencode(vault))

    def file_of(self, path: str) -> Path:
        return self.folder / f"{version_of(os.fsencode(path))}.json"

    def keep(self, copy: Copy) -> None:
        replace_file(self.file_of(copy.path), copy.model_dump_json(indent=2).encode() + b"\n", fsync=True)

    def add_to(self, scan: Scan) -> None:
        """Add the demos that are not synced yet, and forget those that have arrived."""
        copies = {}
        for file in sorted(self.folder.glob("*.json")):
            try:
                copy = Copy.model_validate_json(read_bytes(file))
                copies[file] = copy, read_record(self._settings, "demo", copy.path, copy.content.encode())
            except FileNotFoundError:
                continue
            except (Unreadable, ValidationError):
                scan.skipped[str(file)] = Unreadable(
                    "This copy of a demo on GitHub is damaged.", suggestion="Delete it, and sync the vault."
                )
        if not copies:
            return
        here = {each.identity for each in scan.records}
        paths = {each.path for each in scan.records} | scan.skipped.keys()
        # A demo that was reverted or renamed before the sync never arrives, but its commit does.
        seen = in_history(self._vault, [copy.commit or copy.blob for copy, _ in copies.values()])
        for file, (copy, record) in copies.items():
            if copy.path in paths or record.identity in here or (copy.commit or copy.blob) in seen:
                with suppress(OSError):
                    file.unlink()
            else:
                scan.unsynced.append(record)
        scan.records += scan.unsynced
