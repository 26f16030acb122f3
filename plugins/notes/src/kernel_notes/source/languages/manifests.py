"""The JSON and TOML files that configure a toolchain. One that cannot be read is named, and counts as empty."""

import tomllib
from typing import Any

from kernel import Unreadable
from kernel.kit import jsonc
from kernel_notes.source.tree import Tree


def load(tree: Tree, path: str) -> dict[str, Any]:
    text = tree.text(path)
    if text is None:
        return {}
    try:
        data = tomllib.loads(text) if path.endswith(".toml") else jsonc.load(text)
    except (ValueError, RecursionError, Unreadable) as error:
        tree.problems[path] = f"It cannot be parsed, so its settings are not used: {str(error).rstrip('.')}."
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
