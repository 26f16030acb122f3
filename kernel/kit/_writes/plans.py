"""The plan of a write of several files, by which it is taken back after a failure or a kill.

Each locked folder gets a plan that lists its files, and each old file keeps a second name until all the new ones
are in place. A last line added to the first folder's plan makes the write final. That plan is removed last.
"""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel, ValidationError

from kernel.errors import Unreadable
from kernel.kit._writes.changes import Change
from kernel.kit.files import read_bytes, rename_file, storage_errors, version_of

PLAN_FILE = ".kernel-write.json"
_FINAL = b"final"
_MAX_BYTES = 256 * 1024 * 1024


class Plan(BaseModel, defer_build=True):
    call: str
    tool: str
    folders: list[str]
    files: list[tuple[str, bool, str | None]]
    """Each path from the folder, whether it existed, and its new version unless it is removed."""
    inode: int = 0
    """The plan file's own. A plan that came with a clone or a copy has another, and is not obeyed."""
    final: bool = False


def spare_names(folder: Path, path: Path, number: int) -> tuple[Path, Path]:
    """Where a file's draft and its old content go. The lock makes these ours: an enclosing folder has another depth."""
    stem = f".kernel-{len(folder.parts)}-{number}"
    return path.with_name(f"{stem}.tmp"), path.with_name(f"{stem}.old")


def write_plan(folder: Path, plan: Plan, changes: Sequence[Change]) -> None:
    files = [(_as_text(c.path.relative_to(folder)), c.before is not None, _version(c.after)) for c in changes]
    with storage_errors(folder / PLAN_FILE), (folder / PLAN_FILE).open("xb") as file:
        own = plan.model_copy(update={"files": files, "inode": os.fstat(file.fileno()).st_ino})
        file.write(own.model_dump_json(exclude={"final"}).encode() + b"\n")
        file.flush()
        os.fsync(file.fileno())
    sync_folder(folder)


def new_plan(call: str, tool: str, folders: Sequence[Path]) -> Plan:
    return Plan(call=call, tool=tool, folders=[*map(_as_text, folders)], files=[])


def make_final(folder: Path) -> None:
    with storage_errors(folder / PLAN_FILE), (folder / PLAN_FILE).open("ab") as file:
        file.write(_FINAL)
        file.flush()
        os.fsync(file.fileno())


def read_plan(folder: Path) -> Plan | None:
    """None also for one that is not ours, or whose writer was killed before it had changed anything."""
    file = folder / PLAN_FILE
    with suppress(OSError, Unreadable, ValidationError):
        inode = file.lstat().st_ino
        text, _, last = read_bytes(file, _MAX_BYTES, within=folder).partition(b"\n")
        if (plan := Plan.model_validate_json(text)).inode == inode:
            return plan.model_copy(update={"final": last == _FINAL})
    return None


def folders_of(plan: Plan) -> list[Path]:
    return [*map(_as_path, plan.folders)]


def is_final(plan: Plan) -> bool:
    first = read_plan(folders_of(plan)[0])
    return bool(first and first.call == plan.call and first.final)


def close_plan(plan: Plan, *, keep: bool) -> list[Path]:
    """Keep the write or take it back, and remove its spare files. Returns the files that were edited since."""
    edited = []
    for folder in reversed(folders_of(plan)):
        if not (own := read_plan(folder)) or own.call != plan.call:
            continue
        paths = [folder / _as_path(name) for name, _, _ in own.files]
        for number, (path, (_, existed, version)) in enumerate(zip(paths, own.files, strict=True)):
            draft, backup = spare_names(folder, path, number)
            with storage_errors(path):
                if not (keep or draft.exists() or _restore(path, backup if existed else None, version)):
                    edited.append(path)
                backup.unlink(missing_ok=True)
                draft.unlink(missing_ok=True)
        for parent in () if keep else {path.parent for path in paths}:
            sync_folder(parent)
        with storage_errors(folder):
            (folder / PLAN_FILE).unlink()
    return edited


def sync_folder(folder: Path) -> None:
    with suppress(OSError):  # Windows and some network file systems cannot sync a folder
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def content_of(path: Path) -> bytes | None:
    try:
        return read_bytes(path)
    except FileNotFoundError:
        return None


def _restore(path: Path, backup: Path | None, written: str | None) -> bool:
    """False if someone has changed the file since it was written. Their text stays."""
    if backup and not backup.exists():
        return True
    try:
        now = content_of(path)
    except Unreadable:
        return False
    if _version(now) != written:
        return now == (content_of(backup) if backup else None)
    if backup:
        rename_file(backup, path)
    else:
        path.unlink()
    return True


def _version(data: bytes | None) -> str | None:
    return None if data is None else version_of(data)


def _as_text(path: Path) -> str:
    """One character a byte, since a file's name need not be UTF-8."""
    return os.fsencode(path).decode("latin-1")


def _as_path(text: str) -> Path:
    return Path(os.fsdecode(text.encode("latin-1")))
