"""What one caller may read of the index. Every query passes through `Catalog`, which applies the scope.

These are the queries behind a start, a search and a read. They are plain SQL, because importing SQLModel takes
0.4 s and 19 MB. Those that filter and list are in `listing`.
"""

import json
from bisect import bisect_right
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import partial
from operator import itemgetter
from typing import Any, NamedTuple, Protocol, TypeVar, cast

from pydantic_core import from_json

from kernel import Conflict
from kernel.kit.sqlite import among
from kernel_pyrite.index.attachments import Attachments
from kernel_pyrite.index.generation import ENTRY_COLUMNS, Generation, entry_from
from kernel_pyrite.index.recent import Part
from kernel_pyrite.index.synchronizer import IndexSynchronizer
from kernel_pyrite.model.entry import Entry, Ref, digest, normal
from kernel_pyrite.model.knowledge_base import KnowledgeBase

VISIBLE = "IN (SELECT value FROM json_each(:visible))"
"""Each query tests a `kb` column with this. A `+` before the column keeps it from steering the query plan."""
_AMONG = "IN (SELECT value FROM json_each(:among))"
_REFS = "entry e INDEXED BY entry_ref"  # SQLite would choose the table, whose rows are five times as large
_Result = TypeVar("_Result")


class File(NamedTuple):
    """A markdown file, which is an entry unless it has a `problem`. The lowest `rank` wins a contested id."""

    kb_name: str
    path: str
    claimed_id: str
    rank: int
    problem: str | None
    line: int | None
    version: str
    encoding: str | None
    notes: str | None
    """What was odd but could be read, as a JSON list."""


class StatedLink(NamedTuple):
    """A link before its target is looked up by `name`."""

    source: Ref
    target_kb: str
    target: str
    name: str
    relation: str
    note: str
    optional: bool
    stated: str = ""
    sections: str = ""


class Utf8(Protocol):
    """A text's bytes, in memory or still in the database."""

    def __len__(self) -> int: ...
    def __getitem__(self, part: slice, /) -> bytes: ...


class StoredBody(NamedTuple):
    """A body that is read only as far as it is needed, and as JSON the byte at which each section starts."""

    text: Utf8
    headings: str

    def section_at(self, place: int) -> str:
        headings = from_json(self.headings)
        above = bisect_right(headings, place, key=itemgetter(0))
        return str(headings[above - 1][1]) if above else ""


