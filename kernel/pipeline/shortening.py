"""Shorten a reply's JSON until it fits, so that it stays valid and says what it lost.

Each step cuts the largest value: a text loses its end, and a list or an object its last items. Where one item is
most of a list or an object, that item is cut instead. `reply_truncated` names every cut.
"""

from typing import Any

from kernel.errors import KernelError
from kernel.pipeline.budget import cut_notice, to_json

_LARGE_ITEM = 60_000
"""An item of more characters is cut itself, however long its list is."""
_SMALLEST_CUT = 200
_ROOM_FOR_NOTICE = 200
_MOST_CUTS = 50
_Cuts = dict[str, dict[str, int]]
"""By the path of each value that was cut: how much is `kept`, `of` how much."""


def shortened(data: Any, cap: int) -> dict[str, Any]:
    """`data` within `cap` characters, or a refusal. It is changed in place, and a list is put under `items`."""
    reply: dict[str, Any] = data if isinstance(data, dict) else {"items": data}
    cuts: _Cuts = {}
    while (excess := len(to_json(reply)) + len(to_json(cuts)) + _ROOM_FOR_NOTICE - cap) > 0:
        if len(cuts) >= _MOST_CUTS or not _cut_largest(reply, "", excess, cuts):
            raise KernelError(f"The reply is over {cap:,} characters.", suggestion="Ask for less at a time.")
    notice = f"Cut to fit {cap:,} characters. Ask for less."
    return reply | {"reply_truncated": {"notice": notice, "cut": cuts}}


def _cut_largest(holder: Any, path: str, excess: int, cuts: _Cuts) -> bool:
    """Make one cut of about `excess` characters in a list or an object. False if there is nothing left to cut."""
    sizes = _sizes(holder)
    key = max(sizes, key=sizes.__getitem__)
    value, size, path = holder[key], sizes[key], f"{path}.{key}".lstrip(".")
    if not (value and isinstance(value, str | list | dict)) or size < _SMALLEST_CUT:
        return False
    earlier = cuts.get(path)
    length = earlier["of"] if earlier else len(value)
    if isinstance(value, str):
        text = value.removesuffix(cut_notice(earlier["kept"], length)) if earlier else value
        if not text:
            return False
        kept = max(len(text) - len(text) * (excess + _ROOM_FOR_NOTICE) // size - 1, 0)
        _keep_text(holder, key, kept, length)
    else:
        items = list(_sizes(value).values())
        if len(items) == 1 or max(items) > min(size / 2, _LARGE_ITEM):
            return _cut_largest(value, path, excess, cuts)
        kept = _items_that_fit(items, excess)
        _keep_items(holder, key, kept)
    cuts[path] = {"kept": kept, "of": length}
    return True


def _keep_text(holder: Any, key: Any, kept: int, length: int) -> None:
    """A body gets the marks that stop it from being saved. Any other text ends with a notice."""
    if key != "body":
        holder[key] = holder[key][:kept] + cut_notice(kept, length)
        return
    holder |= {"body": holder["body"][:kept], "body_truncated": True, "body_chunk_size": kept}
    holder.setdefault("body_length", length)
    holder.setdefault("body_offset", 0)


def _items_that_fit(sizes: list[int], excess: int) -> int:
    """How many are left when the last ones, of `excess` characters together, are dropped. The first always stays."""
    kept = len(sizes)
    while excess > 0 and kept > 1:
        kept -= 1
        excess -= sizes[kept]
    return kept


def _keep_items(holder: Any, key: Any, kept: int) -> None:
    """If they are the items of a page, its `count` and `has_more` are corrected too."""
    items = holder[key]
    holder[key] = items[:kept] if isinstance(items, list) else dict(list(items.items())[:kept])
    if isinstance(holder, dict) and "has_more" in holder and holder.get("count") == len(items):
        holder |= {"count": kept, "has_more": True}


def _sizes(holder: Any) -> dict[Any, int]:
    """The characters that each item takes in the JSON, with its key and punctuation."""
    if isinstance(holder, dict):
        return {key: len(key) + len(to_json(value)) + 4 for key, value in holder.items()}
    return {index: len(to_json(value)) + 1 for index, value in enumerate(holder)}
