"""Values as YAML text that reads back the same, here and in parsers of YAML 1.1 and 1.2."""

import json
import re
from typing import Any

import yaml

from kernel.errors import ValidationFailed
from kernel.kit._frontmatter.parser import plain_value

_UNPRINTABLE = "\x00-\x1f\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff"
_NEEDS_QUOTES = re.compile(rf"""^[\s\-?:,\[\]{{}}#&*!|>'"%@`=]|[\s:]$|: | #|[{_UNPRINTABLE}]|^\.\.\.|---$""")
_NUMBER_IN_YAML_12 = re.compile(r"[-+]?(\.?[0-9][0-9_.]*([eE][-+]?[0-9]+)?|0o[0-7]+)")


def scalar(value: Any, *, flow: bool = False, style: str | None = None, bare_dates: bool = False) -> str:
    """One line. `style` is the quote that the old value had, and `bare_dates` that it was an unquoted date."""
    if value is None or isinstance(value, bool):
        return json.dumps(value)
    if isinstance(value, int | float):
        return repr(value)
    if not isinstance(value, str):
        raise ValidationFailed(
            f"A {type(value).__name__} cannot be stored in YAML. Give text, a number or a list."
        )
    if style == "'" and not re.search(f"[{_UNPRINTABLE}]", value):
        return "'" + value.replace("'", "''") + "'"
    if style != '"' and _can_be_plain(value, flow, bare_dates):
        return value
    return re.sub(f"[{_UNPRINTABLE}]", lambda m: f"\\u{ord(m[0]):04x}", json.dumps(value, ensure_ascii=False))


def is_date(text: str) -> bool:
    return _tag(text).endswith(":timestamp")


def _tag(text: str) -> str:
    return str(yaml.resolver.Resolver().resolve(yaml.ScalarNode, text, (True, False)))  # type: ignore[no-untyped-call]


def _can_be_plain(text: str, flow: bool, bare_dates: bool) -> bool:
    if _NEEDS_QUOTES.search(text) or (flow and re.search(r"[,\[\]{}:?]", text)):
        return False
    if plain_value(text) != text or _NUMBER_IN_YAML_12.fullmatch(text):
        return False
    return _tag(text).endswith(":str") or (bare_dates and is_date(text))


def inline(value: Any) -> str:
    """Any value on one line."""
    if isinstance(value, dict):
        return (
            "{" + ", ".join(f"{scalar(key, flow=True)}: {inline(item)}" for key, item in value.items()) + "}"
        )
    if isinstance(value, list):
        return "[" + ", ".join(map(inline, value)) + "]"
    return scalar(value, flow=True)


def block(value: Any) -> list[str]:
    """Any value as lines, the first at column 0. An empty collection or a scalar is one line."""
    if isinstance(value, dict) and value:
        return [line for key, item in value.items() for line in pair(key, item)]
    if isinstance(value, list) and value:
        return [f"{'  ' if n else '- '}{line}" for item in value for n, line in enumerate(block(item))]
    return [inline(value) if isinstance(value, list | dict) else scalar(value)]


def pair(key: str, value: Any) -> list[str]:
    lines = block(value)
    if not (isinstance(value, dict | list) and value):
        return [f"{scalar(key)}: {lines[0]}"]
    return [f"{scalar(key)}:", *(f"  {line}" if isinstance(value, dict) else line for line in lines)]
