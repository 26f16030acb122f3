"""Frontmatter in TOML or JSON, as Hugo and Zola write it."""

import json
import math
import re
import tomllib
from contextlib import suppress
from datetime import date, time
from typing import Any, NamedTuple

from kernel.kit import jsonc
from kernel.kit._frontmatter.splice import same
from kernel.kit.text import printable

_LINE_END = re.compile(r"[ \t]*(?:\r\n?|\n|\Z)")
_TOML = re.compile(rf"(\s*\+\+\+{_LINE_END.pattern})(.*?)((?<=[\r\n])\+\+\+{_LINE_END.pattern})", re.DOTALL)
_JSON = re.compile(r'\{\s*"')


class Head(NamedTuple):
    """`fields` is None if the text between the fences cannot be read."""

    format: str
    fields: dict[str, Any] | None
    opening: str
    text: str
    closing: str


def find_head(text: str) -> Head | None:
    if found := _TOML.match(text):
        try:
            return Head("toml", _plain(tomllib.loads(re.sub(r"\r\n?", "\n", found[2]))), *found.groups())
        except (ValueError, RecursionError):
            return Head("toml", None, *found.groups())
    if _JSON.match(text):
        with suppress(ValueError, RecursionError):
            fields, end = json.JSONDecoder().raw_decode(text)
            if line_end := _LINE_END.match(text, end):
                return Head("json", _plain(fields), "", text[:end], line_end[0])
    return None


def edit_head(format_: str, text: str, fields: dict[str, Any], wanted: dict[str, Any], newline: str) -> str:
    """`text`, which holds `fields`, changed to hold `wanted`. The caller checks the result."""
    changed = {
        key: value for key, value in wanted.items() if key not in fields or not same(fields[key], value)
    }
    text = text.replace(newline, "\n")
    if format_ == "json":
        for key in fields.keys() - wanted.keys():
            text = jsonc.remove(text, [key])
        for key, value in changed.items():
            text = jsonc.assign(text, [key], value)
        return text.replace("\n", newline)
    import tomlkit

    document = tomlkit.parse(text)
    for key in fields.keys() - wanted.keys():
        del document[key]
    for key, value in changed.items():
        was_date = isinstance(document.get(key), date) and re.match(r"\d{4}-\d\d-\d\d$", str(value))
        document[key] = tomlkit.value(value) if was_date else value
    return tomlkit.dumps(document).replace("\n", newline)


def _plain(value: Any, depth: int = 0) -> Any:
    """Dates become text, as they are in YAML frontmatter."""
    if depth > jsonc.MAX_DEPTH:
        raise ValueError("it is nested too deeply")
    if isinstance(value, dict):
        return {printable(key): _plain(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list):
        return [_plain(item, depth + 1) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    if isinstance(value, date | time):
        return value.isoformat()
    return printable(value) if isinstance(value, str) else value
