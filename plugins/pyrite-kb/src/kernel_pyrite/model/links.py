"""What an entry points to: other entries, and files of the project.

`kernel.kit.markdown` finds the links in a body, so a new syntax begins there. This module says what each one means.
"""

import posixpath
import re
from bisect import bisect_right
from collections.abc import Iterator, Mapping
from itertools import chain
from typing import Any, NamedTuple
from urllib.parse import unquote

from kernel.kit.markdown import Link as MarkdownLink
from kernel.kit.markdown import without_suffix
from kernel.kit.mentions import MAX_MENTIONS, mentioned_paths, mentioned_symbols
from kernel_pyrite.model.entry import Entry, items_of, leaves, name_key, text_of, texts_of
from kernel_pyrite.model.vault.inline import markdown_of

BODY_RELATIONS = ("wikilink", "transclusion", "markdown_link")
NO_WIKILINKS = ("id", "title", "links", "references")
"""Fields that name the entry itself, or whose links are read in another way."""
PATH_FIELDS = ("path", "paths", "file", "files")

_MAY_LINK = re.compile(r"\][](:]|(?:src|href|SRC|HREF)\b")
_LONGEST_TARGET, _LONGEST_SECTION = 1000, 300  # no new title or path is longer than such a target
_IN_KB = re.compile(r"([^\W\d][\w.-]*):(?![\s:/])(.+)")
ATTACHMENT = re.compile(
    r"\.(png|jpe?g|gif|svg|webp|bmp|avif|pdf|mp[34]|m4a|mov|mkv|wav|webm|og[gv]|flac|3gp|canvas|base|csv)$",
    re.IGNORECASE,
)
"""Endings that no note's name has. A file with any other ending is an attachment too, if it is there."""
_RELATION_LINE = re.compile(
    r'[ \t]*[-*+] +(?:"(?P<quoted>[^"\[\]\n]{1,60})"|(?P<words>[^\W\d][\w -]{0,59})):? +'
    r"(?P<link>\[\[[^\[\]\n]+\]\])(?: +\((?P<note>.*)\))? *$",
    re.MULTILINE,
)
_NO_RELATIONS = re.compile(r"see|also|cf|the|an?|and|or|to|of|in|on|at|by|for|from|with|via|eg|ie")


class ParsedLink(NamedTuple):
    """A link as it was written. `span` is the target's place in the body."""

    target: str
    kb: str
    relation: str
    note: str = ""
    span: tuple[int, int] = (0, 0)
    sections: tuple[str, ...] = ()
    stated: str = ""
    """The relation that a body gives a wikilink, as in `- refines [[id]]`."""

    @property
    def name(self) -> str:
        """What to look the target up by. A path begins with `/`, so that it matches no title."""
        bare = without_suffix(self.target)
        return name_key(f"/{bare}" if self.relation == "markdown_link" else bare)

    def is_optional(self, in_vault: bool) -> bool:
        """Whether it counts as a link only if its file exists. A path may also mean a web page, for example."""
        if ATTACHMENT.search(self.target):
            return self.relation == "markdown_link" and (not in_vault or self.target.startswith("../"))
        return self.relation == "markdown_link" or (self.relation in BODY_RELATIONS and "/" in self.target)


def names_of(entry: Entry) -> dict[str, int]:
    """Each name that a link may use for the entry, with its rank: the lowest wins. 0 is an id that it states."""
    path = posixpath.splitext(entry.path)[0]
    parts = path.split("/")
    ranked = [
        [entry.id] if entry.text("id") else [],
        [entry.id],
        [f"/{path}"],
        ["/".join(parts[start:]) for start in range(len(parts))],
        [entry.title],
        entry.texts("aliases"),
    ]
    return {name_key(name): rank for rank, names in reversed(list(enumerate(ranked))) for name in names}


def links_of(entry: Entry) -> list[ParsedLink]:
    """The declared links, then those in the body and in other fields, each once."""
    declared = [link for item in link_items(entry.fields.get("links")) if (link := declared_link(item))]
    declared += [pointer(text, "references") for text in texts_of(entry.fields.get("references"))]
    texts = _texts_with_wikilinks(entry.fields)
    in_body = sorted(_with_relations(entry), key=lambda link: not link.stated)
    same: dict[tuple[str, ...], list[ParsedLink]] = {}
    for link in chain(declared, in_body, *(body_links(text, entry.path) for text in texts)):
        same.setdefault((link.kb, link.name, link.relation, link.stated), []).append(link)
    return [
        links[0]._replace(sections=tuple(dict.fromkeys(name for link in links for name in link.sections)))
        for links in same.values()
    ]


def may_link(fields: Mapping[str, Any]) -> bool:
    """Whether `links_of` could find a link in these fields."""
    return "links" in fields or "references" in fields or bool(_texts_with_wikilinks(fields))


def _texts_with_wikilinks(fields: Mapping[str, Any]) -> list[str]:
    others = leaves({name: value for name, value in fields.items() if name not in NO_WIKILINKS})
    return [leaf for _, leaf in others if isinstance(leaf, str) and "[[" in leaf]


def _with_relations(entry: Entry) -> Iterator[ParsedLink]:
    """The body's links. As in basic-memory, a list item of one word and a link states a relation.

    Several words, or a capital, would be prose. They count in quotes, or under the heading Relations.
    """
    body = entry.body
    for link in body_links(body, entry.path):
        start, end = link.span
        near = max(start - 200, 0)
        line = _RELATION_LINE.match(body, body.rfind("\n", near, start) + 1 or near)
        if line and line.start("link") < start and end < line.end("link"):
            headings = markdown_of(body).headings
            above = bisect_right(headings, start, key=lambda heading: heading.start)
            is_listed = above and headings[above - 1].text.lower() == "relations"
            words = (line["quoted"] or line["words"]).strip()
            is_word = words.islower() and " " not in words and not _NO_RELATIONS.fullmatch(words)
            if line["quoted"] or is_word or is_listed:
                link = link._replace(stated=words, note=line["note"] or "")
        yield link


