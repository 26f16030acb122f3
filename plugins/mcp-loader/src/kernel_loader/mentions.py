"""The files that a ticket names, and how surely such a name means a given file of the project."""

import os
import re
from pathlib import Path

from kernel import current_call

MAX_MENTIONS = 500
_RUN = re.compile(r"[\w.@+~\[\]/\\-]+")
_FILE = re.compile(r".*[\w\]-]\.[A-Za-z]\w{0,9}|\.[a-z][\w.-]{2,}|[A-Z][a-z]{2,8}file")
# Many folders have one of these, so the bare name points nowhere.
_COMMONPLACE = re.compile(
    r"(?:index|main|mod|lib|__init__|readme|types|utils|config|conftest|page)\..*", re.I
)


def mentions(text: str) -> list[str]:
    """What looks like a path in prose, a link or a stack trace, with `/` and without a leading `./`."""
    found: dict[str, None] = {}
    for run in _RUN.findall(text):
        if len(run) > 400 or not ("." in run or "/" in run or "\\" in run or run.endswith("file")):
            continue
        path = re.sub(r"^[\[@]?(?:\.\.?/)*", "", run.replace("\\", "/")).rstrip("./]")
        if "/" in path.lstrip("/") or _FILE.fullmatch(path.lstrip("/")):
            found[path] = None
            if len(found) == MAX_MENTIONS:
                break
    return list(found)


def base_name(path: str) -> str:
    return path.rpartition("/")[2]


def folders_of(path: str) -> list[str]:
    """The folders around `path`, less the top one: naming `src` says nothing about a file in it."""
    steps = path.split("/")
    return ["/".join(steps[:depth]) for depth in range(2, len(steps))]


def tie(mention: str, path: str, root: Path) -> tuple[float, str] | None:
    """The weight and the wording of what ties `mention` to `path`, a file or folder of the project."""
    if mention.removeprefix("/") == path:
        return 0.9, f"names {path}"
    if mention.startswith(f"{path}/"):
        return 0.85, f"names {mention}"
    if mention in folders_of(path):
        return 0.6, f"names {mention}, the folder of {path}"
    if (
        not mention.startswith("/")
        and current_call().may_see(root / mention)
        and os.path.lexists(root / mention)
    ):
        return None  # it is another file of the project
    if mention.endswith(f"/{path}") and ("/" in path or mention.startswith(("/", "a/", "b/"))):
        return (0.85 if "/" in path else 0.5), f"names {path}"
    if path.endswith(f"/{mention}") and not _COMMONPLACE.fullmatch(mention):
        return (0.8 if "/" in mention else 0.6), f"names {mention}, likely {path}"
    return None
