"""What one caller can read. `api.Reader` documents the part that other packs use."""

import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from kernel import Context, NotFound, StorageError, ValidationFailed, current_call, near
from kernel.kit.findings import Section
from kernel.kit.markdown import without_suffix
from kernel.kit.paging import without_unset
from kernel.kit.watch import signature
from kernel_pyrite import serializers
from kernel_pyrite.index import link_graph, scan
from kernel_pyrite.index.catalog import Catalog
from kernel_pyrite.index.fields import ALL, FieldIndex, Keys
from kernel_pyrite.index.synchronizer import IndexSynchronizer
from kernel_pyrite.model.entry import WIKILINK, Entry, Link, Ref, name_key, normal
from kernel_pyrite.model.errors import Ambiguous, InvalidFrontmatter, KbNotFound
from kernel_pyrite.model.fields.where import conditions_of, equal
from kernel_pyrite.model.knowledge_base import KnowledgeBase
from kernel_pyrite.model.schema import Schema
from kernel_pyrite.model.vocabulary import Vocabulary
from kernel_pyrite.search import service
from kernel_pyrite.search.keyword import Filters
from kernel_pyrite.workflow.graph import WorkGraph
from kernel_pyrite.workflow.listings import Listings
from kernel_pyrite.workflow.progress import progress_of
from kernel_pyrite.workflow.worktrees import Worktrees

_NOT_ENTRIES = "A README.md, a dot-file, a template or an excluded file is not an entry."
_NEAR_CANDIDATES = 2000


