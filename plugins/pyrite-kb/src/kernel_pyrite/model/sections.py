"""The parts of a body that can be named: the text under a heading, and a `^block`. Nothing is guessed."""

import re
from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple
from urllib.parse import unquote

from kernel import NotFound
from kernel.kit.markdown import Heading, Markdown, Span
from kernel_pyrite.model.entry import name_key
from kernel_pyrite.model.errors import Ambiguous

SHOWN = 10
_BLOCK_ID = re.compile(r"\^(?<![^\s\]]\^)([A-Za-z0-9-]+)[ \t]*$", re.MULTILINE)


class Section(NamedTuple):
    """A heading, where its text ends, and the headings above it."""

    heading: Heading
    end: int
    parents: tuple[str, ...]


def sections(markdown: Markdown) -> list[Section]:
    found: list[Section] = []
    unclosed: list[int] = []
    for heading in markdown.headings:
        while unclosed and found[unclosed[-1]].heading.level >= heading.level:
            closed = unclosed.pop()
            found[closed] = found[closed]._replace(end=heading.start)
        found.append(
            Section(heading, len(markdown.text), tuple(found[each].heading.text for each in unclosed))
        )
        unclosed.append(len(found) - 1)
    return found


def named(markdown: Markdown) -> list[tuple[str, Section]]:
    """Each section with the name to ask for it by: its heading, or `Parent#Heading` if that is not unique."""
    found = sections(markdown)
    uses = Counter(each.heading.text for each in found)
    pairs = Counter((*each.parents[-1:], each.heading.text) for each in found)

    def name(section: Section) -> str:
        text, path = section.heading.text, (*section.parents, section.heading.text)
        return text if uses[text] == 1 else "#".join(path[-2:] if pairs[path[-2:]] == 1 else path).lstrip("#")

    return [(name(each), each) for each in found]


def find(markdown: Markdown, wanted: str, *, reading: bool = False) -> Section:
    """The one section that `Heading`, `## Heading` or `Parent#Heading` names.

    When `reading`, the form that links use also matches: `#set-up-2` for `Set-up (2)`.
    """
    marked = re.fullmatch(r"(#{1,6})\s+(.*)", wanted.strip())
    name, outcome = marked[2] if marked else wanted.strip(), "" if reading else ", and nothing was changed"
    level = [each for each in sections(markdown) if not marked or each.heading.level == len(marked[1])]
    keys = (str.strip, name_key, _words) if reading else (str.strip, name_key)
    found = next(filter(None, (_matching(level, name, key, reading) for key in keys)), None)
    if not found:
        raise NotFound(
            f"There is no section {wanted[:200]!r}{outcome}.",
            suggestion=f"Give a whole heading from candidates{'' if reading else ', or append a new one'}.",
            candidates=[shown(each) for each in markdown.headings[:100]],
        )
    if len(found) > 1:
        names = {section: name for name, section in named(markdown)}
        otherwise = "read from a body_offset" if reading else "replace a passage that only one of them has"
        raise Ambiguous(
            f"{len(found)} sections are headed {wanted[:200]!r}{outcome}.",
            suggestion=f"Give it as Parent#Heading or with its # marks, or {otherwise}.",
            candidates=[
                {"section": names[each]} | around(markdown.text, each.heading.start, 100)
                for each in found[:SHOWN]
            ],
        )
    return found[0]


def _matching(among: list[Section], name: str, key: Callable[[str], str], reading: bool) -> list[Section]:
    """The sections with this heading, else those at the path `Parent#Heading`. Names are compared by `key`."""
    if found := [each for each in among if key(each.heading.text) == key(name) != ""]:
        return found
    path = [key(part) for part in name.split("#") if part.strip()]
    if len(path) < (1 if reading else 2):
        return []
    found = [each for each in among if _is_at([*map(key, (*each.parents, each.heading.text))], path)]
    from_top = [each for each in found if len(each.parents) + 1 == len(path)]
    return from_top if from_top and len(path) > 1 else found


def _is_at(headings: list[str], path: list[str]) -> bool:
    above = iter(headings[:-1])
    return headings[-1] == path[-1] != "" and all(part in above for part in path[:-1])


def _words(text: str) -> str:
    return "".join(re.findall(r"[^\W_]+", name_key(unquote(text))))


def block_ids(markdown: Markdown) -> list[tuple[str, int]]:
    """Each `^id` that ends a line, with its place."""
    found = _BLOCK_ID.finditer(markdown.text)
    return [(f"^{each[1]}", each.start()) for each in found if markdown.is_prose(each.start())]


def block(markdown: Markdown, wanted: str) -> Span:
    """The list item or paragraph that ends with the `^id`. One on a line of its own names the block before it."""
    body, ids = markdown.text, block_ids(markdown)
    places = [place for name, place in ids if name.lower() == wanted.lower()]
    if not places:
        raise NotFound(f"There is no block {wanted[:200]!r}.", candidates=[name for name, _ in ids[:100]])
    if len(places) > 1:
        raise Ambiguous(
            f"{len(places)} blocks are named {wanted[:200]!r}.",
            suggestion="Read from a body_offset.",
            candidates=[around(body, place, 0) for place in places[:SHOWN]],
        )
    before = [each for each in markdown.blocks() if each.span.start <= places[0]]
    holding = [each for each in before if places[0] < each.span.end]
    if not holding:
        return Span(body.rfind("\n", 0, places[0]) + 1, places[0] + len(wanted))
    start, end = next((each for each in reversed(holding) if each.kind == "Item"), holding[0]).span
    if start == places[0]:  # the id is on a line of its own
        earlier = [each.span.start for each in before if each.span.end <= start and not each.depth]
        start = earlier[-1] if earlier else start
    return Span(start, end)


def part(markdown: Markdown, wanted: str) -> tuple[str, Span]:
    """For a read, the name and the place of a block, or of a section with its heading."""
    if re.fullmatch(r"#?\^[A-Za-z0-9-]+", wanted := wanted.strip()):
        name, (start, end) = wanted.lstrip("#"), block(markdown, wanted.lstrip("#"))
    else:
        section = find(markdown, wanted, reading=True)
        name = next(name for name, each in named(markdown) if each == section)
        start, end = section.heading.start, section.end
    return name, Span(start, start + len(markdown.text[start:end].rstrip()))


def shown(heading: Heading) -> str:
    return f"{'#' * heading.level} {heading.text[:200]}"


def around(body: str, place: int, length: int) -> dict[str, Any]:
    return {"body_offset": place, "text": body[max(place - 60, 0) : place + length + 60]}
