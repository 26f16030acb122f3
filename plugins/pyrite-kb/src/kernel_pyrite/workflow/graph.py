"""How work waits for other work: blockers, parents and children, as each type's workflow declares them."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from itertools import groupby

from kernel_pyrite.index import link_graph
from kernel_pyrite.index.catalog import Catalog
from kernel_pyrite.model.entry import Entry, normal
from kernel_pyrite.model.formats import backlog
from kernel_pyrite.model.links import declared_link, link_items
from kernel_pyrite.model.vocabulary import Vocabulary
from kernel_pyrite.model.workflow import FINISHED, Related
from kernel_pyrite.workflow.worktrees import Worktrees

_Key = tuple[str, str]
"""A knowledge base and an id."""
_Step = tuple[str, _Key]
"""The start or the end of the work on an item."""
_IN_FORCE = ("", "accepted", "approved", "deprecated")
"""An entry without a workflow, such as a decision, stops blocking with one of these."""
_MOST_CYCLES = 10


class WorkGraph:
    """Each part is read when it is first needed. Every walk is linear, and copes with cycles."""

    def __init__(
        self, catalog: Catalog, vocabulary: Vocabulary, worktrees: Worktrees, staged: Sequence[Entry]
    ) -> None:
        self._catalog, self._vocabulary, self._worktrees = catalog, vocabulary, worktrees
        self._staged = {_key(entry): entry for entry in staged}
        self._families: dict[str, _Family] = {}
        self._may_start: dict[_Key, bool] = {}

    def items(self, kb_name: str) -> list[Entry]:
        return list(self._family(kb_name).items.values())

    def blockers(self, entry: Entry) -> list[Related]:
        workflow = self._vocabulary.workflow(entry)
        keys = self._named_by(entry, workflow.blocker_fields, workflow.blocker_relations) if workflow else []
        return [Related(key[1], self._find(key)) for key in keys]

    def open_blockers(self, entry: Entry) -> list[Related]:
        return [each for each in self.blockers(entry) if not self.is_resolved(each.entry)]

    def unmerged_blockers(self, entry: Entry) -> list[Entry]:
        """The blockers that are resolved in another worktree or on another branch, but not yet here."""
        found = (each.entry for each in self.blockers(entry) if each.entry)
        return [each for each in found if each.elsewhere and self.is_resolved(each)]

    def parents(self, entry: Entry) -> list[Related]:
        workflow, family = self._vocabulary.workflow(entry), self._family(entry.kb_name)
        keys = self._named_by(entry, workflow.parent_fields, workflow.parent_relations) if workflow else []
        return [Related(key[1], self._find(key) or family.titled.get(normal(key[1]))) for key in keys]

    def children(self, entry: Entry) -> list[Entry]:
        return self._family(entry.kb_name).children.get(entry.id, [])

    def is_resolved(self, entry: Entry | None) -> bool:
        if entry is None:
            return False
        if not (workflow := self._vocabulary.workflow(entry)):
            return entry.status in (*FINISHED, *_IN_FORCE)
        if workflow.is_settled(entry):
            return True
        is_nested_parent = workflow.nested and bool(self.children(entry))
        return is_nested_parent and entry.id in self._family(entry.kb_name).resolved

    def is_ready(self, entry: Entry) -> bool:
        return all(map(self.is_resolved, self.children(entry))) and self._is_unblocked(entry)

    def cycles(self, kb_name: str) -> Iterator[list[str]]:
        """The ids of items that wait for each other in a circle, each list ending where it began."""
        steps = [(phase, _key(item)) for item in self.items(kb_name) for phase in ("start", "end")]
        waits = {step: self._waits_for(step) for step in steps}
        for _ in range(_MOST_CYCLES):
            try:
                TopologicalSorter(waits).prepare()
            except CycleError as error:
                yield _ids(error.args[1][::-1])
                waits |= {(phase, key): [] for _, key in error.args[1] for phase in ("start", "end")}
            else:
                return

    def cycle_through(self, entry: Entry) -> list[str]:
        """The ids of a circle that the entry is part of, or none."""
        for origin in (("start", _key(entry)), ("end", _key(entry))):
            came_from: dict[_Step, _Step] = {}
            waiting = [origin]
            for step in waiting:
                for following in self._waits_for(step):
                    if following not in came_from:
                        came_from[following] = step
                        waiting.append(following)
            if origin in came_from:
                circle = [origin, came_from[origin]]
                while circle[-1] != origin:
                    circle.append(came_from[circle[-1]])
                return _ids(circle[::-1])
        return []

    def _waits_for(self, step: _Step) -> list[_Step]:
        phase, key = step
        entry = self._find(key)
        if not entry or not (workflow := self._vocabulary.workflow(entry)) or workflow.is_settled(entry):
            return []
        if phase == "end":
            return [("start", key), *(("end", _key(child)) for child in self.children(entry))]
        inherited = [("start", _key(parent)) for parent in self._nested_parents(entry)]
        return [*(("end", _key(each.entry)) for each in self.blockers(entry) if each.entry), *inherited]

    def _nested_parents(self, entry: Entry) -> list[Entry]:
        workflow = self._vocabulary.workflow(entry)
        parents = self.parents(entry) if workflow and workflow.nested else []
        return [each.entry for each in parents if each.entry]

    def _is_unblocked(self, entry: Entry) -> bool:
        """Whether nothing blocks it or a parent whose blockers it shares, and none of those is cancelled."""
        if not self._nested_parents(entry):
            return entry.status != "cancelled" and not self.open_blockers(entry)
        known, waiting = self._may_start, [(entry, False)]
        while waiting:
            each, has_parents_done = waiting.pop()
            if has_parents_done:
                parents = all(known[_key(parent)] for parent in self._nested_parents(each))
                known[_key(each)] = parents and each.status != "cancelled" and not self.open_blockers(each)
            elif _key(each) not in known:
                known[_key(each)] = False  # it stays so if its parents lead back to it
                waiting += [(each, True), *((parent, False) for parent in self._nested_parents(each))]
        return known[_key(entry)]

    def _named_by(self, entry: Entry, fields: Sequence[str], relations: Sequence[str]) -> list[_Key]:
        linked = [key for relation in relations for key in self._links.get((_key(entry), relation), ())]
        stated = [(entry.kb_name, each) for name in fields for each in entry.ids(name)]
        return list(dict.fromkeys([*linked, *stated]))

    def _find(self, key: _Key) -> Entry | None:
        kb_name, entry_id = key
        if kb_name in self._families and (item := self._families[kb_name].items.get(entry_id)):
            return item
        if (kb := self._catalog.kbs.get(kb_name)) and kb.conventions.format == backlog.FORMAT:
            return self._family(kb_name).numbered.get(backlog.number_of(entry_id))
        found = [self._staged[key]] if key in self._staged else self._catalog.with_id(entry_id, kb_name)
        return self._worktrees.with_latest_status(found[0]) if found else None

    def _family(self, kb_name: str) -> "_Family":
        if kb_name not in self._families:
            saved = self._catalog.of_type(kb_name, list(self._vocabulary.workflows))
            staged = [
                each
                for each in self._staged.values()
                if each.kb_name == kb_name and self._vocabulary.workflow(each)
            ]
            items = {each.id: self._worktrees.with_latest_status(each) for each in (*saved, *staged)}
            self._families[kb_name] = _Family(items, self.parents, self._vocabulary)
        return self._families[kb_name]

    @cached_property
    def _links(self) -> dict[tuple[_Key, str], list[_Key]]:
        """The other ends of an entry's links of one relation, whichever end states them."""
        workflows = self._vocabulary.workflows.values()
        relations = {name for each in workflows for name in (*each.blocker_relations, *each.parent_relations)}
        relations |= {self._vocabulary.inverse(name) or name for name in relations}
        saved = link_graph.resolved(self._catalog, self._catalog.links_of_kind(relations))
        links = [
            ((e.source.kb_name, e.source.id), e.relation, (e.target.kb_name, e.target.id)) for e in saved
        ]
        links = [link for link in links if link[0] not in self._staged] + [
            (key, link.relation, (link.kb or key[0], link.target))
            for key, entry in self._staged.items()
            for link in filter(None, map(declared_link, link_items(entry.fields.get("links"))))
        ]
        found = defaultdict(list)
        for source, relation, target in links:
            found[source, normal(relation)].append(target)
            found[target, self._vocabulary.inverse(normal(relation)) or ""].append(source)
        return found


