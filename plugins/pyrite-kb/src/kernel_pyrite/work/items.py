"""The items of every workflow as one list, in the common statuses."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from kernel import Body, KernelError, NotFound, ValidationFailed, current_call, near
from kernel.kit.paging import capped, page_of, without_unset
from kernel_pyrite import serializers
from kernel_pyrite.model.entry import Entry, is_archived, name_key, normal
from kernel_pyrite.model.errors import Ambiguous
from kernel_pyrite.model.formats import backlog
from kernel_pyrite.model.times import instant_of
from kernel_pyrite.model.workflow import COMMON, Related, Workflow, lease_has_run_out
from kernel_pyrite.reader import ScopedReader
from kernel_pyrite.workflow import tasks
from kernel_pyrite.workflow.progress import open_questions
from kernel_pyrite.workflow.standing import LOG, Standing
from kernel_pyrite.workflow.unmerged import is_linked

Row = dict[str, Any]
_ORDER = ("review", "in_progress", "open", "blocked", "done")
_MOST_RELATED, _MOST_TO_MERGE = 50, 5
_EACH = "each"
"""Among the statuses: a page of each common one, as a board needs."""


@dataclass(frozen=True)
class Filters:
    status: str | None = None
    assignee: str | None = None
    kind: str | None = None
    label: str | None = None
    epic: str | None = None


def person(name: str) -> str:
    """What two names are compared by. Backlog.md's users write `@ana`."""
    return name_key(name).removeprefix("@")


def kind_of(item: Entry) -> str:
    return normal(item.text("kind")) or (
        "task" if item.entry_type.endswith("task") else normal(item.entry_type)
    )


