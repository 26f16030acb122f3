"""The JSON and TOML files that steer a toolchain. One that cannot be read is named, and counts as empty."""

import json
import re
import tomllib
from typing import Any

from kernel_notes.source.tree import Tree

# Strings come first, so that the `/*` in "src/*" starts no comment.
_STRING = r'("(?:[^"\\\n]|\\.)*+"?)'
_COMMENT = re.compile(rf"{_STRING}|//[^\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
_LAST_COMMA = re.compile(rf"{_STRING}|,(?=\s*+[}}\]])")


def loads_jsonc(text: str) -> Any:
    """JSON with comments and trailing commas, as tsc reads it. An error keeps its line."""
    text = _COMMENT.sub(
        lambda found: found[1] or " " + "\n" * found[0].count("\n"), text.replace("\xa0", " ")
    )
    return json.loads(_LAST_COMMA.sub(r"\1", text).rstrip() or "{}", strict=False)


def load(tree: Tree, path: str) -> dict[str, Any]:
    text = tree.text(path)
    if text is None:
        return {}
    try:
        data = tomllib.loads(text) if path.endswith(".toml") else loads_jsonc(text)
    except (ValueError, RecursionError) as error:
        tree.problems[path] = f"It cannot be parsed, so its settings are not used: {error}."
        return {}
    if not isinstance(data, dict):
        tree.problems[path] = "It holds no object, so its settings are not used."
    return table(data)


def table(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def strings(value: Any) -> list[str]:
    """A string as a list of one, or the strings of a list."""
    return [each for each in (value if isinstance(value, list) else [value]) if isinstance(each, str)]


def tables(value: Any) -> list[dict[str, Any]]:
    return [each for each in (value if isinstance(value, list) else [value]) if isinstance(each, dict)]
