"""What an entry points to: other entries, and files of the project.

`kernel.kit.markdown` finds the links in a body, so a new syntax begins there. This module says what each one means.
"""

import posixpath
import re
from collections.abc import Iterator, Mapping
from itertools import chain
from typing import Any, NamedTuple
from urllib.parse import unquote

from kernel.kit.markdown import SUFFIXES, Markdown, without_suffix
from kernel.kit.markdown import Link as MarkdownLink
from kernel.kit.mentions import mentioned_paths, mentioned_symbols
from kernel_pyrite.model.entry import Entry, items_of, name_key, text_of, texts_of

BODY_RELATIONS = ("wikilink", "transclusion", "markdown_link")
NO_WIKILINKS = ("id", "title", "type", "tags", "aliases", "status", "links", "references", "metadata")
"""Fields that name the entry itself, or whose links are read in another way."""
PATH_FIELDS = ("path", "paths", "file", "files")

_MAY_LINK = re.compile(r"\.[mM](?i:d|arkdown|kd)")
_LONGEST_TARGET = 300
_IN_KB = re.compile(r"([^\W\d][\w.-]*):(?![\s:/])(.+)")
_ATTACHMENT = re.compile(r"\.(png|jpe?g|gif|svg|webp|bmp|pdf|mp[34]|mov|wav|canvas|base|csv)$", re.IGNORECASE)


class ParsedLink(NamedTuple):
    """A link as it was written. `span` is the target's place in the body."""

    target: str
    kb: str
    relation: str
    note: str = ""
    span: tuple[int, int] = (0, 0)

    @property
    def name(self) -> str:
        """What to look the target up by. A path begins with `/`, so that it meets no title."""
        bare = without_suffix(self.target)
        return name_key(f"/{bare}" if self.relation == "markdown_link" else bare)

    @property
    def optional(self) -> bool:
        """Whether it is a link only if it leads to an entry. Paths also lead to other things."""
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
    unique: dict[tuple[str, str, str], ParsedLink] = {}
    texts = [
        item
        for name, value in entry.fields.items()
        if name not in NO_WIKILINKS
        for item in items_of(value)
        if isinstance(item, str) and "[[" in item
    ]
    for link in chain(declared, *(body_links(text, entry.path) for text in (entry.body, *texts))):
        unique.setdefault((link.kb, link.name, link.relation), link)
    return list(unique.values())


def link_items(value: Any) -> list[Any]:
    return list(texts_of(value)) if isinstance(value, str) else items_of(value)


def declared_link(item: Any) -> ParsedLink | None:
    """One item of `links`, in any of its three forms."""
    if not isinstance(item, Mapping):
        return pointer(text, "related") if (text := text_of(item).strip("[] ")) else None
    target = text_of(item.get("target", item.get("to"))).strip()
    relation = text_of(item.get("relation") or item.get("type")).strip() or "related_to"
    link = pointer(target, relation)._replace(note=text_of(item.get("note") or item.get("description")))
    if kb := text_of(item.get("kb")).strip():
        link = link._replace(kb=kb, target=target)
    return link if link.target else None


def pointer(text: str, relation: str) -> ParsedLink:
    """`id`, `kb:id` or `[[id]]`."""
    if text.startswith("[") and text.endswith("]"):
        text = text.strip("[]").partition("|")[0].strip()
    found = _IN_KB.fullmatch(text)
    return ParsedLink(found[2], found[1], relation) if found else ParsedLink(text, "", relation)


def body_links(body: str, path: str) -> Iterator[ParsedLink]:
    """The links to entries in the body of the file at `path`. Wikilinks come first."""
    if "[[" not in body and not _MAY_LINK.search(body):
        return
    for found in sorted(Markdown(body).links, key=lambda link: link.kind != "wikilink"):
        if link := _wikilink(found, path) if found.kind == "wikilink" else _path_link(found, path):
            yield link


def local_path(link: MarkdownLink) -> tuple[str, tuple[int, int]]:
    """The path that a link or an image leads to, or "" for an address, and where it is written."""
    written = re.split(r"[#?]", link.target)[0]
    path = "" if re.match(r"//|[\w+.-]+:", written) else unquote(re.sub(r"\\(?=[^\w\s]|_)", "", written))
    return path, (link.span.start, link.span.start + len(written))


def _wikilink(found: MarkdownLink, path: str) -> ParsedLink | None:
    text = re.split(r"[#^]", found.target)[0].rstrip()
    link, end = pointer(text, "transclusion" if found.embedded else "wikilink"), found.span.start + len(text)
    if not link.target or len(text) > _LONGEST_TARGET or _ATTACHMENT.search(text):
        return None
    link = link._replace(span=(end - len(link.target), end))
    is_relative = link.target.startswith(("./", "../"))
    return link._replace(target=f"/{_beside(path, link.target)}") if is_relative else link


def _path_link(found: MarkdownLink, path: str) -> ParsedLink | None:
    target, span = local_path(found)
    is_markdown = target.lower().endswith(SUFFIXES)
    return ParsedLink(_beside(path, target), "", "markdown_link", span=span) if is_markdown else None


def _beside(path: str, relative: str) -> str:
    return posixpath.normpath(posixpath.join(posixpath.dirname(path), relative)).lstrip("/")


def mentions_of(entry: Entry) -> dict[str, bool]:
    """The paths that an entry names, and its symbols after a colon, each with whether a field declares it.

    They need not exist. A field may give a symbol with its file, as `pay.py#charge` or `pay.py::charge`.
    """
    named = [
        (re.sub(r"(?<=\w)(?:#|::)[\w.:]+$", "", text), True)
        for name in PATH_FIELDS
        for text in entry.texts(name)
    ]
    named += [(text, False) for text in entry.texts("evidence") if " " not in text]
    for text in (entry.title, entry.text("summary"), entry.body):
        named += [(path, False) for path in mentioned_paths(text)]
    paths: dict[str, bool] = {}
    for text, declared in named:
        # `../` starts from the entry, or from a folder that we cannot know.
        path = re.sub(r"^(\.\./)+", "", posixpath.normpath(text.replace("\\", "/")))
        if not re.search(r"^/|^\.\.?$|[:\0]", path) and len(path) < 500:
            paths.setdefault(path, declared)
    declared_symbols = mentioned_symbols(" ".join(f"`{text}`" for text in entry.texts("symbols")))
    in_prose = mentioned_symbols(f"{entry.title} {entry.text('summary')} {entry.body}")
    return paths | {f":{name}": name in declared_symbols for name in (*declared_symbols, *in_prose)}