class Items:
    """For one call."""

    def __init__(self, reader: ScopedReader) -> None:
        self.reader, self._statuses = reader, dict[tuple[str, str], str]()
        self.all = [item for kb in reader.chosen() for item in reader.work.items(kb.name)]
        self.all += reader.standing([each for each in reader.unmerged() if reader.vocabulary.workflow(each)])

    def workflow(self, item: Entry) -> Workflow:
        workflow = self.reader.vocabulary.workflow(item)
        assert workflow
        return workflow

    def status(self, item: Entry) -> str:
        if (key := (item.entry_type, item.status)) not in self._statuses:
            self._statuses[key] = self.workflow(item).common(item.status)
        return self._statuses[key]

    def find(self, name: str) -> Entry:
        """The item with this id, in any letter case. `KB:ID` tells two of one id apart."""
        wanted = name.strip()
        names = [(item, (item.id, f"{item.kb_name}:{item.id}")) for item in self.all]
        found = [item for item, each in names if wanted in each]
        found = found or [item for item, each in names if wanted.casefold() in map(str.casefold, each)]
        if len(found) > 1:
            candidates = [f"{item.kb_name}:{item.id}" for item in found[:20]]
            raise Ambiguous(
                f"Several items have the id {wanted!r}.",
                suggestion="Use one of the candidates.",
                candidates=candidates,
            )
        if found:
            return found[0]
        try:  # its file may be new, or unreadable
            entry = self.reader.get(wanted, suggest=False)
        except NotFound:
            similar = near(wanted, [item.id for item in self.all])
            raise NotFound(
                f"There is no item {wanted[:200]!r}.",
                suggestion="Find it with work_list.",
                did_you_mean=similar,
            ) from None
        if not self.reader.vocabulary.workflow(entry):
            raise NotFound(
                f"{entry.id} is a {entry.entry_type}, which has no workflow.",
                suggestion="Read it with kb_get.",
            )
        return self.reader.standing([entry])[0]

    def questions(self, item: Entry) -> list[Row]:
        worktrees = self.reader.worktrees
        return open_questions(worktrees.standing(item).records) if worktrees.may_have_moved(item) else []

    def is_ready(self, item: Entry) -> bool:
        """Whether it is free, and waits for no other item and no answer."""
        is_free = self.workflow(item).is_free(item) and not is_archived(item)
        return is_free and self.reader.work.is_ready(item) and not self.questions(item)

    def in_order(self, items: Iterable[Entry]) -> list[Entry]:
        """By status, then the one to take first. Done items are in order of their last change, newest first."""

        def key(item: Entry) -> tuple[Any, ...]:
            status = self.status(item)
            if status == "done":
                return len(_ORDER), -(instant_of(item.updated_at) or 0)
            is_first = self.is_ready(item) if status == "open" else lease_has_run_out(item)
            return _ORDER.index(status), not is_first, *urgency(item)

        return sorted(items, key=key)

    def listing(self, filters: Filters, limit: int, offset: int) -> Row:
        matching, limit = self._matching(filters), capped(limit)
        statuses = {normal(each) for each in (filters.status or "").split(",")} - {""}
        found = self.in_order(self._with_status(matching, statuses))
        if unseen := unwritten_moves(self.reader):
            current_call().warn(str(unseen))
        counts = Counter(map(self.status, matching))
        asked = [
            {"item": item.id, **question}
            for item in matching
            if self.status(item) != "done"
            for question in self.questions(item)
        ]
        # With `each`, the limit and the offset apply to every status by itself.
        lanes = [[*lane] for _, lane in groupby(found, self.status)] if _EACH in statuses else [found]
        rows = [self.row(item) for lane in lanes for item in lane[offset : offset + limit]]
        paged = page_of("items", rows, len(found), limit, offset)
        paged["has_more"] = any(len(lane) > offset + limit for lane in lanes)
        head = serializers.first("questions", asked, _MOST_RELATED, dict)
        head |= serializers.first("to_merge", self._to_merge(matching), _MOST_TO_MERGE, self.row)
        return (
            head | {"counts": {status: counts[status] for status in COMMON}} | paged | self.reader.skipped()
        )

    def row(self, item: Entry) -> Row:
        work, status = self.reader.work, self.status(item)
        word = item.text("own_status") or item.written_status
        is_done, can_be_ready = status == "done", status == "open" or self.workflow(item).is_free(item)
        return without_unset(
            {
                "id": item.id,
                "title": item.title,
                "status": status,
                "own_status": word if normal(word) != status else None,
                "kind": kind_of(item),
                "priority": item.fields.get("priority"),
                "assignee": item.holder,
                "labels": item.tags,
                "epic": next((_id(each) for each in work.parents(item)), None),
                "ready": self.is_ready(item) if can_be_ready else None,
                "blocked_by": None if is_done else [*map(_id, work.open_blockers(item))],
                "needs_merge_of": None if is_done else [each.id for each in work.unmerged_blockers(item)],
                "open_questions": len(self.questions(item)) or None,
                "lease_expires_at": item.text("lease_expires_at"),
                "lease_expired": lease_has_run_out(item) or None,
                **self._place(item),
                "kb_name": item.kb_name,
                "read_only": not is_writable(self.reader, item) or None,
            }
        )

    def whole(self, item: Entry, *, diff: bool = False, limit: int = 20, offset: int = 0) -> Row:
        """One item with the last `limit` lines of its log. `offset` is in the diff if asked for, else the body."""
        work, worktrees = self.reader.work, self.reader.worktrees
        own = item if item.unmerged else self.reader.get(item.id, item.kb_name)
        standing, progress = worktrees.standing(own), self.reader.progress(own, diff=diff)
        if "diff" in progress.get("changes", ()):
            progress["changes"]["diff"] = Body(progress["changes"]["diff"], offset, 20_000)
        item, log = standing.entry, progress["log"]
        progress |= {"log": log[-limit:], "more_log": len(log[:-limit]) or None}
        dependents = [
            each
            for each in work.items(item.kb_name)
            if any(blocker.entry and blocker.entry.key == item.key for blocker in work.blockers(each))
        ]
        related = {
            "blockers": work.blockers(item),
            "dependents": [Related(each.id, each) for each in dependents],
            "children": [Related(each.id, each) for each in work.children(item)],
        }
        moves = self.workflow(item).allowed_moves(item) if is_writable(self.reader, item) else []
        reply = self.row(item) | {"body": Body(standing.newest.body, 0 if diff else offset), "moves": moves}
        for name, found in related.items():
            reply |= serializers.first(name, found, _MOST_RELATED, self._related)
        path = str(self.reader.kbs[item.kb_name].path / item.path)
        # The diff comes before the log, so that a long log cannot use up the reply's budget.
        changes = {"changes": progress.pop("changes", None)}
        return without_unset(reply | {"file_path": None if item.unmerged else path} | changes | progress)

    def _related(self, related: Related) -> Row:
        if not (entry := related.entry):
            return {"id": related.id, "missing": True}
        workflow = self.reader.vocabulary.workflow(entry)
        status = workflow.common(entry.status) if workflow else entry.status
        return without_unset({"id": entry.id, "title": entry.title, "status": status, **self._place(entry)})

    def _to_merge(self, items: Iterable[Entry]) -> list[Entry]:
        """Work that was finished elsewhere. Only the main worktree is told, since that is where it is merged."""
        done = [each for each in items if each.elsewhere and each.status in self.workflow(each).settled[:1]]
        return self.in_order(done) if done and not is_linked(self.reader.root) else []

    def _place(self, item: Entry) -> Row:
        is_unmerged = item.unmerged or (item.elsewhere and self.reader.vocabulary.is_over(item))
        return {"worktree": item.worktree, "branch": item.branch, "unmerged": bool(is_unmerged) or None}

    def _matching(self, filters: Filters) -> list[Entry]:
        found = [item for item in self.all if not is_archived(item)]
        if filters.epic:
            inside = {each.key for each in tasks.walk(self.find(filters.epic), self.reader.work.children)}
            found = [item for item in found if item.key in inside]
        for name, asked, values in (
            ("assignee", filters.assignee, lambda item: item.texts("assignee")),
            ("kind", filters.kind, lambda item: [kind_of(item), item.entry_type]),
            ("label", filters.label, lambda item: item.tags),
        ):
            if asked:
                _warn_if_unused(name, asked, {value for item in self.all for value in values(item)})
                found = [item for item in found if _word(asked) in map(_word, values(item))]
        return found

    def _with_status(self, items: Sequence[Entry], asked: set[str]) -> list[Entry]:
        default = set(COMMON) if _EACH in asked else set(COMMON) - {"done"}
        wanted = asked - {_EACH} or default
        if wanted <= set(COMMON):
            return [item for item in items if self.status(item) in wanted]
        words = [word for kb in self.reader.kbs.values() for word, _ in kb.conventions.statuses]
        words += [word for item in self.all for word in (item.status, *self.workflow(item).moves)]
        known = list(dict.fromkeys([*COMMON, "ready", "all", *map(normal, filter(None, words))]))
        if unknown := sorted(wanted - set(known)):
            raise ValidationFailed(
                f"No item can have the status {unknown[0][:100]!r}.", field="status", choices=known
            )
        own_words = wanted - set(COMMON)
        return [
            item
            for item in items
            if not wanted.isdisjoint(("all", self.status(item)))
            or not own_words.isdisjoint((item.status, normal(item.text("own_status"))))
            or ("ready" in wanted and self.is_ready(item))
        ]


