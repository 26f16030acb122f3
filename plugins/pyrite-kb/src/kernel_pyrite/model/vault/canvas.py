"""The links in an Obsidian canvas: the files that it shows, and the links in its cards."""

import json
import re
from collections.abc import Callable, Iterator

from kernel import Unreadable
from kernel.kit.text import printable
from kernel_pyrite.model.links import ParsedLink, body_links

SHOWS = "transclusion"
_MEMBER = re.compile(r'("(?:[^"\\]|\\.)*+")(?:\s*:\s*("(?:[^"\\]|\\.)*+"))?', re.DOTALL)


def links_in(text: str, path: str, prefix: str) -> list[ParsedLink]:
    """`prefix` is the knowledge base's path in its vault, from where a canvas names files. Raises `Unreadable`."""
    links: list[ParsedLink] = []
    for key, value, _ in _members(text):
        if key == "text":
            links += body_links(value, path)
        elif value.startswith(prefix):
            links.append(ParsedLink(f"/{value.removeprefix(prefix)}", "", SHOWS))
    return links


def rewritten(text: str, file: Callable[[str], str], card: Callable[[str], str]) -> str:
    """The canvas with each file's path and each card's text as the functions give them. All else stays as it is."""
    pieces, position = [], 0
    for key, value, (start, end) in _members(text):
        if (new := card(value) if key == "text" else file(value)) != value:
            pieces += [text[position:start], json.dumps(new, ensure_ascii=False)]
            position = end
    return "".join([*pieces, text[position:]])


def _members(text: str) -> Iterator[tuple[str, str, tuple[int, int]]]:
    try:
        json.loads(text.strip() or "{}")
    except (ValueError, RecursionError) as error:
        raise Unreadable(f"It is not valid JSON: {error}.", suggestion="Fix it in Obsidian.") from None
    for found in _MEMBER.finditer(text):
        if found[2] and found[1] in ('"file"', '"background"', '"text"'):
            yield found[1][1:-1], printable(json.loads(found[2])), found.span(2)
