"""Headings, links, code and comments in markdown, with their positions. Every pack reads markdown through this."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple

import pyromark

from kernel.kit.text import printable

__all__ = ["SUFFIXES", "Block", "Heading", "Link", "Markdown", "Paragraph", "Span", "without_suffix"]

SUFFIXES = (".md", ".markdown", ".mdx", ".mdown", ".mkd", ".mkdn", ".mdwn")
# Tables stay off: their bars would split a [[link|label]].
_OPTIONS = pyromark.Options.ENABLE_WIKILINKS | pyromark.Options.ENABLE_FOOTNOTES
_INLINE_TAGS = ("Link", "Image", "Emphasis", "Strong")
_CONTAINERS = ("BlockQuote", "Item", "FootnoteDefinition")
_MAY_LINK = re.compile(r"\][](:]|<[A-Za-z]")
_WIKILINK = re.compile(r"(!?)\[\[([^\[\]\n|]+)(?:\|[^\n]*?)?\]\]")
_DESTINATION = re.compile(r"\][(:]\s*(?:>\s*)*(?:<([^<>\n]*)>|(\S*))")
_ATTRIBUTE = re.compile(
    r"""\s(href|src|srcset|poster)\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s"'<>]+))""", re.IGNORECASE
)
_WHOLE_VALUE, _SOURCE_IN_SET = re.compile(r"(.+)", re.DOTALL), re.compile(r"([^\s,]+)[^,]*")
_ADMONITION = re.compile(r"^(?:!!!|\?\?\?\+?|===) .*\s*\Z", re.MULTILINE)
_MOST_NESTING = 4
_HTML_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)


class Span(NamedTuple):
    """A part of the text, as offsets in characters."""

    start: int
    end: int


class Heading(NamedTuple):
    """A heading's text as it is written. `start` and `end` take in its marks, but no line end."""

    level: int
    text: str
    start: int
    end: int


class Link(NamedTuple):
    """A link or an image. `target` is as it is written at `span`, with any `#part` but without a label."""

    target: str
    span: Span
    kind: Literal["wikilink", "inline", "definition", "html"]
    embedded: bool = False


class Paragraph(NamedTuple):
    """A paragraph, or the text of a list item. `nested` is true in a list or a quote."""

    text: str
    start: int
    nested: bool


class Block(NamedTuple):
    """A paragraph, list, item, quote or the like, by its name in CommonMark. `depth` counts the blocks around it."""

    kind: str
    span: Span
    depth: int


@dataclass
class _Parts:
    headings: list[Heading] = field(default_factory=list)
    links: list[Link] = field(default_factory=list)
    code: list[Span] = field(default_factory=list)
    code_blocks: list[Span] = field(default_factory=list)
    comments: list[Span] = field(default_factory=list)
    definitions: list[Span] = field(default_factory=list)


def without_suffix(path: str) -> str:
    """`path` without its markdown ending, in any letter case, if it has one."""
    return path.rpartition(".")[0] if path.lower().endswith(SUFFIXES) else path


