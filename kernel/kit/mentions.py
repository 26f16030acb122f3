"""The files and symbols that a text names, and how surely such a name means a given file of the project."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from kernel.pipeline.calls import current_call

__all__ = [
    "MAX_MENTIONS",
    "Match",
    "match",
    "mentioned_paths",
    "mentioned_symbols",
    "spellings",
    "symbol_spellings",
]

MAX_MENTIONS = 500
_LONGEST = 400
# A scan for the separators inside a path is quick, and only around those is the text looked at closely.
_SEPARATOR = re.compile(r"[./\\](?:(?=[\w\[($@`])|(?<=\w/))")
_NAME = r"\w.@+~$\[\]/\\-"
# Web frameworks name folders (group), [id] and $id.
_FORWARD = re.compile(rf"(?:[{_NAME}]|(?<=/)\([\w-]+\)(?=/))*+")
_BACKWARD = re.compile(rf"[{_NAME}]*+")
_FILE = re.compile(r"(?!e\.g$|i\.e$).*[\w\]-]\.(?:[a-z]\w{0,9}|[A-Z]\w{1,9})|\.[a-z][\w.-]{2,}")
# The end of `docs/*/README.md`, which means neither all of docs/ nor the README.md at the top.
_SAME_NAME = re.compile(r"(?<=/)\*\*?/[\w/-]{0,200}+\.\w++")
_BUILD_FILE = re.compile(r"file\b(?<=[a-z]{2}file)")
# Many folders have one of these, so the bare name points nowhere.
_COMMON_NAME = re.compile(
    r"(?:index|main|mod|lib|__init__|readme|types|utils|config|conftest|page)\..*", re.I
)
_SYMBOL = re.compile(
    r"`(?:[\w./-]{1,200}\.\w{1,9}(?:::|#))?"  # its file
    r"((?:\w{1,80}+(?:\.|::|#)){0,8}[^\W\d]\w{2,80}+[?!]?)(?:\([^`\n]{0,80}\))?`"
)
_DISTINCTIVE = re.compile(r"[a-z0-9][_A-Z]")


class Match(NamedTuple):
    """How surely a mention means a path, from 0 to 1, and the reason in words."""

    weight: float
    why: str


def mentioned_paths(text: str, *, in_urls: bool = False, most: int = MAX_MENTIONS) -> list[str]:
    """What looks like a path in prose, code or a stack trace, with `/` and without a leading `./` or `../`.

    With `in_urls`, the path of an address counts too, as in a link to a file on a forge. Reading stops at `most`.
    """
    found: dict[str, None] = {}
    end = 0
    while len(found) < most and (separator := _SEPARATOR.search(text, end)):
        start, end = _run_around(text, separator.start())
        if pattern := _SAME_NAME.match(text, end):
            end = pattern.end()
            continue
        is_url = text.startswith("://", start - 1)
        if end - start <= _LONGEST and (in_urls or not is_url) and (path := _as_path(text[start:end])):
            found[path] = None
    for ending in _BUILD_FILE.finditer(text):
        name = text[slice(*_run_around(text, ending.start()))].rstrip(".")
        if re.fullmatch(r"[A-Z][a-z]{2,8}file", name):
            found[name] = None
    return list(found)


def mentioned_symbols(text: str) -> list[str]:
    """The names in backticks, such as `charge()`, `Card#charge` or `pay.py::charge`, as `Card.charge` or `charge`."""
    found: dict[str, None] = {}
    for each in _SYMBOL.finditer(text):
        found[".".join(re.split(r"[.:#]+", each[1])[-2:])] = None
        if len(found) == MAX_MENTIONS:
            break
    return list(found)


def symbol_spellings(symbol: str) -> list[str]:
    """What a text may say for one of `Focus.symbols`. A method's bare name counts only if it is of several words."""
    path, _, full_name = symbol.partition("::")
    *owners, name = re.split(r"[.:]+", full_name)
    owner = owners[-1] if owners else path.rpartition("/")[2].partition(".")[0]
    return [f"{owner}.{name}", *[name] * bool(not owners or _DISTINCTIVE.search(name))]


def spellings(path: str) -> list[str]:
    """What a text may say for `path`: itself, the folders around it, and its endings."""
    steps = path.split("/")
    return [path, *("/".join(part) for n in range(1, len(steps)) for part in (steps[:n], steps[n:]))]


def match(mention: str, path: str, root: Path) -> Match | None:
    """Whether `mention` means `path`, a file or folder of the project `root`."""
    if mention.removeprefix("/") == path:
        return Match(0.9, f"names {path}")
    if path == "." or mention.startswith(f"{path}/"):
        return Match(0.85, f"names {mention}")
    if "/" in mention and path.startswith(f"{mention}/"):  # naming `src` says nothing about a file in it
        return Match(0.6, f"names {mention}, the folder of {path}")
    is_visible = not mention.startswith("/") and current_call().may_see(root / mention)
    if is_visible and os.path.lexists(root / mention):
        return None  # it is another file of the project
    if mention.endswith(f"/{path}") and ("/" in path or mention.startswith(("/", "a/", "b/"))):
        return Match(0.85 if "/" in path else 0.5, f"names {path}")
    if path.endswith(f"/{mention}") and not _COMMON_NAME.fullmatch(mention):
        return Match(0.8 if "/" in mention else 0.6, f"names {mention}, likely {path}")
    return None


def _run_around(text: str, place: int) -> tuple[int, int]:
    before = _BACKWARD.match(text[max(place - _LONGEST, 0) : place][::-1])
    after = _FORWARD.match(text, place)
    assert before and after
    return place - before.end(), after.end()


def _as_path(run: str) -> str | None:
    path = run.replace("\\", "/").rstrip(".")
    if path.startswith("[") and not re.match(r"\[+[\w.]+\]+[./]", path):  # the text of a link, and no route
        path = path.lstrip("[")
    while path.endswith("]") and path.count("]") > path.count("["):
        path = path[:-1]
    is_folder = path.endswith("/")
    path = re.sub(r"^@?(?:\.\.?/)*", "", path).rstrip("./")
    name = path.lstrip("/")
    return path if name and (is_folder or "/" in name or _FILE.fullmatch(name)) else None
