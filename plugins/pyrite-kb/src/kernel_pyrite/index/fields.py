"""Filter, sort and count entries by any field.

Each condition is one scan of an index, and the sets of keys meet in Python. Joining them to the entries in SQL costs
several times as much when many match.
"""

import json
from collections.abc import Iterable, Sequence
from typing import Any

from kernel import current_call, near
from kernel.kit.sqlite import among
from kernel_pyrite.index.catalog import VISIBLE, Catalog
from kernel_pyrite.model import values, where
from kernel_pyrite.model.entry import name_key
from kernel_pyrite.model.where import Condition, Range

_FEW = 300
"""Up to this many entries are looked up by key. For more, a field's index is read in order."""
_IN_RANGE = "name = :name AND value >= :low AND value < :high"
_AMONG_KEYS = "key IN (SELECT value FROM json_each(:keys))"
_FAMILIES: dict[str, Range] = {"numbers": where.NUMBERS, "times": where.TIMES, "texts": where.TEXTS}


class FieldIndex:
    """A pack names fields that its caller did not. Without `is_asked`, an unknown one draws no warning."""

    def __init__(self, catalog: Catalog, kb_name: str | None, *, is_asked: bool = True) -> None:
        self._catalog, self._kb, self._is_asked = catalog, kb_name, is_asked

    def matching(self, conditions: Sequence[Condition]) -> set[int] | None:
        """The keys of the entries that meet every condition, or None if there are no conditions."""
        keys: set[int] | None = None
        for condition in sorted(conditions, key=lambda each: (each.negated, each.is_comparison)):
            if keys is None and condition.negated:
                keys = self.everything()
            ranges = [*condition.ranges, *self._links_to(condition.names)]
            found = set().union(*(self._keys(condition.name, each, keys) for each in ranges))
            self._warn(condition, found, keys)
            keys = found if keys is None else keys - found if condition.negated else keys & found
        return keys

    def size(self) -> int:
        return sum(size for name, (size, _) in self._catalog.sizes().items() if self._kb in (None, name))

    def everything(self) -> set[int]:
        sql = f"SELECT json_group_array(key) FROM entry WHERE kb {VISIBLE} AND kb = coalesce(:kb, kb)"
        return set(json.loads(self._catalog.rows(sql, kb=self._kb)[0][0]))

    def in_order(self, keys: set[int] | None, name: str, descending: bool, count: int) -> list[int]:
        """The first `count` of the entries. Numbers and times precede texts, and entries without the field are last."""
        name, ordered = values.field_key(name), dict[int, None]()
        self._warn_if_unknown(name)
        direction, narrowed = "DESC" if descending else "", _narrowed(keys)
        order = f"ORDER BY value {direction}, kb {direction}, key {direction} LIMIT :most"
        for low, high in ((where.NUMBERS[0], where.TIMES[1]), where.TEXTS):
            for most in (20 * count, 200 * count, -1):
                inner = self._select("key", f"{_IN_RANGE} AND shown IS NOT NULL", keys)
                sql = f"SELECT json_group_array(key) FROM ({inner} {order})"
                found = json.loads(
                    self._rows(sql, name=name, low=low, high=high, most=most, keys=narrowed)[0][0]
                )
                ordered |= dict.fromkeys(found if keys is None else filter(keys.__contains__, found))
                if len(ordered) >= (count if keys is None else min(count, len(keys))):
                    return list(ordered)[:count]
                if len(found) < most:
                    break
        rest = (self.everything() if keys is None else keys) - ordered.keys()
        return [*ordered, *sorted(rest)][:count]

    def counts(self, keys: set[int] | None, name: str) -> tuple[list[tuple[Any, int]], int]:
        """Each value with the number of entries that have it, the commonest first, and how many have any."""
        name, counts, having = values.field_key(name), [], set[int]()
        self._warn_if_unknown(name)
        select = self._select(
            "value, min(shown), json_group_array(key)", "name = :name AND shown IS NOT NULL", keys
        )
        for value, shown, listed in self._rows(f"{select} GROUP BY value", name=name, keys=_narrowed(keys)):
            if holders := json.loads(listed) if keys is None else keys.intersection(json.loads(listed)):
                having.update(holders)
                is_whole = isinstance(value, float) and value.is_integer()
                counts.append(
                    (shown if isinstance(value, str) else int(value) if is_whole else value, len(holders))
                )
        return sorted(counts, key=lambda each: -each[1]), len(having)

    def _keys(self, name: str, span: Range, within: set[int] | None, also: str = "") -> list[int]:
        sql = self._select("json_group_array(key)", _IN_RANGE + also, within)
        keys: list[int] = json.loads(
            self._rows(sql, name=name, low=span[0], high=span[1], keys=_narrowed(within))[0][0]
        )
        if span == where.ANY:  # an object is there if any of its keys is
            inner = self._select("json_group_array(key)", "name > :name || '.' AND name < :name || '/'", None)
            keys += json.loads(self._rows(inner, name=name)[0][0])
        return keys

    def _links_to(self, names: Iterable[str]) -> list[Range]:
        """A link by any name of the entries that have one of these names."""
        if not (keys := [name_key(name) for name in names]):
            return []
        named = "SELECT key FROM name WHERE name IN (SELECT value FROM json_each(:names))"
        others = self._rows(
            f"SELECT name FROM name WHERE key IN ({named}) AND +kb {VISIBLE}", names=among(keys)
        )
        spellings = {*keys, *(name for (name,) in others if name[:1] != "/")}
        return [where.exactly(values.text_value(name, values.LINK)) for name in spellings]

    def _warn(self, condition: Condition, found: set[int], within: set[int] | None) -> None:
        """Say why entries that the caller may expect are not among those `found`."""
        if (
            condition.name == values.FOLDER
            and not found
            and not self._keys(values.FOLDER, condition.ranges[0], None)
        ):
            asked = str(condition.ranges[0][0])[1:-1]
            folders = self._rows(self._select("DISTINCT shown", "name = :name", None), name=values.FOLDER)
            _warn_of_none(f"No entry is in a folder {asked[:100]!r}.", asked, [each for (each,) in folders])
        elif condition.is_asked and not found:
            self._warn_if_unknown(condition.name)
        if condition.is_comparison:
            compared = {"times" if isinstance(low, str) else "numbers" for low, _ in condition.ranges}
            others = [span for family, span in _FAMILIES.items() if family not in compared]
            odd = {
                key for span in others for key in self._keys(condition.name, span, within, " AND shown > ''")
            }
            if odd := (odd if within is None else odd & within) - found:
                kinds = " or ".join(sorted(compared)).replace("times", "dates")
                current_call().warn(
                    f"{len(odd)} have a {condition.name} that cannot be compared with {kinds}."
                )

    def _warn_if_unknown(self, name: str) -> None:
        named = "name >= :name AND name < :name || '/' AND (name = :name OR name > :name || '.')"
        if self._is_asked and not self._rows(self._select("1", named, None) + " LIMIT 1", name=name):
            known = [each for (each,) in self._rows(self._select("DISTINCT name", "name > '!'", None))]
            if known:
                _warn_of_none(f"No entry has a field {name[:100]!r}.", name, known)

    def _select(self, columns: str, condition: str, keys: set[int] | None) -> str:
        table = "field INDEXED BY field_of_entry" if _narrowed(keys) else "field"
        tests = [condition, f"+kb {VISIBLE}", *(["+kb = :kb"] if self._kb else [])]
        return f"SELECT {columns} FROM {table} WHERE {' AND '.join([*tests, *([_AMONG_KEYS] * (table != 'field'))])}"

    def _rows(self, sql: str, **arguments: Any) -> list[Any]:
        return self._catalog.rows(sql, kb=self._kb, **arguments)


def _narrowed(keys: set[int] | None) -> str | None:
    return among(keys) if keys is not None and len(keys) <= _FEW else None


def _warn_of_none(message: str, asked: str, known: list[str]) -> None:
    similar = near(asked, known)
    current_call().warn(f"{message} Did you mean {', '.join(similar)}?" if similar else message)
