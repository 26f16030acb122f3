"""What one reply of a tool holds: items, and what it says of the rest."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from kernel.kit.text import printable
from kernel_loader.client.failures import SourceFailed, tool_failure
from kernel_loader.sources import json_path
from kernel_loader.sources.config import AUTO, Detail, ToolCall
from kernel_loader.sources.keys import squashed

if TYPE_CHECKING:
    from mcp_types import CallToolResult

Clean = Callable[[str], str]
"""Takes the secrets out of what an error quotes."""

_CURSOR_LIKE = re.compile(r"next.*|.*cursor|hasmore|hasnext.*|.*pagetoken|continuation.*")
_TOTAL = re.compile(r"total(?:count|size|results|items|records|hits|elements|entries)?")
_MORE = re.compile(r"more|hasmore(?:pages|results|items)?|hasnext(?:page)?")
_LAST = re.compile(r"islast(?:page)?")
_PAGE_COUNT = re.compile(r"totalpages|pagecount|numpages|lastpage")
_FAULT = re.compile(r"errors?|timedout|(?:is)?(?:incomplete|partial)(?:results)?")
_CUT = re.compile(r"(?:is)?truncated")
"""Beside a cursor, or on a page of a counter, this may only mean that more follows."""
_ABOUT_PAGES = ("pageinfo", "paging", "pagination", "page", "meta", "metadata")


@dataclass(frozen=True)
class Page:
    items: list[Any]
    cursor: Any = None
    total: int | None = None
    more: bool | None = None
    truncated: str | None = None
    """The path at which the server says that it left something out."""
    hint: str | None = None
    """If there is no cursor: a key of the reply that suggests there are more pages."""
    declared_last: bool = False
    """Whether the reply says that it is the last, rather than saying nothing."""
    at_mark: bool = False
    """Whether the list was cut here because the rest is older than the mark."""


def read_payload(result: "CallToolResult", call: ToolCall, clean: Clean) -> Any:
    """The JSON of a reply. Raises `SourceFailed` if the reply is an error, whether or not it is flagged as one."""
    texts = [block.text for block in result.content if block.type == "text"]
    text = next(iter(texts), None)
    if result.is_error:
        raise tool_failure(call.tool, clean(text or "It gave no reason."))
    structured = result.structured_content
    if isinstance(call, Detail) and structured is None and texts[1:]:
        structured = _of_blocks(texts, call)
    payload = _payload(structured, text, call, clean)
    if call.response.error and (said := json_path.read(payload, call.response.error)):
        raise tool_failure(call.tool, clean(str(said)))
    return payload


def read_page(payload: Any, call: ToolCall, clean: Clean) -> Page:
    if isinstance(payload, list):
        return Page(payload)
    paths = call.response
    items = json_path.read(payload, paths.items)
    if not isinstance(items, list):
        raise wrong_shape(payload, call, clean)
    cursor = json_path.read(payload, paths.cursor) if call.paging == "cursor" else None
    if cursor is True:
        raise SourceFailed(
            f"The reply of {call.tool} has true at {paths.cursor!r}, which is no cursor.",
            suggestion="Set response.cursor to the path of the value that fetches the next page.",
        )
    total, more = _total(payload, call), _more(payload, call)
    has_no_cursor = cursor is False or cursor in (None, "", {}, [])
    is_end = has_no_cursor if call.paging == "cursor" else not items or more is False
    truncated = _left_out(payload, call, is_end)
    if has_no_cursor:
        hint = _sign_of_more(payload, 2) if more is not False else None
        declared_last = more is False or json_path.has(payload, paths.cursor)
        return Page(items, None, total, more, truncated, hint and clean(hint)[:100], declared_last)
    return Page(items, cursor, total, more, truncated)


def is_truncated(payload: Any, call: ToolCall) -> bool:
    path = call.response.truncated
    return bool(path and path != AUTO and json_path.read(payload, path))


def _left_out(payload: Any, call: ToolCall, is_end: bool) -> str | None:
    if call.response.truncated != AUTO:
        return call.response.truncated if is_truncated(payload, call) else None
    for path, name, value in paging_values(payload, call.response.items):
        is_sign = _FAULT.fullmatch(name) or (is_end and _CUT.fullmatch(name))
        if is_sign and value and value != "false" and path != call.response.items:
            return path
    return None


def wrong_shape(payload: Any, call: ToolCall, clean: Clean) -> SourceFailed:
    path = call.response.items
    keys = clean(", ".join(payload))[:300] if isinstance(payload, dict) else ""
    what = "nothing" if json_path.read(payload, path) is None else "no list"
    return SourceFailed(
        f"The reply of {call.tool} has {what} at {path!r}." + (keys and f" Its keys are {keys}."),
        suggestion="Set response.items to the path of the list.",
    )


def paging_values(payload: Any, items_path: str) -> Iterator[tuple[str, str, Any]]:
    """The path, squashed name and value of each key beside the list, or in `pageInfo` or the like."""
    route = json_path.steps(items_path)
    for depth in reversed(range(len(route))):
        holder = json_path.read(payload, json_path.joined(route[:depth])) if depth else payload
        for key, value in holder.items() if isinstance(holder, dict) else ():
            yield json_path.joined([*route[:depth], key]), squashed(key), value
            if isinstance(value, dict) and squashed(key) in _ABOUT_PAGES:
                for name, inner in value.items():
                    yield json_path.joined([*route[:depth], key, name]), squashed(name), inner


def usual_total(payload: Any, items_path: str) -> str | None:
    found = paging_values(payload, items_path)
    return next((path for path, name, value in found if _TOTAL.fullmatch(name) and _count(value)), None)


def usual_more(payload: Any, items_path: str) -> str | None:
    found = paging_values(payload, items_path)
    return next((path for path, name, value in found if _MORE.fullmatch(name) and type(value) is bool), None)


def _count(value: Any) -> int | None:
    """A negative total is a server's way to say that it does not know."""
    return int(float(value)) if re.fullmatch(r"[0-9]{1,15}(?:\.0)?", str(value)) else None