class _Family:
    """One knowledge base's items, as parents and children."""

    def __init__(
        self, items: dict[str, Entry], parents: Callable[[Entry], list[Related]], vocabulary: Vocabulary
    ) -> None:
        self.items, self._parents, self._vocabulary = items, parents, vocabulary

    @cached_property
    def titled(self) -> dict[str, Entry]:
        """People also name a parent by its title."""
        return {normal(name): item for item in self.items.values() for name in (item.title, item.id)}

    @cached_property
    def numbered(self) -> dict[str, Entry]:
        return {backlog.number_of(item.id): item for item in self.items.values()}

    @cached_property
    def children(self) -> dict[str, list[Entry]]:
        found = defaultdict(list)
        for item in self.items.values():
            for parent_id in self._parent_ids(item):
                found[parent_id].append(item)
        return found

    @cached_property
    def resolved(self) -> set[str]:
        """The settled items, and each nested parent all of whose children are among these."""
        workflows = {item.id: w for item in self.items.values() if (w := self._vocabulary.workflow(item))}
        resolved = [item.id for item in self.items.values() if workflows[item.id].is_settled(item)]
        unresolved_children, known = {name: len(each) for name, each in self.children.items()}, set(resolved)
        for item_id in resolved:
            for parent in self._parent_ids(self.items[item_id]):
                unresolved_children[parent] -= 1
                is_nested = parent in workflows and workflows[parent].nested
                if is_nested and not unresolved_children[parent] and parent not in known:
                    known.add(parent)
                    resolved.append(parent)
        return known

    def _parent_ids(self, item: Entry) -> set[str]:
        return {
            each.entry.id for each in self._parents(item) if each.entry and each.entry.kb_name == item.kb_name
        }


def _key(entry: Entry) -> _Key:
    return entry.kb_name, entry.id


def _ids(steps: Iterable[_Step]) -> list[str]:
    ids = [entry_id for entry_id, _ in groupby(key[1] for _, key in steps)]
    return ids if len(ids) > 1 else ids * 2
