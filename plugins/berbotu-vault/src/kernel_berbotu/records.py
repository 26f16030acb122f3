"""One markdown file as a demo or a release."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import date
from pathlib import PurePosixPath
from typing import Any

from kernel import Unreadable, ValidationFailed, near
from kernel.kit.dates import parse_date
from kernel.kit.files import decode
from kernel.kit.frontmatter import Document, as_text
from kernel_berbotu.settings import Key, Kind, Settings

_SPELLINGS: dict[Key, tuple[str, ...]] = {
    "artist": ("artist", "artists", "artist_name", "act", "band"),
    "title": ("title", "track", "track_title", "track_name", "song", "name"),
    "stage": ("stage", "status"),
    "score": ("score", "rating", "stars"),
    "received": ("received", "received_date", "date_received", "received_on", "received_at", "date"),
    "release_date": ("release_date", "date_released", "released", "released_on", "release", "date"),
    "genre": ("genre", "genres", "style"),
    "type": ("type", "release_type", "format", "kind"),
}
_TYPES = {"ep": "EP", "eps": "EP", "single": "single", "singles": "single", "track": "single"}
_NO_DATE_YET = ("", "tba", "tbc", "tbd")


@dataclass(frozen=True)
class Record:
    kind: Kind
    path: str
    """From the vault's folder, with `/`."""
    artist: str
    title: str
    stage: str
    score: str
    genre: str
    type: str
    day: date | None
    typed_day: str
    fields: tuple[tuple[str, str], ...]
    body: str
    warnings: tuple[str, ...]
    """What a reader of a list must be told about this record."""

    @property
    def name(self) -> str:
        return f"{self.artist or 'Unknown artist'} — {self.title}"

    @property
    def identity(self) -> tuple[str, str]:
        return comparable(self.artist), comparable(self.title)


def read_record(settings: Settings, kind: Kind, path: str, data: bytes) -> Record:
    """Raises `Unreadable` with the cause."""
    document = Document.parse(data)
    if not document.fields:
        raise Unreadable(
            "It has no frontmatter.",
            suggestion="Begin it with `key: value` lines between two --- lines, or move it to another folder.",
        )
    found = {_normalized(key): text for key, value in document.fields.items() if (text := _text(value))}

    def values(key: Key) -> Iterator[str]:
        return (found[each] for each in _spellings(settings, key) if each in found)

    def value(key: Key) -> str:
        return next(values(key), "")

    # `released: true` is a flag that some vaults keep beside the date.
    days = values("received" if kind == "demo" else "release_date")
    typed_day = next((each for each in days if each.lower() not in ("true", "false", "yes", "no")), "")
    day, day_warning = _day(settings, typed_day)
    warnings = [decode(data).warning, day_warning]
    if not (value("artist") or value("title")):
        warnings.append(
            "It has no key for the artist or the title. Name the vault's own in the keys setting."
        )
    return Record(
        kind=kind,
        path=path,
        artist=value("artist"),
        title=value("title") or PurePosixPath(path).stem,
        stage=find_stage(value("stage"), settings.stages(kind)) or value("stage"),
        score=value("score"),
        genre=value("genre"),
        type=_type(values("type"), path),
        day=day,
        typed_day=typed_day,
        fields=tuple((key, as_text(each)) for key, each in document.fields.items()),
        body=document.body,
        warnings=tuple(filter(None, warnings)),
    )


def read_day(settings: Settings, typed: str) -> date:
    """Raises `ValidationFailed` for what is no date, or could be two."""
    found = re.search(r"(?<![\d./-])(\d\d?)([-/.])\s*(\d\d?)\2\s*(\d{4})", typed)
    if found and settings.date_order and max(int(found[1]), int(found[3])) <= 12:
        day, month = (found[1], found[3]) if settings.date_order == "day-first" else (found[3], found[1])
        typed = typed.replace(found[0], f"{found[4]}-{month}-{day}")
    return parse_date(typed)


def comparable(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def find_stage(stage: str, stages: Iterable[str]) -> str | None:
    """The one of `stages` that `stage` is, whatever its letter case and the separators between its words."""
    wanted = _normalized(stage)
    return next((each for each in stages if _normalized(each) == wanted), None)


def choose_stage(kind: Kind, stage: str, stages: list[str]) -> str:
    if chosen := find_stage(stage, stages):
        return chosen
    raise ValidationFailed(
        f"stage cannot be {stage[:200]!r}. A {kind}'s stages are {', '.join(stages)}.",
        suggestion=f"Use one of them, or add yours to the {kind}_stages setting.",
        field="stage",
        value=stage[:200],
        choices=stages,
        did_you_mean=near(stage, stages),
    )


def _normalized(name: str) -> str:
    return re.sub(r"[ _.-]", "", comparable(name))


_USUAL = {key: [_normalized(each) for each in spellings] for key, spellings in _SPELLINGS.items()}


def _spellings(settings: Settings, key: Key) -> list[str]:
    own = {name: _normalized(spelling) for name, spelling in settings.keys.items()}
    usual = [each for each in _USUAL[key] if each not in own.values()]
    return [own[key], *usual] if key in own else usual


def _text(value: Any) -> str:
    """A value on one line. A list is its items, and an Obsidian link is the name that it shows."""
    if isinstance(value, list):
        return ", ".join(filter(None, map(_text, value)))
    return " ".join(re.sub(r"\[\[(?:[^\[\]|]*\|)?([^\[\]|]+)\]\]", r"\1", as_text(value)).split())


def _day(settings: Settings, typed: str) -> tuple[date | None, str | None]:
    if typed.lower() in _NO_DATE_YET:
        return None, None
    try:
        return read_day(settings, typed), None
    except ValidationFailed as error:
        other_way = " Or set date_order." if "ambiguous" in error.message else ""
        return None, f"Its date {error.message} It is listed last. {error.suggestion}{other_way}"


def _type(given: Iterable[str], path: str) -> str:
    # `type: release` says what the file is, so another key or the folder must say whether it is an EP.
    named = [each for each in given if _normalized(each) != "release"]
    if named:
        return next((_TYPES[_normalized(each)] for each in named if _normalized(each) in _TYPES), named[0])
    folders = map(_normalized, reversed(PurePosixPath(path).parent.parts))
    return next((_TYPES[each] for each in folders if each in _TYPES), "single")
