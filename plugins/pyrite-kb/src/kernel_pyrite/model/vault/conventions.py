"""How a folder's notes are read and named: what its kb.yaml, Obsidian and Logseq say of it."""

import os
import posixpath
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from kernel import Unreadable
from kernel.kit.files import decode, read_bytes
from kernel.kit.text import stemmer_for
from kernel_pyrite.model.entry import flag, items_of, name_key, text_of
from kernel_pyrite.model.patterns import safe_search

_MOST_STARS, _MOST_FILTERS, _MAX_BYTES = 8, 1000, 1024 * 1024
_UNSTEMMED = re.compile(r"(zh|chinese|ja|japanese|ko|korean|th|thai|vi|vietnamese)(?![a-z])", re.IGNORECASE)
"""Languages that are searched well without a stemmer."""


@dataclass(frozen=True)
class Conventions:
    is_vault: bool = False
    """In a vault, `#tags` count and notes are named by their titles."""
    language: str = "english"
    daily_format: str = ""
    """How Obsidian names daily notes, such as DD.MM.YYYY."""
    prefix: str = ""
    """The folder's path from the top of its vault, with a final `/`. Obsidian's own paths begin there."""
    new_notes: str = ""
    globs: tuple[str, ...] = ()
    filters: tuple[str, ...] = ()
    """As Obsidian excludes files: by the start of a path, or by a /regular expression/."""
    faults: tuple[str, ...] = ()
    """The settings that are ignored, and why."""
    format: str = ""
    """Set if the files are another tool's. See `formats`."""
    statuses: tuple[tuple[str, str], ...] = ()
    """Backlog.md's statuses, each with the common one that it counts as."""

    @property
    def reading(self) -> str:
        """What a file's rows in the index depend on, beside its content."""
        return f"{self.is_vault} {self.language} {self.daily_format} {self.format} {self.statuses}"

    def excludes(self, path: str) -> bool:
        """Whether the file, or with a final `/` the folder, is excluded."""
        if self.globs and _glob_test(self.globs)(path):
            return True
        return any(test and test(self.prefix + path) for test in map(_filter_test, self.filters))


def conventions_of(folder: Path, config: Mapping[str, Any]) -> Conventions:
    """`config` is the folder's kb.yaml. With `vault: false`, no editor's settings are read."""
    faults: list[str] = []
    is_allowed, editor = flag(config.get("vault"), default=True), dict[str, Any]()
    if is_allowed and (top := _obsidian_top(folder)):
        editor = _obsidian(top, folder, faults)
    elif is_allowed and is_kept_by_editor(folder):
        editor = {"new_notes": "pages", "filters": ("logseq/",)}
    asked = text_of(config.get("language")).strip()
    if not (language := stemmer_for(asked or "english")) and not _UNSTEMMED.match(asked):
        faults.append(
            f"There is no stemmer for the `language` {asked[:50]!r}. Give one such as german, or remove it."
        )
    globs = [text for each in items_of(config.get("exclude")) if (text := text_of(each).strip())]
    refused = [glob for glob in globs if not _is_glob(glob)]
    faults += [
        f"{glob[:80]!r} under `exclude` is malformed or has over {_MOST_STARS} stars." for glob in refused
    ]
    return Conventions(
        is_vault=bool(editor) or flag(config.get("vault")),
        language=language or "english",
        globs=tuple(glob for glob in globs if glob not in refused),
        faults=tuple(faults),
        **editor,
    )


def is_kept_by_editor(folder: Path) -> bool:
    return _has_obsidian(folder) or os.path.isfile(f"{folder}/logseq/config.edn")  # noqa: PTH113


def _has_obsidian(folder: str | Path) -> bool:
    return os.path.isdir(f"{folder}/.obsidian")  # noqa: PTH112 (it raises nothing, whatever the folder's mode)


def _obsidian_top(folder: Path) -> Path | None:
    """The folder itself, or one above it in the same repository."""
    # As texts, because a Path for each parent is slow, and this runs for every write.
    place, below = str(folder), ""
    while place != below:
        if _has_obsidian(place) and not (below and place == os.path.expanduser("~")):  # noqa: PTH111
            return Path(place)
        if os.path.lexists(f"{place}/.git"):
            break
        place, below = os.path.dirname(place), place  # noqa: PTH120
    return None


def _obsidian(top: Path, folder: Path, faults: list[str]) -> dict[str, Any]:
    def settings(name: str) -> Mapping[str, Any]:
        try:
            return _loaded(read_bytes(top / ".obsidian" / name, _MAX_BYTES, within=top))
        except FileNotFoundError:
            return {}
        except Unreadable as error:
            faults.append(f".obsidian/{name} is ignored. {error.message}")
            return {}

    app, prefix = settings("app.json"), "".join(f"{part}/" for part in folder.relative_to(top).parts)
    filters = [text for each in items_of(app.get("userIgnoreFilters")) if (text := text_of(each).strip())]
    if len(filters) > _MOST_FILTERS:
        faults.append(f"Obsidian has over {_MOST_FILTERS:,} excluded files. The later ones are not excluded.")
        del filters[_MOST_FILTERS:]
    faults += [
        f"Obsidian's excluded files have {each[:80]!r}, which is not a valid regular expression or uses look-around."
        for each in filters
        if not _filter_test(each)
    ]
    templates = (
        settings("templates.json").get("folder"),
        settings("plugins/templater-obsidian/data.json").get("templates_folder"),
    )
    filters += [place for each in templates if (place := _as_folder(each))]
    is_fixed = name_key(text_of(app.get("newFileLocation"))) == "folder"
    new_notes = _as_folder(app.get("newFileFolderPath")) if is_fixed else ""
    return {
        "prefix": prefix,
        # A folder that is served by name is wanted, even if it lies in one that Obsidian excludes.
        "filters": tuple(each for each in filters if not name_key(prefix).startswith(name_key(each))),
        "new_notes": new_notes.removeprefix(prefix) if new_notes.startswith(prefix) else "",
        "daily_format": text_of(settings("daily-notes.json").get("format")).strip()[:100],
    }


def _as_folder(value: Any) -> str:
    path = posixpath.normpath(text_of(value).strip().replace("\\", "/").strip("/"))
    return "" if path == "." else f"{path}/"


@lru_cache(maxsize=64)
def _loaded(data: bytes) -> Mapping[str, Any]:
    from kernel.kit import jsonc

    value = jsonc.load(decode(data).text)
    if not isinstance(value, dict):
        raise Unreadable("It does not hold a JSON object.")
    return value


def _is_glob(glob: str) -> bool:
    try:
        return glob.count("*") <= _MOST_STARS and bool(_glob_test((glob,)))  # more take exponential time
    except ValueError:
        return False


@lru_cache(maxsize=256)
def _glob_test(globs: tuple[str, ...]) -> Callable[[str], bool]:
    from pathspec import GitIgnoreSpec

    return GitIgnoreSpec.from_lines(globs).match_file


@lru_cache(maxsize=1024)
def _filter_test(written: str) -> Callable[[str], bool] | None:
    if re.fullmatch("/.+/", written):
        return safe_search(f"(?i){written[1:-1]}")
    start = name_key(written)
    return lambda path: name_key(path).startswith(start)
