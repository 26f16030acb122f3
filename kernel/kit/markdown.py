"""Headings, links, code and comments in markdown, with their positions. Every pack reads markdown through this."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple

import pyromark

from kernel.kit.text import printable

__all__ = ["SUFFIXES", "Heading", "Link", "Markdown", "Paragraph", "Span", "without_suffix"]

SUFFIXES = (".md", ".markdown", ".mdx", ".mdown", ".mkd", ".mkdn", ".mdwn")
# Tables stay off: their bars would split a [[link|label]].
_OPTIONS = pyromark.Options.ENABLE_WIKILINKS | pyromark.Options.ENABLE_FOOTNOTES
_INLINE_TAGS = ("Link", "Image", "Emphasis", "Strong")
_CONTAINERS = ("BlockQuote", "Item", "FootnoteDefinition")
_MAY_LINK = re.compile(r"\][](:]|<[A-Za-z]")
_WIKILINK = re.compile(r"(!?)\[\[([^\[\]\n|]+)(?:\|[^\n]*?)?\]\]")
_DESTINATION = re.compile(r"\][(:]\s*(?:>\s*)*(?:<([^<>\n]*)>|(\S*))")
_ATTRIBUTE = re.compile(r"""\s(href|src|poster)\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s"'<>]+))""", re.IGNORECASE)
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
        return sorted(self._parts.links, key=lambda link: link.span) if _MAY_LINK.search(self.text) else []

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
        found, opened = list(self._parts.comments), None
        for mark in re.finditer("%%", self.text):
            if _covers(self._parts.code, mark.start()) or _covers(self._parts.comments, mark.start()):
                continue
            if opened is not None:
                found = [each for each in found if not opened < each.start < mark.start()]
                found.append(Span(opened, mark.end()))
                opened = None
            elif self.text[mark.start() - 1 : mark.start()] in ("", "\n"):
                opened = mark.start()
        return sorted(found)

    def section(self, heading: Heading) -> Span:
        """The text under a heading, up to the next one of its level or above."""
        later = (each for each in self.headings if each.start > heading.start and each.level <= heading.level)
        return Span(heading.end, next((each.start for each in later), len(self.text)))

    def paragraphs(self) -> Iterator[Paragraph]:
        """The prose: all but headings, code blocks and HTML blocks."""
        offsets, run, open_tags = _Offsets(self.text), list[int](), list[str]()
        for kind, tag, _, place in _events(self.text):
            if kind in ("Start", "End", "Rule") and tag not in _INLINE_TAGS:
                if run and not {"Heading", "CodeBlock", "HtmlBlock"} & set(open_tags):
                    start, end = offsets.span(run[0], max(run))
                    yield Paragraph(
                        self.text[start:end], start, any(each in _CONTAINERS for each in open_tags)
                    )
                run = []
                open_tags[:] = (
                    [*open_tags, tag] if kind == "Start" else open_tags[:-1] if kind == "End" else open_tags
                )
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
    def __init__(self, text: str) -> None:
        self._text, self._offsets, self._parts = text, _Offsets(text), _Parts()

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
            self._parts.code.append(self._span(place))
            self._parts.code_blocks.append(self._parts.code[-1])
        elif tag == "HtmlBlock":
            self._html(self._span(place))
        elif tag == "FootnoteDefinition":
            start, end = self._span(place)
            self._parts.definitions.append(Span(start, start + len(self._text[start:end].rstrip())))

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

    def _html(self, span: Span) -> None:
        """The parser passes HTML on whole. Editors follow the wikilinks in it, and so do we."""
        comments = [Span(*found.span()) for found in _HTML_COMMENT.finditer(self._text, *span)]
        self._parts.comments += comments
        if re.compile(r"\s*<(?:pre|script|style)\b", re.IGNORECASE).match(self._text, *span):
            return
        for found in _WIKILINK.finditer(self._text, *span):
            if not _covers(comments, found.start()):
                self._wikilink(found)
        for found in _ATTRIBUTE.finditer(self._text, *span):
            if found[group := found.lastindex or 2] and not _covers(comments, found.start()):
                self._parts.links.append(
                    Link(found[group], Span(*found.span(group)), "html", found[1].lower() != "href")
                )


def _covers(spans: Sequence[Span], place: int) -> bool:
    after = bisect_right(spans, place, key=lambda span: span.start)
    return bool(after) and place < spans[after - 1].end
