"""A finished reply: what a function returned, budgeted, capped and ready for any transport."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import pydantic_core

from kernel.errors import KernelError
from kernel.pipeline.budget import Budget, to_json
from kernel.pipeline.shortening import shortened

MAX_BINARY_BYTES = 8 * 1024 * 1024
ROOM_BESIDE_BODIES = 60_000
ROOM_FOR_AN_ITEM, ITEMS_WITH_ROOM = 3_000, 200


@dataclass(frozen=True)
class Media:
    """An image or a sound in a reply. The MIME type says which."""

    data: bytes
    mime_type: str


@dataclass(frozen=True)
class Embedded:
    """A resource's content, carried inside a reply."""

    uri: str
    content: str | bytes
    mime_type: str = "text/plain"


Part = str | Media | Embedded


@dataclass(frozen=True)
class Reply:
    parts: tuple[Part, ...]
    data: Any = None
    """The first part before it became text."""
    error: KernelError | None = None

    @property
    def text(self) -> str:
        return "\n\n".join(part for part in self.parts if isinstance(part, str))


def finish(result: Any, budget: Budget, warnings: Sequence[str] = (), most: int | None = None) -> Reply:
    """Turn a result into a reply. A tuple is several parts; text stays text; anything else becomes JSON.

    `most` replaces the usual cap on the reply's characters.
    """
    cap = most or budget.left + ROOM_BESIDE_BODIES
    values: list[Any] = []
    parts: list[Part] = []
    for value in result if isinstance(result, tuple) and result else (result,):
        part: Part
        if isinstance(value, str):
            value = part = budget.text(value)
        elif isinstance(value, Embedded) and isinstance(value.content, str):
            value = part = replace(value, content=budget.text(value.content))
        elif isinstance(value, Media | Embedded):
            part = _bounded(value)
        else:
            value = budget.data(value)
            if warnings and isinstance(value, dict) and isinstance(value.get("warnings", []), list):
                value["warnings"], warnings = [*value.get("warnings", []), *warnings], ()
            value, part = _capped(value, max(cap, 0 if most else _room_for_page(value), 1000))
            cap -= len(part)
        values.append(value)
        parts.append(part)
    if warnings:
        lines = "\n".join(f"Warning: {warning}" for warning in warnings)
        parts.append(replace(budget, left=most // 4 if most else budget.maximum).text(lines))
    return Reply(tuple(parts), values[0])


def refusal(error: KernelError, budget: Budget, most: int | None = None) -> Reply:
    return replace(finish(error.to_dict(), budget, most=most), error=error)


def _room_for_page(data: Any) -> int:
    """A caller adds its limit to the offset for the next page, so a page of ordinary items must not be cut."""
    # Any dict with `count` and `has_more` is a page. Third parties' tools rely on that, so a type cannot replace it.
    count = data.get("count") if isinstance(data, dict) and "has_more" in data else None
    return min(count, ITEMS_WITH_ROOM) * ROOM_FOR_AN_ITEM if isinstance(count, int) else 0


def _bounded(part: Media | Embedded) -> Part:
    size = len(part.data if isinstance(part, Media) else part.content)
    if size > MAX_BINARY_BYTES:
        raise KernelError(
            f"The reply holds {size:,} bytes of {part.mime_type}; the limit is {MAX_BINARY_BYTES:,}."
        )
    return part


def _capped(data: Any, cap: int) -> tuple[Any, str]:
    """The data and its JSON, within `cap` characters."""
    text = _encoded(data)
    if len(text) > cap:
        data = shortened(data, cap)
        text = _encoded(data)
    return data, text


def _encoded(data: Any) -> str:
    try:
        return pydantic_core.to_json(data).decode()  # four times as fast as the standard library
    except pydantic_core.PydanticSerializationError:  # it refuses a lone surrogate
        return to_json(data)
