"""What an entry points to: other entries, and files of the project."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from itertools import chain
from typing import Any, NamedTuple
from urllib.parse import unquote

from kernel_pyrite.model.entry import Entry, items_of, name_key, text_of, texts_of

BODY_RELATIONS = ("wikilink", "transclusion", "markdown_link")
NO_WIKILINKS = ("id", "title", "type", "tags", "aliases", "status", "links", "references", "metadata")
"""Fields that name the entry itself, or whose links are read in another way."""
PATH_FIELDS = ("path", "paths", "file", "files")
MAX_MENTIONS = 200

_FENCE = re.compile(r"^[ \t>]*(`{3,}|~{3,})([^\n]*)$", re.MULTILINE)
_SPAN = re.compile(r"(?<!`)(`{1,3})(?!`)[^\n]{1,1000}?(?<!`)\1(?!`)")
_WIKILINK = re.compile(r"\[\[([^\[\]\n|#^]{1,300}+)[^\[\]\n]{0,1000}+\]\]")
_MARKDOWN = re.compile(r"\]\((?:<([^<>\n#]{1,500}\.md)[#>]|([^()<>\s#]{1,500}\.md)(?=[#)\s]))", re.IGNORECASE)
_IN_KB = re.compile(r"([^\W\d][\w.-]*):(?![\s:/])(.+)")
_ATTACHMENT = re.compile(r"\.(png|jpe?g|gif|svg|webp|bmp|pdf|mp[34]|mov|wav|canvas|base|csv)$", re.IGNORECASE)
_SOURCE_ENDING = re.compile(
    r"\.(?:pyi?|[cm]?[jt]sx?|go|rs|java|kt|rb|php|cs|swift|scala|[ch](?:pp)?|cc|sh|sql|proto|vue|svelte"
    r"|s?css|html|json|ya?ml|toml|ini|cfg|tf|md|rst|txt)(?![\w/-]|\.\w)"
)
_BACKWARDS = re.compile(r"[\w.@+/\\:-]*")
_QUOTED_PATH = re.compile(r"`([\w.@+-]{1,100}/[\w.@+/-]{0,200}|[\w-]{0,100}\.[\w.-]{1,50}|[A-Z]\w+file)[`:#]")


class ParsedLink(NamedTuple):
    """A link as it was written. `span` is where the target stands in the body."""

    target: str
    kb: str
    relation: str
    note: str = ""
    span: tuple[int, int] = (0, 0)

    @property
    def name(self) -> str:
        """What to look the target up by. A path begins with `/`, so that it meets no title."""
        bare = self.target[:-3] if self.target.lower().endswith(".md") else self.target
        return name_key(f"/{bare}" if self.relation == "markdown_link" else bare)

    @property
    def optional(self) -> bool:
        """Whether it is a link only if it leads to an entry. Paths also lead to other things."""
        return self.relation == "markdown_link" or (self.relation in BODY_RELATIONS and "/" in self.target)


def names_of(entry: Entry) -> dict[str, int]:
    """Each name that a link may use for the entry, with its rank: the lowest wins."""
    path = posixpath.splitext(entry.path)[0]
    parts = path.split("/")
    ranked = [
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
    if "[[" not in body and ".md" not in body:
        return
    prose = without_code(body)
    for found in _WIKILINK.finditer(prose):
        text = body[found.start(1) : found.end(1)].rstrip("\\ \t")  # in a table, the bar is escaped
        end, embedded = found.start(1) + len(text), prose[found.start() - 1 : found.start()] == "!"
        link = pointer(text.lstrip(), "transclusion" if embedded else "wikilink")
        if link.target and not _ATTACHMENT.search(text):
            link = link._replace(span=(end - len(link.target), end))
            if link.target.startswith(("./", "../")):
                link = link._replace(target=f"/{_beside(path, link.target)}")
            yield link
    for found in _MARKDOWN.finditer(prose) if ".md" in prose else ():
        written = unquote(found[found.lastindex or 1])
        if "://" not in written:
            yield ParsedLink(
                _beside(path, written), "", "markdown_link", span=found.span(found.lastindex or 1)
            )


def _beside(path: str, relative: str) -> str:
    return posixpath.normpath(posixpath.join(posixpath.dirname(path), relative)).lstrip("/")


def without_code(body: str, *, spans: bool = True) -> str:
    """`body` at the same length, with its code blanked out."""
    if "```" in body or "~~~" in body:
        parts, done, opening = [], 0, None
        for fence in _FENCE.finditer(body):
            if opening is None:
                opening = None if "`" in fence[2] else fence
            elif fence[1].startswith(opening[1]) and not fence[2].strip():
                parts += [body[done : opening.start()], "\0" * (fence.end() - opening.start())]
                done, opening = fence.end(), None
        body = "".join([*parts, body[done : opening.start() if opening else None]]).ljust(len(body), "\0")
    return _SPAN.sub(lambda span: "\0" * len(span[0]), body) if spans and "`" in body else body


def mentions_of(entry: Entry) -> dict[str, bool]:
    """The paths that an entry names, each with whether a field declares it. They need not exist."""
    named = [(text, True) for name in PATH_FIELDS for text in entry.texts(name)]
    named += [(text, False) for text in entry.texts("evidence") if " " not in text]
    for text in (entry.title, entry.text("summary"), entry.body):
        named += [(found[1], False) for found in _QUOTED_PATH.finditer(text)]
        for ending in _SOURCE_ENDING.finditer(text):
            before = _BACKWARDS.match(text[max(ending.start() - 200, 0) : ending.start()][::-1])
            if before and before[0]:
                named.append((before[0][::-1] + ending[0], False))
    paths: dict[str, bool] = {}
    for text, declared in named:
        path = posixpath.normpath(text.replace("\\", "/"))
        if path.startswith(
            "../"
        ):  # a link relative to the entry, or a path from a folder that we cannot know
            path = re.sub(r"^(\.\./)+", "", path)
        if not re.search(r"^/|^\.\.?$|[:\0]", path) and len(path) < 500 and len(paths) < MAX_MENTIONS:
            paths.setdefault(path, declared)
    return paths
