"""Paths that stay inside a folder, portable names, bounded reads and atomic replacement."""

import errno
import hashlib
import os
import re
import secrets
import stat
import time
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from kernel.errors import Busy, ReadOnly, StorageError, Unreadable, ValidationFailed
from kernel.kit._encoding import Decoded, decode

__all__ = [
    "MAX_FILE_BYTES",
    "Decoded",
    "decode",
    "inside",
    "portable_name",
    "read_bytes",
    "replace_file",
    "storage_errors",
    "templates_dir",
    "version_of",
]

MAX_FILE_BYTES = 16 * 1024 * 1024
_MAX_NAME_BYTES, _LONGEST_PATH = 200, 4096
_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(?=\.|$)", re.IGNORECASE)
# Windows refuses to replace a file that a reader, an indexer or a virus scanner has open.
_IN_USE_ON_WINDOWS = (5, 32, 33)
_RETRY_PAUSES = (0.01, 0.03, 0.1, 0.3, 0.6)


def inside(folder: Path, path: str | Path) -> Path:
    """The real place of `path`, taken from `folder`. Refused if `..` or a symlink leads out of it.

    A symlink into `.git` counts as leading out, since nothing there came with the project's files.
    """
    if len(str(path)) > _LONGEST_PATH:  # resolving one takes time by the square of its length
        raise ValidationFailed(
            f"The path {str(path)[:200]!r} has over {_LONGEST_PATH:,} characters.", suggestion="Shorten it."
        )
    if "\0" not in str(path):
        real = Path(os.path.realpath(folder / path))
        with suppress(ValueError):
            below = real.relative_to(folder if real.is_relative_to(folder) else os.path.realpath(folder))
            if not _names_git(below) or _names_git(Path(path)):
                return real
    raise ValidationFailed(
        f"The path {str(path)[:200]!r} is not inside {folder}.",
        suggestion="Give a path in that folder, with no symlink that leads out of it.",
    )


def _names_git(path: Path) -> bool:
    return any(part.lower() == ".git" for part in path.parts)


def portable_name(text: str, suffix: str = "") -> str:
    """`text` as one file name that Linux, macOS and Windows all accept. Letters of any script stay."""
    name = re.sub(r'[\x00-\x1f\x7f<>:"/\\|?*]+', "-", unicodedata.normalize("NFC", text))
    name = name.encode()[:_MAX_NAME_BYTES].decode(errors="ignore").strip(" .-")
    return (_DEVICE.sub(r"\1_", name) if _DEVICE.match(name) else name or "untitled") + suffix


def templates_dir() -> Path:
    """The folder of templates that comes with the kernel: inside a wheel's package, and beside a checkout's."""
    package = Path(__file__).parent.parent
    return package / "templates" if (package / "templates").is_dir() else package.parent / "templates"


def version_of(data: bytes) -> str:
    """A short name for these exact bytes, for a caller to prove what it last read."""
    return hashlib.blake2b(data, digest_size=6).hexdigest()


def read_bytes(path: Path, limit: int = MAX_FILE_BYTES, *, within: Path | None = None) -> bytes:
    """A regular file's content. Raises `FileNotFoundError`, or `Unreadable` for every other reason.

    Give `within` for any file that may have come with a clone: a symlink that leads out of it is not followed.
    """
    if within:
        try:
            path = inside(within, path.absolute())
        except ValidationFailed:
            raise Unreadable(
                f"{path.name} is not inside {within}, or a symlink leads out of there.",
                suggestion="Put the file itself in its place.",
            ) from None
    try:
        # Opening a named pipe would otherwise wait for a writer.
        descriptor = os.open(path, os.O_RDONLY | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_BINARY", 0))
        try:
            status = os.fstat(descriptor)
            if not stat.S_ISREG(status.st_mode):
                raise Unreadable(f"{path.name} is not a regular file.", suggestion="Replace it with one.")
            if status.st_size > limit:
                raise Unreadable(
                    f"{path.name} has {status.st_size:,} bytes; the limit is {limit:,}.",
                    suggestion="Split it.",
                )
            pieces = [os.read(descriptor, status.st_size + 1)]
            while pieces[-1] and len(pieces[0]) != status.st_size:  # it changed, or came in parts
                pieces.append(os.read(descriptor, 1 << 20))
            return b"".join(pieces)
        finally:
            os.close(descriptor)
    except FileNotFoundError:
        raise
    except OSError as error:
        raise Unreadable(f"{path.name} cannot be read: {error.strerror}.") from None


def replace_file(path: Path, data: bytes, *, fsync: bool = False) -> bool:
    """Replace a file that can be made again: atomically, but with no lock or journal. False if it is equal."""
    with storage_errors(path):
        try:
            status: os.stat_result | None = path.lstat()
        except FileNotFoundError:
            status = None
            path.parent.mkdir(parents=True, exist_ok=True)
        if status and stat.S_ISLNK(status.st_mode):  # the link itself is replaced, and never followed
            status = None
        if status and status.st_size == len(data) and path.read_bytes() == data:
            return False
        draft = path.with_name(f".kernel-{secrets.token_hex(4)}.tmp")
        try:
            with draft.open("xb") as file:
                if status:
                    draft.chmod(stat.S_IMODE(status.st_mode))
                file.write(data)
                if fsync:
                    file.flush()
                    os.fsync(file.fileno())
            rename_file(draft, path)
        except BaseException:
            draft.unlink(missing_ok=True)
            raise
    return True


def rename_file(source: Path, target: Path) -> None:
    """Rename atomically, over any file of that name. One that is in use is tried again for a second."""
    for pause in _RETRY_PAUSES:
        try:
            source.replace(target)
        except PermissionError as error:
            if getattr(error, "winerror", None) not in _IN_USE_ON_WINDOWS:
                raise
            time.sleep(pause)
        else:
            return
    raise Busy(f"Another program has {target} open.", suggestion="Close it there, and call again.")


@contextmanager
def storage_errors(path: Path) -> Iterator[None]:
    """Turn the disk's errors while writing `path` into refusals that name the cause and the fix."""
    try:
        yield
    except OSError as error:
        message = f"{path} cannot be written: {error.strerror or error}."
        if error.errno in (errno.EACCES, errno.EPERM, errno.EROFS):
            raise ReadOnly(message, suggestion="Make the file and its folder writable.") from None
        if error.errno in (errno.ENOSPC, errno.EFBIG, getattr(errno, "EDQUOT", errno.ENOSPC)):
            raise StorageError(
                message, suggestion="Free some disk space and call again.", retryable=True
            ) from None
        raise StorageError(
            message, suggestion="Check that its folder is there and the name is valid."
        ) from None