def urgency(item: Entry) -> tuple[float, float, float]:
    """Priority, then rank, then the due date. Items come oldest first and sorting is stable, so age breaks a tie."""
    return (
        -tasks.priority(item),
        item.number("rank") or float("inf"),
        instant_of(item.text("due_date")) or float("inf"),
    )


def files_behind(reader: ScopedReader) -> list[Standing]:
    """The items whose file can take a move that is so far only in a record."""
    # The graph's items have their latest status. Only a logged move can be one that the file lacks.
    logged = [each for name in reader.kbs for each in reader.work.items(name) if LOG in each.fields]
    moved = reader.catalog.entries([each.key for each in logged if reader.worktrees.may_have_moved(each)])
    standings = map(reader.worktrees.standing, moved)
    return [each for each in standings if each.is_behind and is_writable(reader, each.entry)]


def unwritten_moves(reader: ScopedReader) -> KernelError | None:
    """The reminder to run `kernel work --sync`. Moves whose records are not merged yet do not count."""
    if not (behind := [each.entry.id for each in files_behind(reader) if not each.moves[-1].place]):
        return None
    message = f"Other programs show an old status for {', '.join(behind[:10])}: the latest move is only in a record."
    return KernelError(message, suggestion="`kernel work --sync` writes it into the item's file.")


def is_writable(reader: ScopedReader, item: Entry) -> bool:
    kb = reader.kbs[item.kb_name]
    return not kb.read_only or kb.conventions.format == backlog.FORMAT


def _id(related: Related) -> str:
    return related.entry.id if related.entry else related.id


def _word(text: str) -> str:
    return normal(person(text))


def _warn_if_unused(name: str, asked: str, in_use: Collection[str]) -> None:
    if _word(asked) not in map(_word, in_use):
        known = ", ".join(sorted(in_use)[:30]) or "none"
        current_call().warn(f"No item has the {name} {asked[:100]!r}. In use: {known}.")