def _total(payload: Any, call: ToolCall) -> int | None:
    path = call.response.total
    if path == AUTO:
        path = usual_total(payload, call.response.items)
    return _count(json_path.read(payload, path)) if path else None


def _more(payload: Any, call: ToolCall) -> bool | None:
    path, items = call.response.has_more, call.response.items
    if path == AUTO and not (path := usual_more(payload, items)):
        lasts = (value for _, name, value in paging_values(payload, items) if _LAST.fullmatch(name))
        return next((not value for value in lasts if type(value) is bool), None)
    value = json_path.read(payload, path) if path else None
    return None if value is None else bool(value) and value != "false"


def _payload(structured: Any, text: str | None, call: ToolCall, clean: Clean) -> Any:
    wrapped = isinstance(structured, dict) and list(structured) == ["result"]
    if wrapped and json_path.read(structured, call.response.items) is None:
        # Python's frameworks put whatever a tool returns under this key, JSON text included.
        inner = structured["result"]
        structured, text = (None, inner) if isinstance(inner, str) else (inner, text)
    if structured is not None:
        return structured
    if (parsed := _parsed(text or "")) is not None:
        return parsed
    if isinstance(call, Detail) and call.takes_whole_reply:
        return text
    raise SourceFailed(
        f"The reply of {call.tool} is not JSON: {clean(text or '')[:200]!r}.",
        suggestion="Name a tool that answers with structured content or with JSON text.",
    )


def _parsed(text: str) -> Any:
    """`text` parsed as a JSON object or list, or None."""
    try:
        value = json.loads(printable(text).encode())  # given bytes, it accepts a byte-order mark
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict | list) else None


def _of_blocks(texts: list[str], call: Detail) -> Any:
    """Some servers give each entry of a list, or each part of a text, a block of its own."""
    parsed = list(map(_parsed, texts))
    if not call.takes_whole_reply or (parsed[0] is not None and None in parsed):  # JSON, and a remark on it
        return None
    return "\n\n".join(texts) if None in parsed else parsed


def _sign_of_more(value: Any, depth: int) -> str | None:
    for key, member in value.items() if isinstance(value, dict) else ():
        if member and not isinstance(member, dict | list) and _CURSOR_LIKE.fullmatch(squashed(key)):
            return str(key)
        if _PAGE_COUNT.fullmatch(squashed(key)) and (_count(member) or 0) > 1:
            return str(key)
        if depth and (inner := _sign_of_more(member, depth - 1)):
            return f"{key}.{inner}"
    return None
