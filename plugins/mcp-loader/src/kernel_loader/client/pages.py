"""What one reply of the tool holds: items, and the cursor of the next page."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from kernel import KernelError
from kernel.kit.text import printable
from kernel_loader.sources import json_path
from kernel_loader.sources.config import Config, squashed

if TYPE_CHECKING:
    from mcp_types import CallToolResult

_CURSOR_LIKE = re.compile(r"next.*|.*cursor|hasmore|hasnext.*|.*pagetoken|continuation.*")


class SourceFailed(KernelError):
    """The other server could not be reached, refused, or answered in another shape."""

    code = "SOURCE_FAILED"


@dataclass(frozen=True)
class Page:
    items: list[Any]
    cursor: Any
    """None on the last page."""
    hint: str | None = None
    """On a last page, a key of the reply that looks as if there were more."""
    declared_last: bool = False
    """Whether the cursor's key is there and empty, rather than missing."""


def read_page(result: "CallToolResult", config: Config, clean: Callable[[str], str]) -> Page:
    """`clean` takes the secrets out of what an error quotes."""
    text = next((block.text for block in result.content if block.type == "text"), None)
    if result.is_error:
        raise SourceFailed(
            f"The tool {config.tool} failed: {clean(text or 'It gave no reason.')[:1000].strip().rstrip('.')}.",
            suggestion="Check the source's tool and arguments.",
        )
    payload, paths = _payload(result.structured_content, text, config, clean), config.response
    if isinstance(payload, list):
        return Page(payload, None)
    items = json_path.read(payload, paths.items)
    if not isinstance(items, list):
        keys = clean(", ".join(payload))[:300] if isinstance(payload, dict) else ""
        raise SourceFailed(
            f"The reply of {config.tool} has {'nothing' if items is None else 'no list'} at {paths.items!r}."
            + (keys and f" Its keys are {keys}."),
            suggestion="Set response.items to the path of the list.",
        )
    cursor = json_path.read(payload, paths.cursor)
    if cursor is True:
        raise SourceFailed(
            f"The reply of {config.tool} has true at {paths.cursor!r}, which is no cursor.",
            suggestion="Set response.cursor to the path of the value that fetches the next page.",
        )
    if cursor is False or cursor in (None, "", {}, []):
        hint = _sign_of_more(payload, 2)
        return Page(items, None, hint and clean(hint)[:100], json_path.has(payload, paths.cursor))
    return Page(items, cursor)


def _payload(structured: Any, text: str | None, config: Config, clean: Callable[[str], str]) -> Any:
    wrapped = isinstance(structured, dict) and list(structured) == ["result"]
    if wrapped and json_path.read(structured, config.response.items) is None:
        # Python's frameworks put whatever a tool returns under this key, JSON text included.
        inner = structured["result"]
        structured, text = (None, inner) if isinstance(inner, str) else (inner, text)
    if structured is not None:
        return structured
    try:
        return json.loads(printable(text or "").encode())  # given bytes, it accepts a byte-order mark
    except (ValueError, RecursionError):
        raise SourceFailed(
            f"The reply of {config.tool} is not JSON: {clean(text or '')[:200]!r}.",
            suggestion="Name a tool that answers with structured content or with JSON text.",
        ) from None


def _sign_of_more(value: Any, depth: int) -> str | None:
    for key, member in value.items() if isinstance(value, dict) else ():
        if member and not isinstance(member, dict | list) and _CURSOR_LIKE.fullmatch(squashed(key)):
            return str(key)
        if depth and (inner := _sign_of_more(member, depth - 1)):
            return f"{key}.{inner}"
    return None
