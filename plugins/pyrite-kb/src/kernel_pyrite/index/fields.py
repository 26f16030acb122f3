"""Filter, sort and count entries by any field.

Each condition is one scan of an index, and the sets of keys meet in Python. Joining them to the entries in SQL costs
several times as much when many match.
"""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from typing import Any

from kernel import current_call, near
from kernel.kit.sqlite import among
from kernel_pyrite.index.catalog import VISIBLE, Catalog
from kernel_pyrite.model.entry import name_key
from kernel_pyrite.model.fields import values, where
from kernel_pyrite.model.fields.where import Condition, Range

_IN_RANGE = "name = :name AND value >= :low AND value < :high"
_INSIDE = "name > :name || '.' AND name < :name || '/'"
_KINDS: dict[str, Range] = {"numbers": where.NUMBERS, "dates": where.TIMES, "texts": where.TEXTS}
_FEW = 400
"""Up to this many entries are looked up by key. For more, a field's index is read in order."""


@dataclass(frozen=True)
class Keys:
    """Some entries: those with the `listed` keys, or all but those. The default is all."""

    listed: set[int] = field(default_factory=set)
    all_but: bool = True

    def __contains__(self, key: int) -> bool:
        return (key in self.listed) != self.all_but

    @property
    def is_all(self) -> bool:
        return self.all_but and not self.listed

    def among(self, keys: Iterable[int]) -> set[int]:
        """Those of `keys` that are here."""
        if not self.all_but:
            return self.listed.intersection(keys)
        found = set(keys)
        found -= self.listed
        return found

    def without(self, keys: Iterable[int]) -> "Keys":
        return Keys(self.listed.union(keys) if self.all_but else self.listed.difference(keys), self.all_but)


ALL = Keys()