class ScopedReader:
    """To this reader, and to its catalog, the knowledge bases that are not in `kbs` do not exist."""

    def __init__(
        self,
        index: IndexSynchronizer,
        vocabulary: Vocabulary,
        kbs: Mapping[str, KnowledgeBase],
        context: Context,
        listings: Listings,
    ) -> None:
        self.index, self.vocabulary, self.kbs, self.context = index, vocabulary, kbs, context
        self.catalog, self.root = Catalog(index, kbs), context.root
        self.worktrees = Worktrees(kbs, vocabulary, self.root, listings)
        self._schemas: dict[str, Schema] = {}
        self._rescanned: set[str] = set()

    def kb(self, name: str) -> KnowledgeBase:
        kb = self.known(name)
        if is_missing(kb):
            raise StorageError(
                _missing(kb),
                suggestion="Restore it, correct --kb (which takes a folder), or run `kernel kb init DIR`.",
            )
        return self.noted(kb)

    def known(self, name: str) -> KnowledgeBase:
        """A knowledge base by its name or short name, even if its folder is gone."""
        if found := self.catalog.by_any_name(name):
            return found
        raise KbNotFound(
            f"There is no knowledge base {name[:200]!r}.",
            suggestion=f"Use one of: {', '.join(list(self.kbs)[:30])}." if self.kbs else None,
            did_you_mean=near(name, self.kbs),
        )

    def chosen(self, name: str | None = None) -> list[KnowledgeBase]:
        if not name and self.kbs and all(map(is_missing, self.kbs.values())):
            name = next(iter(self.kbs))  # an empty answer would pass for "nothing found"
        return [self.kb(name)] if name else [self.noted(kb) for kb in self.kbs.values()]

    def schema(self, kb: KnowledgeBase) -> Schema:
        if kb.name not in self._schemas:
            self._schemas[kb.name] = Schema(kb, self.vocabulary)
        return self._schemas[kb.name]

    def section(self, entry: Entry) -> Section:
        """Whether the entry is a rule, work or neither, as the brief sorts them."""
        return self.schema(self.kbs[entry.kb_name]).section(entry.entry_type)

    def name_of(self, kb_name: str | None) -> str | None:
        """The full name of the knowledge base that a call chose, or None for all."""
        kbs = self.chosen(kb_name)
        return kbs[0].name if kb_name else None

    def entries(
        self,
        kb_name: str | None = None,
        *,
        entry_type: str | Collection[str] | None = None,
        status: str | Collection[str] | None = None,
        tag: str | None = None,
        where: Mapping[str, Any] | None = None,
        sort_by: str | None = None,
    ) -> list[Entry]:
        kb_name, statuses = self.name_of(kb_name), [*map(normal, _listed(status))]
        index = FieldIndex(self.catalog, kb_name, is_asked=False)
        keys = index.matching([*conditions_of(where), *equal("tags", tag)])
        found = self.catalog.of_type(
            kb_name, _listed(entry_type), statuses, None if keys.all_but else keys.listed
        )
        found = [entry for entry in found if entry.key in keys] if keys.all_but and keys.listed else found
        if not sort_by:
            return found
        by_key = {entry.key: entry for entry in found}
        return [
            by_key[key]
            for key in index.in_order(Keys(set(by_key), all_but=False), sort_by, False, len(found))
        ]

    def counts(self, field: str, kb_name: str | None = None) -> list[tuple[Any, int]]:
        return FieldIndex(self.catalog, self.name_of(kb_name), is_asked=False).counts(ALL, field)[0]

    def search(
        self,
        query: str,
        kb_name: str | None = None,
        *,
        entry_type: str | None = None,
        where: Mapping[str, Any] | None = None,
        limit: int = 20,
    ) -> list[Entry]:
        kbs, facets = [kb.name for kb in self.chosen(kb_name)], [("type", entry_type)] if entry_type else []
        index = FieldIndex(self.catalog, self.name_of(kb_name), is_asked=False)
        filters = Filters(kbs, facets, only=index.matching(conditions_of(where)))
        return [hit.entry for hit in service.search(self.catalog, query, filters, limit, fuzzy=False).hits]

    @cached_property
    def work(self) -> WorkGraph:
        return self.work_with([])

    def work_with(self, staged: Sequence[Entry]) -> WorkGraph:
        """The work as it would be with these entries saved."""
        return WorkGraph(self.catalog, self.vocabulary, self.worktrees, staged)

    def find(self, entry_id: str, kb_name: str | None = None) -> Entry | None:
        found = self.catalog.with_id(entry_id, self.known(kb_name).name if kb_name else None)
        if len(found) > 1:
            raise Ambiguous(
                f"Several knowledge bases have an entry {entry_id!r}.",
                suggestion="Give kb_name.",
                candidate_kbs=sorted(entry.kb_name for entry in found),
            )
        return found[0] if found else None

    def get(self, entry_id: str, kb_name: str | None = None, *, suggest: bool = True) -> Entry:
        """The entry as its file is now, even if that was saved a moment ago."""
        return self._current(self.find(entry_id, kb_name), entry_id, kb_name, suggest)

    def _current(self, entry: Entry | None, entry_id: str, kb_name: str | None, suggest: bool) -> Entry:
        kbs = [self.kb(kb_name)] if kb_name else list(self.kbs.values())
        if entry and self._differs(entry) and self.index.sync(entry.kb_name, [entry.path]):
            entry = self.find(entry_id, kb_name)
        if not entry:
            for kb in kbs:
                self._look_again(kb, entry_id)
            entry = self.find(entry_id, kb_name)
        if not entry:
            raise self._absence(entry_id, [kb.name for kb in kbs], suggest)
        return entry

    def look_up(self, name: str, kb_name: str | None = None, *, suggest: bool = True) -> Entry:
        """For reads: the entry with this id, else the only one with this path, file name, title or alias."""
        found = self.find(name, kb_name)
        if not found and (named := self._only_named(name, kb_name)):
            with suppress(NotFound):
                if (entry := self.get(named.id, named.kb_name, suggest=False)).path == named.path:
                    return entry
        try:
            return self._current(found, name, kb_name, suggest)
        except NotFound:  # the search for it has taken in any new files
            if named := self._only_named(name, kb_name):
                return self.get(named.id, named.kb_name)
            if elsewhere := [each for each in self.unmerged(kb_name) if each.id == name]:
                return elsewhere[0]
            raise

    def _only_named(self, name: str, kb_name: str | None) -> Ref | None:
        found: dict[Ref, None] = {}
        written = link[1] if (link := WIKILINK.fullmatch(name.strip())) else name.strip()
        for kb in [self.known(kb_name)] if kb_name else self.kbs.values():
            # A file that cannot be read may be the one that is meant, and `get` says so.
            if any(file.problem for file in self.catalog.claiming(name, kb.name)):
                return None
            for keys in _names_for(written, kb, self.root):
                if refs := [ref for _, _, ref in self.catalog.named(keys) if ref.kb_name == kb.name]:
                    exact = [ref for ref in refs if keys[0][0] == "/" and written.endswith(ref.path)]
                    found |= dict.fromkeys(exact or refs)
                    break
        if len(found) > 1:
            raise Ambiguous(
                f"{len(found)} entries have the name {name[:200]!r}.",
                suggestion="Use one of the candidates' ids.",
                candidates=[
                    {"id": ref.id, "kb_name": ref.kb_name, "path": ref.path} for ref in list(found)[:20]
                ],
            )
        return next(iter(found), None)

    def outlinks(self, entry: Entry) -> list[Link]:
        return link_graph.outlinks(self.catalog, [entry])

    def backlinks(self, entry: Entry) -> list[Link]:
        return link_graph.backlinks(self.catalog, entry)

    def link_rows(self, entry: Entry) -> dict[str, Any]:
        outlinks = link_graph.outlinks(self.catalog, [entry], attachments=True)
        return serializers.links(self.vocabulary, outlinks, link_graph.all_backlinks(self.catalog, entry))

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
        return [*map(self.worktrees.with_latest_status, entries)]

    def unmerged(
        self, kb_name: str | None = None, *, entry_type: str | Collection[str] | None = None
    ) -> list[Entry]:
        types = set(map(normal, _listed(entry_type)))
        return [
            entry
            for name in ([self.known(kb_name).name] if kb_name else self.kbs)
            for entry in self.worktrees.unmerged(name)
            if (not types or normal(entry.entry_type) in types) and not self.catalog.with_id(entry.id, name)
        ]

    def merge_status(self, entry: Entry) -> dict[str, Any]:
        return self.worktrees.merge_status(entry)

    def progress(self, item: Entry, *, diff: bool = False) -> dict[str, Any]:
        logs = [
            each
            for each in self.unmerged(item.kb_name, entry_type="work_log")
            if item.id in each.ids("item_id")
        ]
        logs += self.entries(item.kb_name, entry_type="work_log", where={"item_id": item.id})
        own = item if item.unmerged else self.get(item.id, item.kb_name)
        return progress_of(
            self.worktrees.standing(own), self.vocabulary.workflow(own), logs, self.root, diff=diff
        )

    def skipped(self, kb_name: str | None = None) -> dict[str, Any]:
        if not (files := self.catalog.unreadable(self.known(kb_name).name if kb_name else None)):
            return {}
        if len(files) > 1:
            current_call().warn("kb_qa_validate names every file that was skipped.")
        first = files[0]
        named = {
            "kb_name": first.kb_name,
            "path": first.path,
            "line": first.line or None,
            "cause": first.problem,
        }
        return {"skipped": len(files), "skipped_files": [without_unset(named)]}

    def not_entries(self, kbs: Sequence[KnowledgeBase]) -> dict[str, Any]:
        """With the entries and the skipped files, these account for every markdown file."""
        others = {str(kb.path) for kb in self.index.kbs.values()}
        paths = [
            f"{kb.name}:{path}" for kb in kbs for path in scan.passed_over(kb.path, others, kb.conventions)
        ]
        return (
            {"not_entries": {"count": len(paths), "paths": paths[:50], "why": _NOT_ENTRIES}} if paths else {}
        )

    def _look_again(self, kb: KnowledgeBase, entry_id: str) -> None:
        """A read does without a whole scan where only an id changed in place could have been missed."""
        if kb.name not in self._rescanned:
            self._rescanned.add(kb.name)
            if current_call().tier != "read" or self.index.may_lack_files(kb):
                self.index.sync(kb.name)
        if broken := self.catalog.claiming(entry_id, kb.name):
            self.index.sync(kb.name, [file.path for file in broken])

    def noted(self, kb: KnowledgeBase) -> KnowledgeBase:
        """The knowledge base, after a warning of whatever is wrong with its folder or its settings."""
        for fault in kb.conventions.faults:
            current_call().warn(f"{kb.name}: {fault}")
        if kb.problem:
            current_call().warn(f"The kb.yaml of {kb.name} is ignored. {kb.problem}")
        elif is_missing(kb):
            current_call().warn(_missing(kb))
        return kb

    def _differs(self, entry: Entry) -> bool:
        try:
            return signature((self.kbs[entry.kb_name].path / entry.path).lstat()) != self.catalog.signature(
                entry.key
            )
        except OSError:
            return True

    def _absence(self, entry_id: str, kb_names: list[str], suggest: bool) -> InvalidFrontmatter | NotFound:
        for file in (
            each for name in kb_names for each in self.catalog.claiming(entry_id, name) if each.problem
        ):
            message = f"{file.path} in {file.kb_name} cannot be read. {file.problem}"
            return InvalidFrontmatter(
                message, suggestion="Fix the file by hand.", path=file.path, line=file.line
            )
        message = f"There is no entry {entry_id[:200]!r}{f' in {kb_names[0]}' if len(kb_names) == 1 else ''}."
        if not suggest or entry_id.lower() in ("readme", "readme.md"):
            return NotFound(message, suggestion=_NOT_ENTRIES if suggest else None)
        named = [ref.id for _, _, ref in self.catalog.named([name_key(entry_id)]) if ref.kb_name in kb_names]
        similar = near(entry_id, self.catalog.ids(kb_names, entry_id, _NEAR_CANDIDATES))
        elsewhere = ", ".join(sorted(entry.kb_name for entry in self.catalog.with_id(entry_id)))
        suggestion = f"There is one in {elsewhere}." if elsewhere else "Find its id with kb_search."
        if any(self.catalog.attachments(name).named(entry_id) for name in kb_names):
            suggestion = f"It names an attachment or a file that is set aside. {_NOT_ENTRIES}"
        return NotFound(
            message,
            suggestion=suggestion,
            did_you_mean=list(dict.fromkeys(named + similar))[:3],
        )


def _names_for(written: str, kb: KnowledgeBase, root: Path) -> Iterator[list[str]]:
    """What to look a name up by. A whole path comes first, from the knowledge base, the project or the disk's top."""
    path = written.replace("\\", "/")
    if "/" in path or path != without_suffix(path):
        places = (Path(os.path.normpath(start / path)) for start in (kb.path, root))
        inside = [place.relative_to(kb.path).as_posix() for place in places if place.is_relative_to(kb.path)]
        yield [name_key(f"/{without_suffix(each)}") for each in (path.lstrip("/"), *inside)]
    yield [name_key(written) or " ", name_key(without_suffix(path))]


def _listed(value: str | Collection[str] | None) -> Collection[str]:
    return [value] if value and isinstance(value, str) else value or ()


def is_missing(kb: KnowledgeBase) -> bool:
    return kb.source != "default" and not (os.path.isdir(kb.path) and os.access(kb.path, os.R_OK))  # noqa: PTH112


def _missing(kb: KnowledgeBase) -> str:
    return f"The folder of the knowledge base {kb.name}, {kb.path}, is missing or cannot be read."
