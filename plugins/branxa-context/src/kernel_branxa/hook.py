"""The block in git's post-commit hook that saves after each commit."""

import re
import shlex
import stat
import sys
from pathlib import Path

from kernel import Conflict
from kernel.kit.writes import transaction
from kernel_branxa.work_tree import WorkTree

_NAME = "post-commit"
_START, _END = "# BRANXA-HOOK-START", "# BRANXA-HOOK-END"
_BLOCK = re.compile(rf"^{_START}\b.*?^{_END}\b[^\n]*\n?".encode(), re.MULTILINE | re.DOTALL)
_SHEBANG = b"#!/bin/sh\n"
_BY_HAND = "Have your hook run `kernel branxa hook run`."


def install(checkout: WorkTree) -> str:
    folder = checkout.hooks_folder()
    if not any(folder.is_relative_to(each) for each in (checkout.top, checkout.main, checkout.common_dir)):
        raise Conflict(f"core.hooksPath is {folder}, which other repositories may use.", suggestion=_BY_HAND)
    path = folder / _NAME
    if path.is_symlink():
        raise Conflict(f"{path} is a symlink to a script that is kept elsewhere.", suggestion=_BY_HAND)
    with transaction(folder) as files:
        script = _without_block(path, files.read(_NAME) or _SHEBANG)
        first, _, rest = script.partition(b"\n") if script.startswith(b"#!") else (b"", b"", script)
        if b"\0" in script or (first and not re.search(rb"\b(ba|da|k|z)?sh\b", first)):
            raise Conflict(f"{path} is not a shell script, so it was left alone.", suggestion=_BY_HAND)
        mode = stat.S_IMODE(path.stat().st_mode) if path.exists() else 0o755
        if not mode & stat.S_IXUSR and sys.platform != "win32":
            raise Conflict(
                f"{path} is not executable, and installing would switch on what it holds.",
                suggestion="Make it executable or remove it, then install again.",
            )
        # At the top, because an `exit` or `exec` in the script would keep a later block from running.
        files.write(_NAME, (first + b"\n" if first else b"") + _block() + rest, mode=mode)
    return f"Installed the post-commit hook in {path}."


def remove(checkout: WorkTree) -> str:
    path = checkout.hooks_folder() / _NAME
    if path.is_file():
        with transaction(path.resolve().parent) as files:
            script = files.read(path) or b""
            if (rest := _without_block(path, script)) != script:
                if rest.strip() in (b"", _SHEBANG.strip()):
                    files.delete(path)
                else:
                    files.write(path, rest)
                return f"Removed the post-commit hook from {path}."
    return "The post-commit hook is not installed."


def _without_block(path: Path, script: bytes) -> bytes:
    rest = _BLOCK.sub(b"", script)
    if _START.encode() in rest or _END.encode() in rest:
        raise Conflict(
            f"{path} has only one of the lines {_START} and {_END}.", suggestion="Remove that block by hand."
        )
    return rest


def _block() -> bytes:
    # An editor's git often lacks the user's PATH, so the interpreter is named in full.
    python, run = shlex.quote(Path(sys.executable).as_posix()), "branxa hook run --root ."
    command = (
        f"if [ -x {python} ]; then {python} -P -m kernel {run}; else kernel {run}; fi >/dev/null || true"
    )
    return f"{_START}\n{command}\n{_END}\n".encode(errors="surrogateescape")
