"""What one caller can read. Every query passes through `ScopedReader.rows`, which shows it no other knowledge base."""

import os
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from kernel import Conflict, Context, NotFound, StorageError, ValidationFailed, current_call, near
from kernel_pyrite.index import link_graph, scan
from kernel_pyrite.index.catalog import AMONG, ENTRY_COLUMNS, among, entry_from
from kernel_pyrite.index.generation import Generation
from kernel_pyrite.index.synchronizer import IndexSynchronizer
from kernel_pyrite.model.entry import Entry, Link, digest, name_key, normal
from kernel_pyrite.model.errors import Ambiguous, InvalidFrontmatter, KbNotFound
from kernel_pyrite.model.knowledge_base import KnowledgeBase
from kernel_pyrite.model.schema import Schema
from kernel_pyrite.model.vocabulary import Vocabulary

_TABLES = ("folder", "file", "entry", "tag", "name", "link", "mention")
_NOT_ENTRIES = "A README.md, a dot-file or a file under _templates/ is not an entry."
_SKIPPED_NAMED = 1
_NEAR_CANDIDATES = 2000


@dataclass
class Where:
    """Conditions on the entry `e`."""

    clauses: list[str] = field(default_factory=list)
    values: list[Any] = field(default_factory=list)

    def add(self, clause: str, *values: Any) -> "Where":
        self.clauses.append(clause)
        self.values += values
        return self

    def __str__(self) -> str:
        return " AND ".join(self.clauses) or "1"