class Markdown:
    """A body without frontmatter, as CommonMark with wikilinks, footnotes and `%%` comments. Each list is in order."""

    def __init__(self, text: str) -> None:
        self.text = text

    @cached_property
    def headings(self) -> list[Heading]:
        """Those that begin a section, and so none in a list, a quote or a comment."""
        return [each for each in self._parts.headings if not _covers(self.comments, each.start)]

    @property
    def links(self) -> list[Link]:
        """A link by reference is given once, where its target is defined."""
        found: list[Link] = []
        for link in (
            sorted(self._parts.links, key=lambda each: each.span) if _MAY_LINK.search(self.text) else ()
        ):
            if (
                not found or found[-1].span.end <= link.span.start
            ):  # an attribute's value may look like a link itself
                found.append(link)
        return found

    @property
    def code_blocks(self) -> list[Span]:
        """Fenced and indented code."""
        return self._parts.code_blocks

    @property
    def definitions(self) -> list[Span]:
        """Definitions of footnotes and of links by reference. Any part of the text may use them."""
        return sorted(self._parts.definitions)

    @cached_property
    def comments(self) -> list[Span]:
        """HTML comments, and Obsidian's where `%%` begins a line."""
        found, opened = list[Span](), None
        for mark in re.finditer("%%", self.text):
            if _covers(self._parts.code, mark.start()) or _covers(self._parts.comments, mark.start()):
                continue
            if opened is not None:
                found.append(Span(opened, mark.end()))
                opened = None
            elif self.text[mark.start() - 1 : mark.start()] in ("", "\n"):
                opened = mark.start()
        return sorted([*found, *(each for each in self._parts.comments if not _covers(found, each.start))])

    def section(self, heading: Heading) -> Span:
        """The text under a heading, up to the next one of its level or above."""
        first = bisect_right(self.headings, heading.start, key=lambda each: each.start)
        later = (self.headings[number] for number in range(first, len(self.headings)))
        end = next((each.start for each in later if each.level <= heading.level), len(self.text))
        return Span(heading.end, end)

    def is_prose(self, place: int) -> bool:
        """Whether the character at `place` is outside all code and comments."""
        return not (_covers(self._parts.code, place) or _covers(self.comments, place))

    def blocks(self) -> Iterator[Block]:
        """Every block, each before those inside it."""
        offsets, depth = _Offsets(self.text), 0
        for kind, tag, _, place in _events(self.text):
            if kind in ("Start", "End") and tag not in _INLINE_TAGS:
                if kind == "Start":
                    yield Block(tag, offsets.span(place["start"], place["end"]), depth)
                depth += 1 if kind == "Start" else -1

    def paragraphs(self) -> Iterator[Paragraph]:
        """The prose: all but headings, code blocks and HTML blocks."""
        offsets, run, open_tags = _Offsets(self.text), list[int](), Counter[str]()
        for kind, tag, _, place in _events(self.text):
            if kind in ("Start", "End", "Rule") and tag not in _INLINE_TAGS:
                if run and not any(open_tags[each] for each in ("Heading", "CodeBlock", "HtmlBlock")):
                    start, end = offsets.span(run[0], max(run))
                    yield Paragraph(self.text[start:end], start, any(open_tags[each] for each in _CONTAINERS))
                run = []
                open_tags[tag] += 1 if kind == "Start" else -1
            else:
                run += place["start"], place["end"]

    @cached_property
    def _parts(self) -> _Parts:
        return _Reader(self.text).read()


class _Offsets:
    """The parser counts bytes. Its places come nearly in order, so each is counted from the one before."""

    def __init__(self, text: str) -> None:
        self._data = b"" if text.isascii() else printable(text).encode()
        self._bytes = self._characters = 0

    def at(self, place: int) -> int:
        if not self._data:
            return place
        low, high = sorted((self._bytes, place))
        self._characters += len(self._data[low:high].decode()) * (1 if place > self._bytes else -1)
        self._bytes = place
        return self._characters

    def span(self, start: int, end: int) -> Span:
        return Span(self.at(start), self.at(end))


def _events(text: str) -> Iterator[tuple[str, str, Any, Any]]:
    """Each event's kind, the name of the tag that it starts or ends, the tag's values, and its place in bytes."""
    event: Any
    for event, place in pyromark.events_with_range(printable(text), options=_OPTIONS, merge_text=True):
        if isinstance(event, str):
            yield event, "", None, place
        elif "Text" in event:
            yield "Text", "", None, place
        else:
            ((kind, value),) = event.items()
            tag, values = next(iter(value.items())) if isinstance(value, dict) else (value, None)
            yield kind, tag if kind in ("Start", "End") else "", values, place


