"""Markdown as safe HTML: links that lead somewhere, highlighted code, and headings with anchors."""

import html
import re
from collections import Counter
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import unquote

import nh3
import pygments
import pyromark
from markupsafe import Markup
from pygments.formatters import HtmlFormatter
from pygments.lexer import Lexer
from pygments.lexers import get_lexer_by_name
from pygments.util import ClassNotFound

from kernel.kit.markdown import SUFFIXES, Link, Markdown
from kernel.kit.text import printable

_OPTIONS = (
    pyromark.Options.ENABLE_TABLES
    | pyromark.Options.ENABLE_FOOTNOTES
    | pyromark.Options.ENABLE_STRIKETHROUGH
    | pyromark.Options.ENABLE_TASKLISTS
    | pyromark.Options.ENABLE_GFM
)
_ELSEWHERE = re.compile(r"//|[a-zA-Z][\w+.-]*:")
_OUR_CLASSES = re.compile(r"(?:hl-\w+|to-\w+|unwritten|footnote-[\w-]+|callout)")
_CALLOUT = re.compile(
    r'<blockquote(?: class="markdown-alert-(\w+)">\n<p>|>\n<p>\[!([\w-]+)\][+-]?(.*?)(?:\n|(?=</p>)))'
)
_LONGEST_HIGHLIGHTED = 20_000
_USUAL_DEPTH, _MOST_EXTRA_DEPTH = 20, 100_000
# Any tag, and its name only if it needs an end tag.
_TAG = re.compile(r"<(/?)(?:(?:br|hr|img|input|col|wbr|p|li|t[dhr]|d[dt])[\s/>]|([a-z][^\s/<>]*+))")
_TOO_DEEP = Markup(
    '<div class="notice"><p>This is nested too deeply, so it is shown as plain text.</p></div>'
)
_NO_TARGET = "unwritten:"


class Target(NamedTuple):
    """Where a link leads. One that is not written yet may have the address of a page that creates it."""

    address: str = ""
    title: str = ""
    is_image: bool = False
    is_written: bool = True


class Heading(NamedTuple):
    level: int
    text: str
    anchor: str


class Rendered(NamedTuple):
    html: Markup
    outline: list[Heading]


Resolve = Callable[[Sequence[str]], Sequence[Target | None]]
"""From links, written as markdown, to their targets."""


def _anchor_of(heading: str) -> str:
    """The prefix keeps a user's heading from taking the id of a part of the page."""
    return "h-" + re.sub(r"[^\w-]+", "", unquote(heading).strip().casefold().replace(" ", "-"))


def render(text: str, resolve: Resolve | None = None) -> Rendered:
    outline: list[Heading] = []
    uses: Counter[str] = Counter()

    def heading(found: re.Match[str]) -> str:
        words = html.unescape(re.sub(r"<[^<>]*>", "", found[2]))
        uses[anchor := _anchor_of(words)] += 1
        anchor += f"-{uses[anchor] - 1}" if uses[anchor] > 1 else ""
        outline.append(Heading(int(found[1]), words, anchor))
        level = max(int(found[1]), 2)  # the page's title is its only h1
        return f'<h{level} id="{anchor.removeprefix("h-")}">{found[2]}</h{level}>'

    made = pyromark.html(_with_targets(printable(text), resolve), options=_OPTIONS)
    if _is_too_deep(made):
        return Rendered(_TOO_DEEP + Markup('<pre tabindex="0">{}</pre>').format(printable(text)), [])
    made = re.sub(r"(?m)^<h([1-6])>(.*?)</h\1>$", heading, made)
    made = re.sub(r'<pre><code(?: class="language-([^"]*)")?>([^<]*)</code></pre>', _code_block, made)
    made = re.sub(r'(<t[hd]) style="text-align: (\w+)"', r'\1 class="to-\2"', made)
    made = re.sub(r"<img\s[^<>]*>", _image, made)
    made = made.replace(f'<a href="{_NO_TARGET}"', '<a class="unwritten"')
    made = made.replace(f'<a href="{_NO_TARGET}', '<a class="unwritten" href="')
    made = _CALLOUT.sub(_callout, made)
    return Rendered(Markup(_cleaner().clean(made)), outline)


def render_each(texts: Sequence[str], resolve: Resolve | None) -> list[Markup]:
    """Many short texts, whose links are resolved together."""
    links = [link for text in texts for link in _local_links(Markdown(printable(text)))]
    targets = _targets_of(links, resolve)
    return [render(text, lambda written: [*map(targets.get, written)]).html for text in texts]


def _is_too_deep(made: str) -> bool:
    """The cleaner takes time and memory for each tag by its depth, since it opens unclosed ones again."""
    unclosed: Counter[str] = Counter()
    depth = extra = 0
    for tag in _TAG.finditer(made.lower()):
        step = -bool(unclosed[tag[2]]) if tag[1] else bool(tag[2])
        unclosed[tag[2]] += step
        depth += step
        extra += max(depth - _USUAL_DEPTH, 0)
    return extra > _MOST_EXTRA_DEPTH


