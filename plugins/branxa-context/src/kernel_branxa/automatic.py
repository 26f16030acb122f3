"""The summary that a client hands over at a compaction or a stop: one for each branch, in the user's own folder."""

import hashlib
import json
import os
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from kernel import Unreadable, current_call
from kernel.kit.dates import format_time
from kernel.kit.files import read_bytes, replace_file, storage_errors
from kernel_branxa.entries import read_time
from kernel_branxa.store import file_name

MAX_CHARACTERS = 30_000


@dataclass(frozen=True)
class Automatic:
    branch: str
    text: str
    at: datetime
    occasion: str

    @property
    def origin(self) -> str:
        return f"kept at {'a compaction' if self.occasion == 'compact' else 'a stop'}, {format_time(self.at)}"


def file_of(folder: Path, repository: Path, branch: str) -> Path:
    return folder / hashlib.sha256(os.fsencode(repository)).hexdigest()[:16] / file_name(branch)


def keep(path: Path, text: str, occasion: str) -> None:
    """The write is not in the history, so that `undo` still means the agent's own last write."""
    if len(text) > MAX_CHARACTERS:
        text = (
            f"{text[:MAX_CHARACTERS]}\n[Cut short: {MAX_CHARACTERS:,} of {len(text):,} characters were kept.]"
        )
    record = {"timestamp": format_time(), "occasion": occasion, "text": text}
    with storage_errors(path):
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        replace_file(path, json.dumps(record, ensure_ascii=False).encode(errors="replace"))
        path.chmod(0o600)


def read(path: Path, branch: str) -> Automatic | None:
    try:
        record = json.loads(read_bytes(path))
        if not (at := read_time(record["timestamp"])):
            raise ValueError(record["timestamp"])
        return Automatic(branch, str(record["text"]), at, record["occasion"])
    except FileNotFoundError:
        return None
    except (Unreadable, ValueError, KeyError, TypeError):
        current_call().warn(f"The automatic summary in {path} cannot be read. The next one replaces it.")
        return None