class _Reader:
    def __init__(self, text: str, nesting: int = 0) -> None:
        self._text, self._offsets, self._parts, self._nesting = text, _Offsets(text), _Parts(), nesting

    def read(self) -> _Parts:
        depth, text_end, open_links = 0, 0, []
        for kind, tag, values, place in _events(self._text):
            if tag in _CONTAINERS:
                depth += 1 if kind == "Start" else -1
            if tag in ("Link", "Image"):
                if kind == "Start":
                    open_links.append(values["link_type"])
                    text_end = place["start"]
                    continue
                self._link(open_links.pop(), self._span(place), self._offsets.at(text_end))
            elif kind == "Start":
                self._block(tag, values, place, depth)
            elif kind == "Code":
                self._parts.code.append(self._span(place))
            elif kind == "InlineHtml":
                self._html(self._span(place))
            text_end = place["end"]
        if "]:" in self._text:
            for definition in pyromark.reference_definitions(
                printable(self._text), options=_OPTIONS
            ).values():
                self._parts.definitions.append(span := self._span(definition["span"]))
                self._destination(span.start, span.end, "definition")
        return self._parts

    def _span(self, place: Any) -> Span:
        return self._offsets.span(place["start"], place["end"])

    def _block(self, tag: str, values: Any, place: Any, depth: int) -> None:
        if tag == "Heading" and not depth:
            start, end = self._span(place)
            written = self._text[start:end].rstrip("\r\n")
            marked = re.fullmatch(r"#+(?:[ \t]+(.*))?", written.strip())
            text = re.sub(r"(?:^|\s)#+$", "", marked[1] or "") if marked else written.rpartition("\n")[0]
            line_start = self._text.rfind("\n", 0, start) + 1
            self._parts.headings.append(
                Heading(int(values["level"][1]), text.strip(), line_start, start + len(written))
            )
        elif tag == "CodeBlock":
            self._code_block(self._span(place), values == "Indented")
        elif tag == "HtmlBlock":
            self._html_block(self._span(place), has_headings=not depth)
        elif tag == "FootnoteDefinition":
            start, end = self._span(place)
            self._parts.definitions.append(Span(start, start + len(self._text[start:end].rstrip())))

    def _code_block(self, span: Span, is_indented: bool) -> None:
        """The indented text of a MkDocs admonition is prose, and so is a list that was indented with a tab."""
        before, block = self._text[max(span.start - 200, 0) : span.start], self._text[slice(*span)]
        is_prose = _ADMONITION.search(before) or (before.endswith("\t") and block.startswith(("- ", "* ")))
        if is_indented and is_prose and self._nesting < _MOST_NESTING:
            # Each indent moves to the end of the line before, so that every other character keeps its place.
            self._take(re.sub(r"(\r?\n)(    |\t)", r"\2\1", block), span.start)
        else:
            self._parts.code.append(span)
            self._parts.code_blocks.append(span)

    def _html_block(self, span: Span, *, has_headings: bool) -> None:
        """CommonMark takes every line up to the next blank one for HTML. MDX and most authors go on in markdown."""
        if not self._html(span):
            return
        block = _HTML_COMMENT.sub(lambda found: re.sub(".", " ", found[0]), self._text[slice(*span)])
        prose = re.sub(r"(?m)^[ \t]+|<", lambda found: "." * len(found[0]), block)
        for heading in self._take(prose, span.start).headings if self._nesting < _MOST_NESTING else ():
            if has_headings and block[heading.start] == "#":
                [written] = Markdown(
                    self._text[span.start + heading.start : span.start + heading.end]
                ).headings
                self._parts.headings.append(
                    written._replace(start=span.start + heading.start, end=span.start + heading.end)
                )

    def _take(self, text: str, start: int) -> _Parts:
        """Read `text` on its own, and add its links and code as if it began at `start`."""

        def moved(span: Span) -> Span:
            return Span(span.start + start, span.end + start)

        inner = _Reader(text, self._nesting + 1).read()
        spans = [moved(link.span) for link in inner.links]
        self._parts.links += [
            link._replace(target=self._text[slice(*span)], span=span)
            for link, span in zip(inner.links, spans, strict=True)
        ]
        self._parts.code += map(moved, inner.code)
        self._parts.code_blocks += map(moved, inner.code_blocks)
        return inner

    def _link(self, link_type: Any, span: Span, text_end: int) -> None:
        if link_type == "Inline":
            self._destination(text_end, span.end - 1, "inline", self._text[span.start] == "!")
        elif isinstance(link_type, dict) and (found := _WIKILINK.match(self._text, *span)):
            self._wikilink(found)

    def _destination(
        self, start: int, end: int, kind: Literal["inline", "definition"], embedded: bool = False
    ) -> None:
        if (found := _DESTINATION.search(self._text, start, end)) and found[group := found.lastindex or 1]:
            self._parts.links.append(Link(found[group], Span(*found.span(group)), kind, embedded))

    def _wikilink(self, found: re.Match[str]) -> None:
        written = found[2].rstrip("\\ \t")  # in a table, the bar is escaped
        if target := written.lstrip():
            end = found.start(2) + len(written)
            self._parts.links.append(Link(target, Span(end - len(target), end), "wikilink", bool(found[1])))

    def _html(self, span: Span) -> bool:
        """Note the comments and the links in attributes. False for an element that holds code."""
        comments = [Span(*found.span()) for found in _HTML_COMMENT.finditer(self._text, *span)]
        self._parts.comments += comments
        if re.compile(r"\s*<(?:pre|script|style)\b", re.IGNORECASE).match(self._text, *span):
            return False
        for found in _ATTRIBUTE.finditer(self._text, *span):
            pattern = _SOURCE_IN_SET if found[1].lower() == "srcset" else _WHOLE_VALUE
            for target in pattern.finditer(self._text, *found.span(found.lastindex or 2)):
                if not _covers(comments, found.start()):
                    self._parts.links.append(
                        Link(target[1], Span(*target.span(1)), "html", found[1].lower() != "href")
                    )
        return True


def _covers(spans: Sequence[Span], place: int) -> bool:
    after = bisect_right(spans, place, key=lambda span: span.start)
    return bool(after) and place < spans[after - 1].end
