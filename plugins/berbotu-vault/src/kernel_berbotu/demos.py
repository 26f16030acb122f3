"""A new demo: its checks, its file and its name."""

import re
import unicodedata
from dataclasses import dataclass
from datetime import date, timedelta

from kernel import ValidationFailed, current_call
from kernel.kit.files import version_of
from kernel.kit.frontmatter import Document
from kernel_berbotu.records import choose_stage, comparable, read_day
from kernel_berbotu.settings import MAX_NAME_CHARACTERS, MAX_NOTES_CHARACTERS, Key, Settings

_SLUG_BYTES = 80


@dataclass(frozen=True)
class Demo:
    file_name: str
    content: bytes


def new_demo(settings: Settings, artist: str, track: str, stage: str, received: str, notes: str) -> Demo:
    """Checks all that the tool's schema does and more, since a future caller may not go through the tool."""
    artist, track = _name("artist", artist), _name("track", track)
    _check("notes", notes, MAX_NOTES_CHARACTERS, r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]")
    stages = settings.demo_stages
    values: dict[Key, str] = {
        "artist": artist,
        "title": track,
        "stage": choose_stage("demo", stage, stages) if stage.strip() else stages[0],
        "received": _received(settings, received).isoformat(),
    }
    fields = {settings.keys.get(key, key): value for key, value in values.items()}
    return Demo(_file_name(artist, track), Document.new(fields, notes).to_bytes())


def _name(field: str, text: str) -> str:
    name = text.strip()
    _check(field, name, MAX_NAME_CHARACTERS, r"[\x00-\x1f\x7f-\x9f\u2028\u2029]")
    if not any(unicodedata.category(each)[0] not in "CZ" for each in name):
        raise ValidationFailed(f"{field} is blank.", suggestion="Give its name.", field=field)
    return name


def _check(field: str, text: str, limit: int, forbidden: str) -> None:
    if len(text) > limit:
        message = f"{field} has {len(text):,} characters; the limit is {limit:,}."
        raise ValidationFailed(message, suggestion="Shorten it.", field=field)
    if found := re.search(forbidden, text):
        what = "a line break" if found[0] in "\r\n" else f"the control character U+{ord(found[0]):04X}"
        raise ValidationFailed(f"{field} holds {what}.", suggestion="Remove it.", field=field)


def _received(settings: Settings, typed: str) -> date:
    try:
        day = read_day(settings, typed) if typed.strip() else date.today()
    except ValidationFailed as error:
        raise ValidationFailed(
            f"receivedDate {error.message}",
            suggestion=error.suggestion,
            field="receivedDate",
            **error.details,
        ) from None
    # The caller's time zone may be a day ahead of the server's.
    if day > date.today() + timedelta(days=1):
        current_call().warn(f"receivedDate {day} is in the future.")
    return day


def _file_name(artist: str, track: str) -> str:
    """The same for one demo however it is capitalised, so GitHub itself refuses a duplicate.

    If the name drops part of the artist or the track, such as punctuation, a hash keeps it unique.
    """
    names = comparable(artist), comparable(track)
    slugs = [_slug(name) for name in names]
    exact = all(slug.split("-") == name.split() for slug, name in zip(slugs, names, strict=True))
    digest = [] if exact else [version_of("\n".join(names).encode())[:8]]
    return "--".join([slug or "untitled" for slug in slugs] + digest) + ".md"


def _slug(name: str) -> str:
    words = "".join(each if unicodedata.category(each)[0] in "LMN" else " " for each in name).split()
    return "-".join(words).encode()[:_SLUG_BYTES].decode(errors="ignore").rstrip("-")
