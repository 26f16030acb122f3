"""Atlassian's document format as HTML. A node of an unknown type keeps its text."""

from html import escape
from typing import Any

from kernel.kit.dates import format_time
from kernel_loader.mirror import timestamps

_TAGS = {
    "paragraph": "p", "blockquote": "blockquote", "panel": "blockquote", "bulletList": "ul", "taskList": "ul",
    "decisionList": "ul", "listItem": "li", "decisionItem": "li", "table": "table", "tableRow": "tr",
    "tableHeader": "th", "tableCell": "td", "hardBreak": "br", "rule": "hr",
}  # fmt: skip
_MARKS = {"code": "code", "em": "em", "strong": "strong", "strike": "del"}
_INLINE = (
    "mention",
    "emoji",
    "status",
    "date",
    "inlineCard",
    "mediaInline",
    "inlineExtension",
    "placeholder",
)


def is_document(value: Any) -> bool:
    return isinstance(value, dict) and value.get("type") == "doc" and isinstance(value.get("content"), list)


def to_html(node: Any) -> str:
    if isinstance(node, list):
        return "".join(map(to_html, node))
    if not isinstance(node, dict):
        return escape(node) if isinstance(node, str) else ""
    kind, attrs = str(node.get("type")), _attrs(node)
    if kind == "text":
        return _marked(escape(str(node.get("text", ""))).replace("\n", "<br>"), node.get("marks"))
    inner = to_html(node.get("content"))
    if kind in _TAGS:
        tag = _TAGS[kind]
        span = "".join(
            f' {key}="{attrs[key]}"' for key in ("colspan", "rowspan") if attrs.get(key, "1") != "1"
        )
        return f"<{tag}>" if tag in ("br", "hr") else f"<{tag}{span}>{inner}</{tag}>"
    if kind in _INLINE:
        return _label(kind, attrs) or inner
    return _block(kind, attrs, inner or escape(str(node.get("text", ""))))


def _attrs(node: dict[str, Any]) -> dict[str, str]:
    given = node.get("attrs")
    if not isinstance(given, dict):
        return {}
    linked = given["data"] if isinstance(given.get("data"), dict) else {}  # a card may keep its address there
    return {key: escape(str(value)) for key, value in (linked | given).items() if value is not None}


def _block(kind: str, attrs: dict[str, str], inner: str) -> str:
    if kind == "heading":
        level = attrs["level"] if attrs.get("level") in tuple("123456") else "1"
        return f"<h{level}>{inner}</h{level}>"
    if kind == "codeBlock":
        code = inner.replace("<br>", "\n")
        return f'<pre class="language-{attrs.get("language", "")}">{code}</pre>'
    if kind == "orderedList":
        return f'<ol start="{attrs.get("order", 1)}">{inner}</ol>'
    if kind in ("taskItem", "blockTaskItem"):
        return f"<li>[{'x' if attrs.get('state') == 'DONE' else ' '}] {inner}</li>"
    title = f"<p><strong>{attrs['title']}</strong></p>" if attrs.get("title") else ""
    return f"<div>{title}{inner or _label(kind, attrs)}</div>"


def _label(kind: str, attrs: dict[str, str]) -> str:
    """The text to show for a node that has no content."""
    if kind == "date" and (moment := timestamps.seconds(attrs.get("timestamp"))) is not None:
        return format_time(moment)[:10]
    if url := attrs.get("url"):
        return f'<a href="{url}">{attrs.get("alt") or url}</a>'
    if text := attrs.get("text") or attrs.get("shortName"):
        return text
    name = attrs.get("alt") or attrs.get("extensionKey") or attrs.get("id")
    return f"[{'attachment' if kind.startswith('media') else escape(kind)}: {name}]" if name else ""


def _marked(html: str, marks: Any) -> str:
    given = marks if isinstance(marks, list) else []
    found = {str(mark.get("type")): mark for mark in given if isinstance(mark, dict)}
    for name, tag in _MARKS.items():
        html = f"<{tag}>{html}</{tag}>" if name in found else html
    if "subsup" in found:
        tag = "sub" if _attrs(found["subsup"]).get("type") == "sub" else "sup"
        html = f"<{tag}>{html}</{tag}>"
    return f'<a href="{_attrs(found["link"]).get("href", "")}">{html}</a>' if "link" in found else html