def _with_targets(text: str, resolve: Resolve | None) -> str:
    """The text with each local link rewritten, and without its comments."""
    markdown = Markdown(text)
    links = _local_links(markdown)
    targets = _targets_of(links, resolve)
    edits = [_rewritten(text, link, targets.get(_written(link))) for link in links]
    parts, done = [], 0
    for start, end, new in sorted([*edits, *((*span, "") for span in markdown.comments)]):
        if start >= done:
            parts += [text[done:start], new]
            done = end
    return "".join([*parts, text[done:]])


def _local_links(markdown: Markdown) -> list[Link]:
    return [each for each in markdown.links if each.kind == "wikilink" or _is_local(each.target)]


def _targets_of(links: Sequence[Link], resolve: Resolve | None) -> dict[str, Target | None]:
    distinct = list(dict.fromkeys(map(_written, links)))
    return dict(zip(distinct, resolve(distinct), strict=True)) if resolve and distinct else {}


def _written(link: Link) -> str:
    return f"[[{link.target}]]" if link.kind == "wikilink" else f"[](<{link.target}>)"


def _is_local(target: str) -> bool:
    return not (target.startswith("#") or _ELSEWHERE.match(target))


def _rewritten(text: str, link: Link, target: Target | None) -> tuple[int, int, str]:
    name, _, section = link.target.partition("#")
    fragment = f"#{_anchor_of(section.rpartition('#')[2])}" if section else ""
    if link.kind != "wikilink":
        if target and target.is_written:
            return *link.span, target.address + fragment
        is_note = target and unquote(name).lower().endswith(SUFFIXES)
        return *link.span, _NO_TARGET + (target.address if target and is_note else "")
    start, end = text.rindex("[[", 0, link.span.start) - link.embedded, text.index("]]", link.span.end)
    label = text[link.span.end : end].partition("|")[2].strip()
    target = target or Target(is_written=not name)
    if link.embedded and target.is_image:
        size = f' width="{label.partition("x")[0]}"' if re.fullmatch(r"[0-9]+(x[0-9]+)?", label) else ""
        alt = _as_text(target.title if size or not label else label)
        return start, end + 2, f'<img src="{html.escape(target.address)}" alt="{alt}"{size}>\u200b'
    label = _as_text(label or " › ".join(filter(None, [target.title or name, section])))
    if target.is_written:
        return start, end + 2, f'<a href="{html.escape(target.address + fragment)}">{label}</a>'
    offer = f' href="{html.escape(target.address)}"' if target.address else ""
    return start, end + 2, f'<a class="unwritten" title="Not written yet"{offer}>{label}</a>'


def _as_text(text: str) -> str:
    """Nothing in a title is markdown, HTML or the bar of a table."""
    return re.sub(r"[^\w ]|_", lambda found: f"&#{ord(found[0])};", text)


def _image(found: re.Match[str]) -> str:
    """Only this server's images load. One from another site would tell that site who reads the page."""
    source, alt = (re.search(rf"""\s{name}=["']([^"]*?)["'][\s/>]""", found[0]) for name in ("src", "alt"))
    if source and source[1].startswith(("/ui/file?", "data:image/")):
        return found[0] if alt else found[0].replace("<img", '<img alt=""', 1)
    label = f"Image: {alt[1]}" if alt and alt[1] else "Image"
    return f'<a href="{source[1] if source else _NO_TARGET}">{label}</a>'


def _callout(found: re.Match[str]) -> str:
    kind, title = found[1] or found[2], (found[3] or "").strip()
    return f'<blockquote class="callout"><p><strong>{title or kind.capitalize()}</strong></p><p>'


def _code_block(found: re.Match[str]) -> str:
    return f"<pre><code>{_highlight(html.unescape(found[2]), found[1] or '')}</code></pre>"


def _highlight(code: str, language: str) -> Markup:
    lexer = _lexer(re.split(r"[,{\s]", language.lower())[0]) if len(code) <= _LONGEST_HIGHLIGHTED else None
    if lexer is None:
        return Markup.escape(code)
    return Markup(pygments.highlight(code, lexer, HtmlFormatter(nowrap=True, classprefix="hl-")))


@lru_cache(maxsize=200)
def _lexer(name: str) -> Lexer | None:
    try:
        return get_lexer_by_name(name, stripnl=False)
    except ClassNotFound:
        return None


def _attribute(tag: str, name: str, value: str) -> str | None:
    if name == "class":
        return " ".join(filter(_OUR_CLASSES.fullmatch, value.split())) or None
    if name == "id":
        return _anchor_of(value)
    if name == "href" and value.startswith("#"):
        return value if value.startswith("#h-") else f"#{_anchor_of(value[1:])}"
    if name in ("href", "src") and value.lstrip().lower().startswith("data:"):
        return value if tag == "img" else None
    return value


@lru_cache(maxsize=1)
def _cleaner() -> nh3.Cleaner:
    scrolls = {"tabindex": "0"}
    return nh3.Cleaner(
        tags=(nh3.ALLOWED_TAGS | {"input"}) - {"area", "map", "nav", "header", "footer", "aside"},
        attributes={**nh3.ALLOWED_ATTRIBUTES, "*": {"class", "id", "title"}, "input": {"checked"}},
        attribute_filter=_attribute,
        set_tag_attribute_values={
            "input": {"type": "checkbox", "disabled": "", "aria-label": "Done"},
            "pre": scrolls,
            "table": scrolls,
        },
        url_schemes={"http", "https", "mailto", "data"},
    )