class FieldIndex:
    """A pack names fields that its caller did not. Without `is_asked`, an unknown one draws no warning."""

    def __init__(self, catalog: Catalog, kb_name: str | None, *, is_asked: bool = True) -> None:
        self._catalog, self._kb, self._is_asked = catalog, kb_name, is_asked
        # Testing each row's knowledge base doubles the cost of a scan.
        is_limited = "kb" in current_call().caller.scopes
        self._scope = f"+kb {VISIBLE}" if is_limited else f"(1 OR kb {VISIBLE})"
        self._scope += " AND +kb = :kb" if kb_name else ""

    def matching(self, conditions: Sequence[Condition]) -> Keys:
        """The entries that meet every condition."""
        keys = ALL
        for condition in sorted(conditions, key=lambda each: (each.negated, each.is_comparison)):
            ranges = [*condition.ranges, *self._links_to(condition.names)]
            found = list(chain.from_iterable(self._keys(condition.name, each, keys) for each in ranges))
            self._warn(condition, found, keys)
            keys = keys.without(found) if condition.negated else Keys(keys.among(found), all_but=False)
        return keys

    def size(self, keys: Keys) -> int:
        return self._total - len(keys.listed) if keys.all_but else len(keys.listed)

    def in_order(self, keys: Keys, name: str, descending: bool, count: int) -> list[int]:
        """The first `count` of the entries. Numbers and times precede texts, and entries without the field are last."""
        name, ordered = values.field_key(name), dict[int, None]()
        self._warn_if_unknown(name)
        if not (count := min(count, size := self.size(keys))):
            return []
        direction = "DESC" if descending else ""
        select = self._select("key", f"{_IN_RANGE} AND shown IS NOT NULL", keys)
        select += f" ORDER BY value {direction}, kb {direction}, key {direction} LIMIT :most"
        likely = 2 * count * (1 if keys.all_but else 1 + self._total // size)
        for low, high in ((where.NUMBERS[0], where.TIMES[1]), where.TEXTS):
            for most in (likely, 10 * likely, -1):
                bounds = {"name": name, "low": low, "high": high, "most": most}
                found = self._listed(f"SELECT json_group_array(key) FROM ({select})", keys, **bounds)
                wanted = keys.among(found)
                ordered |= dict.fromkeys(filter(wanted.__contains__, found))
                if len(ordered) >= count:
                    return list(ordered)[:count]
                if len(found) < most:
                    break
        everything = f"SELECT json_group_array(key) FROM entry WHERE {self._scope}"
        rest = keys.among(self._listed(everything, ALL)) if keys.all_but else keys.listed
        return [*ordered, *sorted(rest - ordered.keys())][:count]

    def counts(self, keys: Keys, name: str) -> tuple[list[tuple[Any, int]], int]:
        """Each value with the number of entries that have it, the commonest first, and how many have any."""
        name = values.field_key(name)
        self._warn_if_unknown(name)
        tally = "count(*), sum(is_first)" if keys.is_all else "json_group_array(key)"
        select = self._select(f"value, min(shown), {tally}", "name = :name AND shown IS NOT NULL", keys)
        rows = self._rows(f"{select} GROUP BY value", keys, name=name)
        if keys.is_all:
            having = sum(row[3] for row in rows)
        else:
            held = [(value, shown, keys.among(json.loads(listed))) for value, shown, listed in rows]
            rows = [(value, shown, len(holders)) for value, shown, holders in held if holders]
            having = len(set().union(*(holders for _, _, holders in held)))
        counts = [(_as_counted(row[0], row[1]), row[2]) for row in rows]
        return sorted(counts, key=lambda each: -each[1]), having

    @cached_property
    def _total(self) -> int:
        return sum(size for name, (size, _) in self._catalog.sizes().items() if self._kb in (None, name))

    def _keys(self, name: str, span: Range, within: Keys = ALL, also: str = "") -> list[int]:
        also += " AND shown IS NOT NULL" if span == where.ANY else ""
        select = self._select("json_group_array(key)", _IN_RANGE + also, within)
        keys = self._listed(select, within, name=name, low=span[0], high=span[1])
        if span == where.ANY:  # an object is there if any of its keys is
            keys += self._listed(self._select("json_group_array(key)", _INSIDE), ALL, name=name)
        return keys

    def _links_to(self, names: Iterable[str]) -> list[Range]:
        """A link by any name of the entries that have one of these names."""
        if not (keys := [name_key(name) for name in names]):
            return []
        named = "SELECT key FROM name WHERE name IN (SELECT value FROM json_each(:names))"
        others = self._rows(
            f"SELECT name FROM name WHERE key IN ({named}) AND +kb {VISIBLE}", ALL, names=among(keys)
        )
        spellings = {*keys, *(name for (name,) in others if name[:1] != "/")}
        return [where.exactly(values.text_value(name, values.LINK)) for name in spellings]

    def _warn(self, condition: Condition, found: list[int], within: Keys) -> None:
        """Say why entries that the caller may expect are not among those `found`."""
        name = condition.name
        if name == values.FOLDER and not found and not self._keys(name, condition.ranges[0]):
            asked = str(condition.ranges[0][0])[1:-1]
            folders = self._rows(
                self._select("min(shown)", "name = :name") + " GROUP BY value", ALL, name=name
            )
            _warn_of_none(f"No entry is in a folder {asked[:100]!r}.", asked, [each for (each,) in folders])
        elif condition.is_asked and not found:
            self._warn_if_unknown(name, takes_objects=condition.ranges == (where.ANY,))
        if condition.is_comparison and not condition.negated:
            compared = {"dates" if isinstance(low, str) else "numbers" for low, _ in condition.ranges}
            others = [span for kind, span in _KINDS.items() if kind not in compared]
            odd = within.among(
                key for span in others for key in self._keys(name, span, also=" AND shown > ''")
            )
            if odd and (odd := odd.difference(found)):
                kinds = " or ".join(sorted(compared))
                current_call().warn(f"{len(odd)} left out for a {name} that cannot be compared with {kinds}.")

    def _warn_if_unknown(self, name: str, *, takes_objects: bool = False) -> None:
        def first(test: str) -> list[Any]:
            return self._rows(self._select("name", test) + " LIMIT 1", ALL, name=name)

        if not self._is_asked or first("name = :name"):
            return
        if inner := first(_INSIDE):
            if not takes_objects:
                current_call().warn(f"{name[:100]!r} holds objects. Name a key, such as {inner[0][0][:200]}.")
        else:
            # One step from each name to the next, which is far quicker than DISTINCT.
            step = (
                "SELECT (SELECT min(name) FROM field WHERE name > known) FROM names WHERE known IS NOT NULL"
            )
            is_seen = self._select("1", "name = known")
            names = f"WITH names(known) AS (VALUES ('!') UNION ALL {step})"
            sql = f"{names} SELECT known FROM names WHERE EXISTS ({is_seen})"
            if known := [each for (each,) in self._rows(sql, ALL)]:
                _warn_of_none(f"No entry has a field {name[:100]!r}.", name, known)

    def _select(self, columns: str, condition: str, within: Keys = ALL) -> str:
        if not _are_few(within):
            return f"SELECT {columns} FROM field WHERE {condition} AND {self._scope}"
        condition += " AND key IN (SELECT value FROM json_each(:keys))"
        return f"SELECT {columns} FROM field INDEXED BY field_of_entry WHERE {condition} AND {self._scope}"

    def _listed(self, sql: str, within: Keys, **arguments: Any) -> list[int]:
        keys: list[int] = json.loads(self._rows(sql, within, **arguments)[0][0])
        return keys

    def _rows(self, sql: str, within: Keys, **arguments: Any) -> list[Any]:
        return self._catalog.rows(
            sql, kb=self._kb, keys=among(within.listed if _are_few(within) else ()), **arguments
        )


def _as_counted(value: values.Value, shown: str) -> Any:
    if isinstance(value, str):
        return shown
    return int(value) if float(value).is_integer() else value


def _are_few(keys: Keys) -> bool:
    return not keys.all_but and len(keys.listed) <= _FEW


def _warn_of_none(message: str, asked: str, known: list[str]) -> None:
    similar = near(asked, known)
    current_call().warn(f"{message} Did you mean {', '.join(similar)}?" if similar else message)
