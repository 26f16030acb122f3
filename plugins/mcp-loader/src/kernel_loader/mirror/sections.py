"""The sections that follow an item's body, such as its comments."""

import json
from collections.abc import Iterator
from typing import Any

from kernel_loader.mirror.rich_text import to_markdown, to_plain
from kernel_loader.sources import json_path
from kernel_loader.sources.config import Section

# What JavaScript trims, which is not quite what Python does.
SPACE = " \t\n\v\f\r\xa0\u1680\u2028\u2029\u202f\u205f\u3000\ufeff" + "".join(map(chr, range(0x2000, 0x200B)))


def render(heading: str, section: Section | str, value: Any, form: str) -> str:
    """`value` is what the section's path led to."""
    if isinstance(section, Section):
        blocks = [_entry(entry, section, form) for entry in json_path.flattened(value)]
    else:
        blocks = [_text(member, form) for member in (value if isinstance(value, list) else [value])]
    return "\n\n".join([f"## {heading}", *filter(None, blocks)]) if any(blocks) else ""


def shortfall(heading: str, section: Section, item: Any) -> str | None:
    """A message if fewer entries came than the item says it has, and the cap is not the reason."""
    if not section.count or at_cap(heading, section, item):
        return None
    counted = json_path.flattened(json_path.read(item, section.count))
    wanted, came = sum(each if type(each) is int else 1 for each in counted), _count(section, item)
    return f"{heading}: only {came:,} of {wanted:,} came" if came < wanted else None


def at_cap(heading: str, section: Section, item: Any) -> str | None:
    if section.cap and _count(section, item) == section.cap:
        return f"{heading}: the server gives at most {section.cap:,}, and there may be more"
    return None


def _count(section: Section, item: Any) -> int:
    return len(json_path.flattened(json_path.read(item, section.path)))


def _entry(entry: Any, section: Section, form: str) -> str:
    labels = [to_plain(json_path.read(entry, path), form) for path in section.heading]
    heading = " ".join(", ".join(str(label) for label in labels if label not in (None, "")).split())
    body = json_path.read(entry, section.body) if isinstance(entry, dict) else entry
    return "\n\n".join(filter(None, [heading and f"### {heading}", _text(body, form)]))


def _text(value: Any, form: str) -> str:
    return "\n".join(_lines(value, "", form)).rstrip(SPACE)


def _lines(value: Any, path: str, form: str) -> Iterator[str]:
    value = to_markdown(value, form)
    if isinstance(value, dict | list):
        for key, member in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _lines(member, f"{path}.{key}" if path else str(key), form)
    elif value is not None:
        text = value if isinstance(value, str) else json.dumps(value)
        yield f"- {path}: " + text.replace("\n", "\n  ") if path else text