def link_items(value: Any) -> list[Any]:
    return list(texts_of(value)) if isinstance(value, str) else items_of(value)


def declared_link(item: Any) -> ParsedLink | None:
    """One item of `links`, in any of its three forms."""
    if not isinstance(item, Mapping):
        link = pointer(text_of(item).strip(), "related")
        return link if link.target else None
    target = text_of(item.get("target", item.get("to"))).strip()
    relation = text_of(item.get("relation") or item.get("type")).strip() or "related_to"
    link = pointer(target, relation)._replace(note=text_of(item.get("note") or item.get("description")))
    if kb := text_of(item.get("kb")).strip():
        link = link._replace(kb=kb, target=link.target if target[:1] == "[" else target)
    return link if link.target else None


def pointer(text: str, relation: str) -> ParsedLink:
    """`id`, `kb:id` or `[[id]]`."""
    section = ""
    if text.startswith("[") and text.endswith("]"):
        text, _, section = text.strip("[] ").partition("|")[0].strip().partition("#")
    found = _IN_KB.fullmatch(text)
    target, kb = (found[2], found[1]) if found else (text, "")
    return ParsedLink(target, kb, relation, sections=_sections(section, target))


def body_links(body: str, path: str) -> Iterator[ParsedLink]:
    """The links to entries and attachments in the body of the file at `path`. Wikilinks come first."""
    if not _MAY_LINK.search(body):
        return
    for found in sorted(markdown_of(body).links, key=lambda link: link.kind != "wikilink"):
        link = _wikilink(found, path) if found.kind == "wikilink" else _path_link(found, path)
        if link:
            yield link


def local_path(link: MarkdownLink) -> tuple[str, tuple[int, int]]:
    """The path that a link or an image leads to, or "" for an address, and where it is written."""
    written = re.split(r"[#?]", link.target)[0]
    path = "" if re.match(r"//|[\w+.-]+:", written) else unquote(re.sub(r"\\(?=[^\w\s]|_)", "", written))
    return path, (link.span.start, link.span.start + len(written))


def _wikilink(found: MarkdownLink, path: str) -> ParsedLink | None:
    text = re.split(r"[#^]", found.target)[0].rstrip()
    link, end = pointer(text, "transclusion" if found.embedded else "wikilink"), found.span.start + len(text)
    if not link.target or len(text) > _LONGEST_TARGET:
        return None
    link = link._replace(
        span=(end - len(link.target), end), sections=_sections(found.target[len(text) :], link.target)
    )
    is_relative = link.target.startswith(("./", "../"))
    return link._replace(target=f"/{_from_top(path, link.target)}") if is_relative else link


def _path_link(found: MarkdownLink, path: str) -> ParsedLink | None:
    target, span = local_path(found)
    if not posixpath.splitext(target)[1] or len(target) > _LONGEST_TARGET:
        return None
    named = _sections("".join(unquote(found.target).partition("#")[1:]), target)
    return ParsedLink(_from_top(path, target), "", "markdown_link", span=span, sections=named)


def _sections(written: str, target: str) -> tuple[str, ...]:
    """What follows a target: `#Heading`, `#^block` or `^block`. After an attachment it is a page or a style."""
    name = " ".join(written.split()).removeprefix("#").strip()[:_LONGEST_SECTION]
    return (name,) if name and not ATTACHMENT.search(target) else ()


def _from_top(path: str, relative: str) -> str:
    return posixpath.normpath(posixpath.join(posixpath.dirname(path), relative)).lstrip("/")


def mentions_of(entry: Entry, notes: list[str] | None = None) -> dict[str, bool]:
    """The paths that an entry names, and its symbols after a colon, each with whether a field declares it.

    They need not exist. A field may give a symbol with its file, as `pay.py#charge` or `pay.py::charge`.
    If the entry names too many, that is added to `notes`.
    """
    named = [
        (re.sub(r"(?<=\w)(?:#|::)[\w.:]{1,300}+$", "", text), True)
        for name in PATH_FIELDS
        for text in entry.texts(name)
    ]
    named += [(text, False) for text in entry.texts("evidence") if " " not in text]
    in_texts = [mentioned_paths(text) for text in (entry.title, entry.text("summary"), entry.body)]
    named += [(path, False) for found in in_texts for path in found]
    paths: dict[str, bool] = {}
    for text, declared in named:
        # `../` starts from the entry, or from a folder that we cannot know.
        path = re.sub(r"^(\.\./)+", "", posixpath.normpath(text.replace("\\", "/")))
        if not re.search(r"^/|^\.\.?$|[:\0]", path) and len(path) < 500:
            paths.setdefault(path, declared)
    declared_symbols = mentioned_symbols(" ".join(f"`{text}`" for text in entry.texts("symbols")))
    in_prose = mentioned_symbols(f"{entry.title} {entry.text('summary')} {entry.body}")
    if notes is not None and max(map(len, [*in_texts, declared_symbols, in_prose])) >= MAX_MENTIONS:
        notes.append(f"Only the first {MAX_MENTIONS} paths and symbols that it names link it to code.")
    return paths | {f":{name}": name in declared_symbols for name in (*declared_symbols, *in_prose)}
