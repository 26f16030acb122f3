"""Notion's rich text and typed properties as plain values."""

from typing import Any

_MARKS = {"bold": "strong", "italic": "em", "strikethrough": "strike", "code": "code"}


def is_rich_text(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(each, dict) and "plain_text" in each for each in value)


def to_adf(spans: list[dict[str, Any]]) -> dict[str, Any]:
    """The same text in Atlassian's format, which has the same marks."""
    nodes = []
    for span in spans:
        styles = span["annotations"] if isinstance(span.get("annotations"), dict) else {}
        marks: list[Any] = [{"type": mark} for style, mark in _MARKS.items() if styles.get(style)]
        marks += [{"type": "link", "attrs": {"href": span["href"]}}] if span.get("href") else []
        nodes.append({"type": "text", "text": span["plain_text"], "marks": marks})
    return {"type": "doc", "content": nodes}


def plain(value: Any) -> Any:
    """`{"type": "select", "select": {"name": "Done"}}` is "Done", and so on for each type."""
    if isinstance(value, list):
        if value and is_rich_text(value):
            return "".join(str(span["plain_text"]) for span in value)
        return [plain(member) for member in value]
    if not isinstance(value, dict):
        return value
    if "id" in value and "name" in value:  # an option or a person
        return value["name"]
    if str(value.get("type")) in value:
        inner = plain(value[value["type"]])
        return [*inner, "…and more"] if value.get("has_more") and isinstance(inner, list) else inner
    return {key: plain(member) for key, member in value.items() if member is not None}
