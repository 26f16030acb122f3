"""Body budgets: long text is cut visibly, and text that was cut is never written back."""

import dataclasses
import json
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from kernel.errors import ValidationFailed

BODY_MARKS = ("body_truncated", "body_length", "body_offset", "body_chunk_size")
_ENCODER = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=str)
_PLAIN = frozenset({str, int, bool, type(None)})


@dataclass(frozen=True)
class Body:
    """Long text in a reply, to be put under the key `body`, with the part of it that the caller wants.

    With `paged`, the reply states the position and `has_more` even when nothing is cut.
    """

    text: str
    offset: int = 0
    limit: int | None = None
    paged: bool = False


@dataclass
class Budget:
    """What is left for one reply, in characters."""

    default: int
    maximum: int
    left: int

    def cut(self, body: Body, key: str = "body") -> dict[str, Any]:
        offset = max(body.offset, 0)
        limit = self.default if body.limit is None else min(max(body.limit, 0), self.maximum)
        chunk = body.text[offset : offset + min(limit, self.left)]
        self.left -= len(chunk)
        reply: dict[str, Any] = {key: chunk}
        if partial := offset > 0 or len(chunk) < len(body.text):
            reply[f"{key}_truncated"] = True
        if partial or body.paged:
            reply |= {
                f"{key}_length": len(body.text),
                f"{key}_offset": offset,
                f"{key}_chunk_size": len(chunk),
            }
        if body.paged:
            reply["has_more"] = offset + len(chunk) < len(body.text)
        return reply

    def text(self, text: str) -> str:
        text = _encodable(text)
        kept = text[: self.left]
        self.left -= len(kept)
        return text if len(kept) == len(text) else f"{kept}\n{cut_notice(len(kept), len(text))}"

    def data(self, value: Any, *, is_result: bool = True) -> Any:
        """`value` as plain JSON data, with its bodies cut in order.

        A plain string counts as a body only on the result itself. Deeper down, it may be a user's field.
        """
        if value is None or isinstance(value, str | int):
            return value
        if isinstance(value, float):
            return value if math.isfinite(value) else str(value)
        if isinstance(value, list | tuple):
            return [item if type(item) in _PLAIN else self.data(item, is_result=is_result) for item in value]
        if isinstance(value, Body):
            return self.cut(value)
        if (members := _members(value)) is None:
            return to_jsonable_python(value)
        reply: dict[str, Any] = {}
        for key, item in members:
            if is_result and key == "body" and isinstance(item, str):
                item = Body(item)
            if type(item) in _PLAIN:  # most of any reply, so it skips the recursive call
                reply[str(key)] = item
            elif isinstance(item, Body):
                reply |= self.cut(item, key)
            else:
                reply[str(key)] = self.data(item, is_result=False)
        return reply


def _members(value: Any) -> Iterator[tuple[Any, Any]] | None:
    if isinstance(value, dict | Mapping):
        return iter(value.items())
    if isinstance(value, BaseModel):
        return _members(_with_bodies(value, value.model_dump(by_alias=True, exclude_none=True)))
    if dataclasses.is_dataclass(value):
        pairs = ((each.name, getattr(value, each.name)) for each in dataclasses.fields(value))
        return ((key, item) for key, item in pairs if item is not None)
    return None


def _with_bodies(value: Any, dumped: Any) -> Any:
    """pydantic dumps a `Body` as the dataclass that it is, whole and unmarked. Put each one back."""
    if isinstance(value, Body):
        return value
    if isinstance(value, list | tuple) and isinstance(dumped, list | tuple) and len(value) == len(dumped):
        return [*map(_with_bodies, value, dumped)]
    if isinstance(value, BaseModel):
        fields = type(value).model_fields
        value = {(name in fields and fields[name].serialization_alias) or name: item for name, item in value}
    if isinstance(value, dict) and isinstance(dumped, dict):
        return {key: _with_bodies(value.get(key), item) for key, item in dumped.items()}
    return dumped


def cut_notice(kept: int, length: int) -> str:
    return f"[Cut short: {kept:,} of {length:,} characters shown. Ask for less at a time.]"


def to_json(value: Any) -> str:
    return _encodable(_ENCODER.encode(value))


def _encodable(text: str) -> str:
    """A file name that is not UTF-8 reaches Python as lone surrogates, which no transport can send. Escape them."""
    return text if text.isascii() else text.encode("utf-8", "backslashreplace").decode()


def refuse_truncated(value: Any) -> None:
    """Refuse a body that a read cut short, at any depth: saving it would erase the unread part."""
    if isinstance(value, list):
        for item in value:
            refuse_truncated(item)
    elif isinstance(value, Mapping):
        marked = str(value.get("body_truncated")).strip().lower() in ("true", "yes", "1", "1.0")
        if marked and value.get("body") is not None:
            raise ValidationFailed(
                "This body is marked body_truncated. Saving it would erase the part that was not read.",
                suggestion="Leave body out, or read all of it and send it whole, without the mark.",
                field="body",
            )
        for item in value.values():
            refuse_truncated(item)
