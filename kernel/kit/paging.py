"""One paging shape for every list."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any

from pydantic import Field

from kernel.pipeline.calls import current_call

__all__ = ["MAX_PAGE", "Limit", "Offset", "capped", "page", "page_of", "without_unset"]

MAX_PAGE = 200
Limit = Annotated[int, Field(ge=1)]
Offset = Annotated[int, Field(ge=0)]


def capped(limit: int, most: int = MAX_PAGE) -> int:
    """The size of page to give. A caller that asked for more is warned."""
    if limit > most:
        current_call().warn(f"A page holds at most {most}. Use offset for the rest.")
    return min(limit, most)


def page(key: str, items: Sequence[Any], limit: int, offset: int = 0) -> dict[str, Any]:
    """One page of all the `items`, under `key`."""
    return page_of(key, items[offset : offset + limit], len(items), limit, offset)


def page_of(key: str, items: Sequence[Any], total: int, limit: int, offset: int = 0) -> dict[str, Any]:
    """A page that was already cut, by a query for example, out of `total`."""
    counts = {"count": len(items), "total": total, "limit": limit, "offset": offset}
    return counts | {"has_more": offset + len(items) < total, key: list(items)}


def without_unset(values: Mapping[str, Any]) -> dict[str, Any]:
    """`values` less None and empty strings, lists and objects. `0` and `False` stay."""
    return {key: value for key, value in values.items() if value not in (None, "", [], {}, ())}
