"""Rich text as markdown."""

import json
import re
from contextlib import suppress
from typing import Any

from kernel import ValidationFailed
from kernel_loader.mirror import adf, notion

_BLOCK = r"(?:p|div|h[1-6]|ul|ol|table|pre|blockquote|section|article|html|body|ac:[\w-]+)"
_STARTS_AS_HTML = re.compile(rf"<(?:!doctype|{_BLOCK})[\s>]", re.IGNORECASE)
_ENDS_AS_HTML = re.compile(rf"(?:</{_BLOCK}>|<[^<>]+/>)\Z", re.IGNORECASE)
MARKUP = re.compile(rf'</{_BLOCK}>|"type":\s*"doc"'.encode(), re.IGNORECASE)
"""Rich text that was not converted to markdown."""
_MOST_TAGS = 50_000
# Those that Go's HTML escaping writes. Any other & is the author's own, as in an address.
_ENTITIES = {"&amp;": "&", "&lt;": "<", "&gt;": ">", "&#34;": '"', "&#39;": "'", "&#13;": "\r"}


def to_markdown(value: Any, form: str) -> Any:
    """`value` as text if it is rich text in the format `form`, or else unchanged."""
    if form == "auto" and isinstance(value, str) and value.lstrip().startswith("{") and '"doc"' in value:
        with suppress(ValueError, RecursionError):  # Confluence gives its documents as JSON text
            value = parsed if adf.is_document(parsed := json.loads(value)) else value
    if form == "notion" and notion.is_rich_text(value):
        value = notion.to_adf(value)
    try:
        if adf.is_document(value):
            return _from_html(adf.to_html(value["content"]))
        if isinstance(value, str) and (form == "html" or (form == "auto" and _is_all_html(value.strip()))):
            return _from_html(value)
    except RecursionError:
        raise ValidationFailed(
            "Its rich text is nested too deeply; item.format: text keeps HTML as it is."
        ) from None
    return to_plain(value, form)


def to_plain(value: Any, form: str) -> Any:
    """The same for a title or a field, where markup has no place."""
    if adf.is_document(value):
        return to_markdown(value, form)
    if form == "entities" and isinstance(value, str):
        return re.sub("|".join(_ENTITIES), lambda found: _ENTITIES[found[0]], value).replace("\r\n", "\n")
    return notion.plain(value) if form == "notion" else value


def _is_all_html(text: str) -> bool:
    """Markdown may begin and end with a tag too, but then has text of its own between them."""
    if not (_STARTS_AS_HTML.match(text) and _ENDS_AS_HTML.search(text[-300:])):
        return False
    from kernel_loader.mirror import html_text

    return text.count("<") > _MOST_TAGS or html_text.has_no_markdown(text)


def _from_html(html: str) -> str:
    if html.count("<") > _MOST_TAGS:
        return f"(This has over {_MOST_TAGS:,} tags, so it is kept as HTML.)\n\n{html}"
    from kernel_loader.mirror import html_text

    return html_text.to_markdown(html)
