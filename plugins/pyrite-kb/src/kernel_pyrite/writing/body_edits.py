"""Change part of a body. Nothing is guessed: no match, or several, is a refusal that shows the candidates."""

import difflib
import re
from typing import Any, NamedTuple

from kernel import NotFound, ValidationFailed, current_call
from kernel_pyrite.model.errors import Ambiguous
from kernel_pyrite.model.links import without_code

_HEADING = re.compile(
    r"^ {0,3}(#{1,6})[ \t]+(.*)$|(?:\A|(?<=\n\n))([^\s#>*\0-].*)\n(=+|-{2,})[ \t]*$", re.MULTILINE
)
_SHOWN = 10


class _Heading(NamedTuple):
    level: int
    text: str
    start: int
    end: int

    def __str__(self) -> str:
        return f"{'#' * self.level} {self.text[:200]}"


def replace(body: str, old: str, new: str, section: str | None) -> str:
    start, end = _section(body, section)[1:] if section else (0, len(body))
    old = old.replace("\r\n", "\n")
    places: list[int] = []
    while len(places) <= _SHOWN and (start := body.find(old, start, end) + 1):
        places.append(start - 1)
    if not places:
        raise NotFound(
            f"old_text is not in the {'section' if section else 'body'}, and nothing was changed.",
            suggestion="Copy it exactly, with its spaces and line breaks.",
            candidates=_similar(body, old),
        )
    if len(places) > 1:
        raise Ambiguous(
            f"old_text is there {max(body.count(old), len(places))} times, and nothing was changed.",
            suggestion="Include more of the text around it, or give section.",
            candidates=[_around(body, place, min(len(old), 100)) for place in places[:_SHOWN]],
        )
    return body[: places[0]] + new + body[places[0] + len(old) :]


def append(body: str, text: str, section: str | None) -> str:
    end = _section(body, section)[2] if section else len(body)
    before, text = body[:end].rstrip("\n"), text.strip("\r\n")
    item = r"[ \t]*(?:[-*+] |\d+\. |\|)"
    same_list = re.match(item, text) and re.match(item, before.rpartition("\n")[2])
    return (
        before
        + ("\n" if same_list else "\n\n")
        + text
        + _gap(body[len(before) : end], body[end:])
        + body[end:]
    )


def replace_section(body: str, text: str, section: str) -> str:
    heading, start, end = _section(body, section)
    old, text = body[start:end], text.strip("\r\n")
    own = _headings(text)
    if own and own[0][:3] == (heading.level, heading.text, 0):  # the caller repeated the heading
        text = text[own[0].end :].lstrip("\r\n")
    if lost := [str(each) for each in _headings(old) if each.text not in {kept.text for kept in own}]:
        current_call().warn(f"The section's own subsections went with it: {', '.join(lost[:_SHOWN])}.")
    lead = old[: len(old) - len(old.lstrip("\n"))] if old.strip() else "\n\n"
    return (
        body[:start]
        + (lead + text if text else "")
        + _gap(old[len(old.rstrip("\n")) :], body[end:])
        + body[end:]
    )


def _gap(was: str, rest: str) -> str:
    return (was or "\n\n") if rest else ""


def _headings(body: str) -> list[_Heading]:
    return [
        _Heading(len(found[1]), re.sub(r" #+$", "", found[2].strip()).strip(), *found.span())
        if found[1]
        else _Heading(1 if "=" in found[4] else 2, found[3].strip(), *found.span())
        for found in _HEADING.finditer(without_code(body, spans=False))
    ]


def _section(body: str, wanted: str) -> tuple[_Heading, int, int]:
    """A heading, and where its text begins and ends: at the next heading of its level or above."""
    headings, marked = _headings(body), re.fullmatch(r"(#{1,6})\s+(.*)", wanted.strip())
    name = marked[2] if marked else wanted.strip()
    level = [each for each in headings if not marked or each.level == len(marked[1])]
    found = [each for each in level if each.text == name]
    found = found or [each for each in level if each.text.casefold() == name.casefold()]
    if not found:
        raise NotFound(
            f"There is no section {wanted[:200]!r}, and nothing was changed.",
            suggestion="Give a whole heading from candidates, or append a new one.",
            candidates=[str(each) for each in headings[:100]],
        )
    if len(found) > 1:
        raise Ambiguous(
            f"{len(found)} sections are headed {wanted[:200]!r}, and nothing was changed.",
            suggestion="Give the heading with its # marks, or replace a passage that only one of them has.",
            candidates=[_around(body, each.start, 100) for each in found[:_SHOWN]],
        )
    later = (each.start for each in headings if each.start > found[0].start and each.level <= found[0].level)
    return found[0], found[0].end, next(later, len(body))


def _around(body: str, place: int, length: int) -> dict[str, Any]:
    return {"body_offset": place, "text": body[max(place - 60, 0) : place + length + 60]}


def _similar(body: str, old: str) -> list[dict[str, Any]]:
    """The places that share the longest run of words with `old`."""
    wanted = re.findall(r"\w+", old.lower())[:30]
    present = [word for word in re.finditer(r"\w+", body[:2_000_000]) if word[0].lower() in wanted][:5000]
    matcher = difflib.SequenceMatcher(None, wanted, [word[0].lower() for word in present], autojunk=False)
    runs = sorted((run for run in matcher.get_matching_blocks() if run.size), key=lambda run: -run.size)
    return [_around(body, present[run.b].start(), min(len(old), 300)) for run in runs[:3]]


def refuse_shrinking(old: str, new: str, chunk: int) -> None:
    """A long body that comes back shorter, or without all that lay past the first chunk, was probably read in part."""
    new, unread = new.replace("\r\n", "\n").strip(), old[chunk:].strip()
    lost_tail = (
        unread
        and unread[:40] not in new
        and unread[-40:] not in new
        and old[chunk - 40 : chunk].strip() in new
    )
    if len(old) > chunk and (len(new) < len(old.strip()) or lost_tail):
        raise ValidationFailed(
            f"The body has {len(old):,} characters, and the new one, of {len(new):,}, would drop some. "
            f"A read gives only {chunk:,} at a time, so that may be the part that you have not seen.",
            suggestion="Change a passage with kb_edit. If you mean to drop text, pass allow_shrink.",
            field="body",
        )