class ScopedReader:
    def __init__(
        self,
        index: IndexSynchronizer,
        vocabulary: Vocabulary,
        kbs: Mapping[str, KnowledgeBase],
        context: Context,
    ) -> None:
        self.index, self.vocabulary, self.kbs = index, vocabulary, kbs
        self.root, self.settings = context.root, context.settings
        self._schemas: dict[str, Schema] = {}
        self._rescanned: set[str] = set()
        self.began = time.monotonic()
        # Each table is shadowed by its visible rows. The + keeps this test from steering the query plan.
        shadows = [f"{t} AS NOT MATERIALIZED (SELECT * FROM main.{t} WHERE +kb IN visible)" for t in _TABLES]
        self._scope = f"WITH visible AS (SELECT value FROM json_each(?)), {', '.join(shadows)} "

    def rows(self, sql: str, *values: Any) -> list[Any]:
        def work(store: Generation) -> list[Any]:
            everything = store.folders.keys() == self.kbs.keys()
            scoped = (sql, *values) if everything else (self._scope + sql, among(self.kbs), *values)
            return list(store.catalog.rows(*scoped))

        return self.index.use(work)

    def kb(self, name: str) -> KnowledgeBase:
        kb = self.known(name)
        if is_missing(kb):
            raise StorageError(
                _missing(kb),
                suggestion="Restore it, correct --kb (which takes a folder), or run `kernel kb init DIR`.",
            )
        return self._noted(kb)

    def known(self, name: str) -> KnowledgeBase:
        """A knowledge base by its name or short name, even if its folder is gone."""
        if found := self.kbs.get(name) or self.by_any_name(name):
            return found
        raise KbNotFound(
            f"There is no knowledge base {name[:200]!r}.",
            suggestion=f"Use one of: {', '.join(list(self.kbs)[:30])}." if self.kbs else None,
            did_you_mean=near(name, self.kbs),
        )

    def by_any_name(self, name: str) -> KnowledgeBase | None:
        return self.kbs.get(name) or next(
            (kb for kb in self.kbs.values() if name and kb.shortname == name), None
        )

    def chosen(self, name: str | None = None) -> list[KnowledgeBase]:
        if not name and self.kbs and all(map(is_missing, self.kbs.values())):
            name = next(iter(self.kbs))  # an empty answer would pass for "nothing found"
        return [self.kb(name)] if name else [self._noted(kb) for kb in self.kbs.values()]

    def schema(self, kb: KnowledgeBase) -> Schema:
        if kb.name not in self._schemas:
            self._schemas[kb.name] = Schema(kb, self.vocabulary)
        return self._schemas[kb.name]

    def where(
        self,
        kb_name: str | None = None,
        entry_type: str | Collection[str] | None = None,
        status: str | Collection[str] | None = None,
        tag: str | None = None,
    ) -> Where:
        where, kbs = Where(), self.chosen(kb_name)
        if kb_name:
            # With a type or a status, their indexes narrow more than that of the knowledge base.
            where.add("+e.kb = ?" if entry_type or status or tag else "e.kb = ?", kbs[0].name)
        for column, wanted, spelled in (("type", entry_type, str.lower), ("status", status, normal)):
            if wanted:
                values = [wanted] if isinstance(wanted, str) else wanted
                where.add(f"e.{column} {AMONG}", among(spelled(each.strip()) for each in values))
        if tag:
            where.add("e.key IN (SELECT key FROM tag WHERE folded = ?)", name_key(tag.removeprefix("#")))
        return where

    def count(self, where: Where) -> int:
        return int(self.rows(f"SELECT count(*) FROM entry e WHERE {where}", *where.values)[0][0])

    def select(
        self,
        where: Where,
        order: str = "e.created",
        limit: int = -1,
        offset: int = 0,
        *,
        bodies: bool = False,
    ) -> list[Entry]:
        sql = f"SELECT e.key FROM entry e WHERE {where} ORDER BY {order}, e.kb, e.path LIMIT ? OFFSET ?"
        return self.by_keys([key for (key,) in self.rows(sql, *where.values, limit, offset)], bodies=bodies)

    def by_keys(self, keys: Sequence[int], *, bodies: bool = False) -> list[Entry]:
        body = "(SELECT body FROM text WHERE text.key = e.key)" if bodies else "NULL"
        rows = self.rows(
            f"SELECT {ENTRY_COLUMNS}, e.key, {body} FROM entry e WHERE e.key {AMONG}", among(keys)
        )
        found = {r[-2]: entry_from(r, partial(self._body, r[-2]) if r[-1] is None else r[-1]) for r in rows}
        return [found[key] for key in keys if key in found]

    def batches(self, where: Where) -> Iterator[list[Entry]]:
        """Entries with their bodies, a few at a time."""
        sql = f"SELECT e.key FROM entry e WHERE {where} ORDER BY e.kb, e.path"
        keys = [key for (key,) in self.rows(sql, *where.values)]
        for start in range(0, len(keys), 100):
            current_call().progress(start, len(keys))
            yield self.by_keys(keys[start : start + 100], bodies=True)

    def entries(
        self,
        kb_name: str | None = None,
        *,
        entry_type: str | Collection[str] | None = None,
        status: str | Collection[str] | None = None,
        tag: str | None = None,
    ) -> list[Entry]:
        return self.select(self.where(kb_name, entry_type, status, tag))

    def find(self, entry_id: str, kb_name: str | None = None) -> Entry | None:
        found = self._holders(entry_id, self.known(kb_name).name if kb_name else None)
        if len(found) > 1:
            raise Ambiguous(
                f"Several knowledge bases have an entry {entry_id!r}.",
                suggestion="Give kb_name.",
                candidate_kbs=sorted(entry.kb_name for entry in found),
            )
        return found[0] if found else None

    def get(self, entry_id: str, kb_name: str | None = None, *, suggest: bool = True) -> Entry:
        """The entry as its file is now, even if that was saved a moment ago."""
        kbs = [self.kb(kb_name)] if kb_name else list(self.kbs.values())
        entry = self.find(entry_id, kb_name)
        if entry and self._differs(entry) and self.index.sync(entry.kb_name, [entry.path]):
            entry = self.find(entry_id, kb_name)
        if not entry:
            for kb in kbs:
                self._look_again(kb, entry_id)
            entry = self.find(entry_id, kb_name)
        if not entry:
            raise self._absence(entry_id, [kb.name for kb in kbs], suggest)
        return entry

    def duplicates(self, entry: Entry) -> list[tuple[str, str, int]]:
        """The id, path and claim's rank of each readable file that claims this entry's id, itself included."""
        return self.rows(
            "SELECT f.claimed_id, f.path, f.claim_rank FROM file own JOIN file f ON f.claimed_id = own.claimed_id "
            "WHERE own.key = ? AND +f.kb = own.kb AND +f.problem IS NULL ORDER BY f.claim_rank, f.path",
            entry.key,
        )

    def outlinks(self, entry: Entry) -> list[Link]:
        return link_graph.outlinks(self, [entry])

    def backlinks(self, entry: Entry) -> list[Link]:
        return link_graph.backlinks(self, entry)

    def inverse(self, relation: str) -> str | None:
        return self.vocabulary.inverse(relation)

    def check(self, checker: str, entry: Entry, params: Mapping[str, Any] | None = None) -> str | None:
        if checker not in self.vocabulary.checkers:
            choices = sorted(self.vocabulary.checkers)
            raise ValidationFailed(
                f"There is no checker {checker[:200]!r}.", field="checker", choices=choices
            )
        return self.vocabulary.checkers[checker].check(self, entry, params or {})

    def standing(self, entries: Sequence[Entry]) -> list[Entry]:
        from kernel_pyrite.workflow.worktrees import with_latest_status

        return with_latest_status(self.kbs, entries)

    def skipped(self, kb_name: str | None = None) -> dict[str, Any]:
        rows = self.rows("SELECT kb, path, line, problem FROM file WHERE problem > '' ORDER BY +kb, path")
        rows = [row for row in rows if not kb_name or row[0] == self.known(kb_name).name]
        named = [
            {"kb_name": kb, "path": path, **({"line": line} if line else {}), "cause": problem}
            for kb, path, line, problem in rows[:_SKIPPED_NAMED]
        ]
        if len(rows) > len(named):
            current_call().warn("kb_qa_validate names every file that was skipped.")
        return {"skipped": len(rows), "skipped_files": named} if rows else {}

    def not_entries(self, kbs: Sequence[KnowledgeBase]) -> dict[str, Any]:
        """With the entries and the skipped files, these account for every markdown file."""
        others = {str(kb.path) for kb in self.index.kbs.values()}
        paths = [f"{kb.name}:{path}" for kb in kbs for path in scan.passed_over(kb.path, others)]
        return (
            {"not_entries": {"count": len(paths), "paths": paths[:50], "why": _NOT_ENTRIES}} if paths else {}
        )

    def _look_again(self, kb: KnowledgeBase, entry_id: str) -> None:
        """A read does without a whole scan where only an id changed in place could have been missed."""
        if kb.name not in self._rescanned:
            self._rescanned.add(kb.name)
            if current_call().tier != "read" or self.index.may_lack_files(kb):
                self.index.sync(kb.name)
        if broken := self.rows("SELECT path FROM file WHERE claimed_id = ? AND +kb = ?", entry_id, kb.name):
            self.index.sync(kb.name, [path for (path,) in broken])

    def _noted(self, kb: KnowledgeBase) -> KnowledgeBase:
        if kb.problem:
            current_call().warn(f"The kb.yaml of {kb.name} is not in force. {kb.problem}")
        elif is_missing(kb):
            current_call().warn(_missing(kb))
        return kb

    def _holders(self, entry_id: str, kb_name: str | None) -> list[Entry]:
        rows = self.rows("SELECT key, kb FROM entry WHERE id = ?", entry_id)
        if (
            "~" in entry_id and not rows
        ):  # of files that claim one id, the first also answers to its long form
            claimed, _, suffix = entry_id.rpartition("~")
            claims = self.rows("SELECT key, kb, path FROM file WHERE claimed_id = ?", claimed)
            rows = [row for row in claims if digest(row[2]) == suffix]
        return self.by_keys([row[0] for row in rows if kb_name in (None, row[1])], bodies=True)

    def _differs(self, entry: Entry) -> bool:
        try:
            now = scan.signature((self.kbs[entry.kb_name].path / entry.path).lstat())
        except OSError:
            return True
        return [(now,)] != self.rows("SELECT signature FROM file WHERE key = ?", entry.key)

    def _body(self, key: int) -> str:
        for (body,) in self.rows("SELECT body FROM text WHERE key = ?", key):
            return str(body)
        raise Conflict("An entry was removed during this call.", suggestion="Call again.", retryable=True)

    def _absence(self, entry_id: str, kb_names: list[str], suggest: bool) -> InvalidFrontmatter | NotFound:
        sql = "SELECT kb, path, line, problem FROM file WHERE claimed_id = ? AND +problem IS NOT NULL"
        for kb, path, line, problem in self.rows(sql, entry_id):
            if kb in kb_names:
                message = f"{path} in {kb} cannot be read. {problem}"
                return InvalidFrontmatter(message, suggestion="Mend the file by hand.", path=path, line=line)
        message = f"There is no entry {entry_id[:200]!r}{f' in {kb_names[0]}' if len(kb_names) == 1 else ''}."
        if not suggest or entry_id.lower() in ("readme", "readme.md"):
            return NotFound(message, suggestion=_NOT_ENTRIES if suggest else None)
        inside = among(kb_names)
        sql = f"SELECT e.id FROM name n JOIN entry e USING (key) WHERE n.name = ? AND +n.kb {AMONG} LIMIT 3"
        named = [each for (each,) in self.rows(sql, name_key(entry_id), inside)]
        sql = f"SELECT id FROM entry WHERE +kb {AMONG} ORDER BY (instr(id, ?) > 0) + (instr(id, ?) > 0) DESC LIMIT ?"
        ids = self.rows(sql, inside, entry_id[:4].lower(), entry_id[-4:].lower(), _NEAR_CANDIDATES)
        elsewhere = sorted(entry.kb_name for entry in self._holders(entry_id, None))
        return NotFound(
            message,
            suggestion=f"There is one in {', '.join(elsewhere)}."
            if elsewhere
            else "Find its id with kb_search.",
            did_you_mean=list(dict.fromkeys(named + near(entry_id, (each for (each,) in ids))))[:3],
        )


def is_missing(kb: KnowledgeBase) -> bool:
    return kb.source != "default" and not (os.path.isdir(kb.path) and os.access(kb.path, os.R_OK))  # noqa: PTH112


def _missing(kb: KnowledgeBase) -> str:
    return f"The folder of the knowledge base {kb.name}, {kb.path}, is missing or cannot be read."