class Catalog:
    def __init__(self, index: IndexSynchronizer, kbs: Mapping[str, KnowledgeBase]) -> None:
        self._index, self.kbs, self._visible = index, kbs, among(kbs)

    def rows(self, sql: str, **values: Any) -> list[Any]:
        """For this package alone."""
        if VISIBLE not in sql:
            raise ValueError("A query of the catalog must be limited to the visible knowledge bases.")

        def work(generation: Generation) -> list[Any]:
            with generation.database.transaction() as connection:
                return connection.execute(sql, values | {"visible": self._visible}).fetchall()

        return self._index.use(work)

    def searching(self, work: Callable[[Sequence[Part]], _Result], sought: Collection[str] = ()) -> _Result:
        """The full text holds every knowledge base, so `work` must filter on those in `kbs`."""

        def search(generation: Generation) -> _Result:
            with generation.searching(sought) as parts:
                return work(parts)

        return self._index.use(search)

    def by_any_name(self, name: str) -> KnowledgeBase | None:
        return self.kbs.get(name) or next(
            (kb for kb in self.kbs.values() if name and kb.shortname == name), None
        )

    def entries(self, keys: Sequence[int], *, bodies: bool = False) -> list[Entry]:
        found = self._entries(f"e.key {_AMONG}", bodies, among=among(keys))
        return [found[key] for key in keys if key in found]

    def of_type(
        self,
        kb_name: str | None,
        types: Collection[str],
        statuses: Collection[str] = (),
        keys: Collection[int] | None = None,
    ) -> list[Entry]:
        """Oldest first, however a file spells its type. With no types, no statuses or None for keys, any will do."""
        types = {each.strip().lower() for each in types}
        types |= {normal(each).replace("_", joint) for each in types for joint in "_- "}
        tests = ["+e.kb = coalesce(:kb, e.kb)"]
        tests += [f"e.type {_AMONG}"] if types else []
        tests += ["+e.status IN (SELECT value FROM json_each(:statuses))"] if statuses else []
        tests += [] if keys is None else ["e.key IN (SELECT value FROM json_each(:keys))"]
        condition = f"{' AND '.join(tests)} ORDER BY e.created, e.kb, e.path"
        return [
            *self._entries(
                condition,
                False,
                kb=kb_name,
                among=among(types),
                statuses=among(statuses),
                keys=among(keys or ()),
            ).values()
        ]

    def with_id(self, entry_id: str, kb_name: str | None = None) -> list[Entry]:
        found = self._entries("e.id = :id AND +e.kb = coalesce(:kb, e.kb)", True, id=entry_id, kb=kb_name)
        if found or "~" not in entry_id:
            return [*found.values()]
        # Of files that claim one id, the first also answers to its long form.
        claimed, _, suffix = entry_id.rpartition("~")
        return [entry for entry in self.with_id(claimed, kb_name) if digest(entry.path) == suffix]

    def with_text_in_fields(self, text: str, kb_name: str | None = None) -> list[Entry]:
        """A quick first filter: the entries whose frontmatter holds `text`, whatever the case of its ASCII letters."""
        condition = "+e.kb = coalesce(:kb, e.kb) AND instr(lower(e.fields), lower(:text))"
        quoted = json.dumps(text, ensure_ascii=False)[1:-1]
        return [
            *self._entries(
                f"{condition} ORDER BY e.created, e.kb, e.path", False, kb=kb_name, text=quoted
            ).values()
        ]

    def with_text_in_body(self, kb_name: str, *texts: str) -> list[Entry]:
        """The entries whose body holds one of `texts`. It reads every body, so it is for rare calls."""
        holds = "SELECT 1 FROM text t, json_each(:texts) j WHERE t.key = e.key AND instr(t.body, j.value)"
        return [
            *self._entries(f"e.kb = :kb AND EXISTS ({holds})", False, kb=kb_name, texts=among(texts)).values()
        ]

    def ids(self, kb_names: Iterable[str], like: str, limit: int) -> list[str]:
        """Those that share their start or their end with `like` come first."""
        order = "(instr(id, :start) > 0) + (instr(id, :end) > 0) DESC"
        sql = f"SELECT id FROM entry WHERE +kb {VISIBLE} AND +kb {_AMONG} ORDER BY {order} LIMIT :limit"
        rows = self.rows(
            sql, among=among(kb_names), start=like[:4].lower(), end=like[-4:].lower(), limit=limit
        )
        return [entry_id for (entry_id,) in rows]

    def signature(self, key: int) -> int | None:
        rows = self.rows(f"SELECT signature FROM file WHERE key = :key AND +kb {VISIBLE}", key=key)
        return rows[0][0] if rows else None

    def files(self, kb_name: str) -> list[File]:
        return self._files("kb = :kb ORDER BY claim_rank, path", kb=kb_name)

    def is_empty(self, kb_name: str) -> bool:
        return not self._files("kb = :kb LIMIT 1", kb=kb_name)

    def unreadable(self, kb_name: str | None = None) -> list[File]:
        return self._files("problem > '' AND +kb = coalesce(:kb, kb) ORDER BY +kb, path", kb=kb_name)

    def claiming(self, entry_id: str, kb_name: str) -> list[File]:
        """The files that have this id, readable or not."""
        return self._files(
            "claimed_id = :id AND +kb = :kb ORDER BY claim_rank, path", id=entry_id, kb=kb_name
        )

    def duplicates(self, entry: Entry) -> list[File]:
        """Each readable file that claims this entry's id, its own included."""
        own = "claimed_id = (SELECT claimed_id FROM file WHERE key = :key)"
        condition = f"{own} AND +kb = :kb AND +problem IS NULL ORDER BY claim_rank, path"
        return self._files(condition, key=entry.key, kb=entry.kb_name)

    def oddities(self, entries: Iterable[Entry]) -> dict[int, list[str]]:
        """By key, what was odd about each file but could be read."""
        sql = f"SELECT key, notes FROM file WHERE key {_AMONG} AND notes IS NOT NULL AND +kb {VISIBLE}"
        return {key: json.loads(notes) for key, notes in self.rows(sql, among=among(e.key for e in entries))}

    def count_unread_dates(self, kb_name: str | None, column: str) -> int:
        sql = f"SELECT count(*) FROM entry WHERE {column} = '' AND +kb = coalesce(:kb, kb) AND +kb {VISIBLE}"
        return int(self.rows(sql, kb=kb_name)[0][0])

    def sizes(self) -> dict[str, tuple[int, str]]:
        """Of each knowledge base, its number of entries and when it was last indexed."""
        count = "(SELECT count(*) FROM entry WHERE entry.kb = folder.kb)"
        rows = self.rows(f"SELECT kb, {count}, indexed_at FROM folder WHERE kb {VISIBLE}")
        return {kb: (entries, indexed_at) for kb, entries, indexed_at in rows}

    def named(self, names: Iterable[str]) -> list[tuple[str, int, Ref]]:
        """Each of the names with its rank and an entry that has it, the best first."""
        rows = self.rows(
            "SELECT n.name, n.rank, e.id, e.kb, e.title, e.type, e.path "
            f"FROM name n CROSS JOIN {_REFS} ON e.key = n.key "
            f"WHERE n.name {_AMONG} AND +e.kb {VISIBLE} ORDER BY n.rank, length(e.path), e.path",
            among=among(set(names)),
        )
        return [(name, rank, Ref(*ref)) for name, rank, *ref in rows]

    def links_from(self, entries: Iterable[Entry] | None = None) -> list[StatedLink]:
        """With None, all links."""
        return (
            self._links("1")
            if entries is None
            else self._links(f"l.key {_AMONG}", among=among(e.key for e in entries))
        )

    def links_naming(self, entry: Entry) -> list[StatedLink]:
        """The links that use one of the entry's names, though they may lead to another entry of that name."""
        kb = self.kbs[entry.kb_name]
        condition = "l.name IN (SELECT name FROM name WHERE key = :key) AND l.target_kb IN (:kb, :short)"
        return self._links(condition, key=entry.key, kb=kb.name, short=kb.shortname or kb.name)

    def links_ending_in(self, name: str, kb_name: str) -> list[StatedLink]:
        """The links to a name, or to a path that ends with it. It reads every link, so it is for rare calls."""
        kb, ending = self.kbs[kb_name], "substr('/' || l.name, -length(:name) - 1) = '/' || :name"
        condition = f"{ending} AND l.target_kb IN (:kb, :short)"
        return self._links(condition, name=name, kb=kb.name, short=kb.shortname or kb.name)

    def attachments(self, kb_name: str) -> Attachments:
        known = self._index.use(lambda generation: generation.attachments.get(kb_name))
        return known if known and kb_name in self.kbs else Attachments()

    def with_bodies(self, keys: Sequence[int], read: Callable[[Entry, StoredBody], _Result]) -> list[_Result]:
        """What `read` makes of each entry, in order. SQL's substr would load the whole of a body for any part."""
        tables = "entry e CROSS JOIN text t USING (key)"
        sql = f"SELECT {ENTRY_COLUMNS}, e.key, number, headings FROM {tables} WHERE key {_AMONG} AND +kb {VISIBLE}"

        def work(generation: Generation) -> list[_Result]:
            found = {}
            with generation.database.transaction() as connection:
                connection.execute("BEGIN")
                rows = connection.execute(sql, {"among": among(keys), "visible": self._visible})
                for *columns, key, number, headings in rows.fetchall():
                    with connection.blobopen("text", "body", number, readonly=True) as text:
                        entry = entry_from(columns, partial(self._body, key))
                        found[key] = read(entry, StoredBody(cast(Utf8, text), headings))
            return [found[key] for key in keys if key in found]

        return self._index.use(work)

    def links_of_kind(self, relations: Iterable[str]) -> list[StatedLink]:
        return self._links(
            f"replace(replace(lower(l.relation), '-', '_'), ' ', '_') {_AMONG}", among=among(relations)
        )

    def mentions_in(self, entries: Iterable[Entry]) -> list[tuple[int, str, bool]]:
        """Each entry's key, a path that it names, and whether a field declares that path."""
        sql = f"SELECT key, path, declared FROM mention WHERE key {_AMONG} AND path NOT LIKE ':%' AND +kb {VISIBLE}"
        return self.rows(sql, among=among(entry.key for entry in entries))

    def mentions_of(self, paths: Iterable[str], below: str) -> list[tuple[int, str, bool]]:
        """The same, for mentions of one of `paths` or of anything that begins with `below`."""
        condition = (
            f"(path {_AMONG} OR path BETWEEN :below AND :below || char(1114111) AND path NOT LIKE ':%')"
        )
        sql = f"SELECT key, path, declared FROM mention WHERE {condition} AND +kb {VISIBLE}"
        return self.rows(sql, among=among(paths), below=below)

    def _entries(self, condition: str, bodies: bool, **values: Any) -> dict[int, Entry]:
        body = "(SELECT body FROM text WHERE text.key = e.key)" if bodies else "NULL"
        sql = f"SELECT {ENTRY_COLUMNS}, e.key, {body} FROM entry e WHERE +e.kb {VISIBLE} AND {condition}"
        rows = self.rows(sql, **values)
        return {
            row[-2]: entry_from(row, partial(self._body, row[-2]) if row[-1] is None else row[-1])
            for row in rows
        }

    def _body(self, key: int) -> str:
        for entry in self.entries([key], bodies=True):
            return entry.body
        raise Conflict("An entry was removed during this call.", suggestion="Call again.", retryable=True)

    def _files(self, condition: str, **values: Any) -> list[File]:
        columns = "kb, path, claimed_id, claim_rank, problem, line, version, encoding, notes"
        sql = f"SELECT {columns} FROM file WHERE +kb {VISIBLE} AND {condition}"
        return [File(*row) for row in self.rows(sql, **values)]

    def _links(self, condition: str, **values: Any) -> list[StatedLink]:
        rows = self.rows(
            "SELECT e.id, e.kb, e.title, e.type, e.path, l.target_kb, l.target, l.name, l.relation, l.note, "
            "l.optional, l.stated, l.sections "
            f"FROM link l CROSS JOIN {_REFS} ON e.key = l.key WHERE {condition} AND +e.kb {VISIBLE} "
            "ORDER BY e.kb, e.path, l.position",
            **values,
        )
        return [StatedLink(Ref(*row[:5]), *row[5:]) for row in rows]
