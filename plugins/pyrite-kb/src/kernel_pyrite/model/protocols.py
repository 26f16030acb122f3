"""What other packs can do with knowledge bases. `kernel_pyrite.api` offers these under the same names."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol

from kernel_pyrite.model.entry import Entry, Link
from kernel_pyrite.model.knowledge_base import KnowledgeBase
from kernel_pyrite.model.workflow import Related


class Library(Protocol):
    def read(self) -> Reader:
        """What the caller may see. Take a new one for each call."""

    def edit(self, kb_name: str) -> AbstractContextManager[Edit]:
        """Lock a knowledge base. All changes are saved when the block ends, or none if it raises."""


class Reader(Protocol):
    def kb(self, name: str) -> KnowledgeBase:
        """One knowledge base, or KB_NOT_FOUND."""

    def chosen(self, name: str | None = None) -> list[KnowledgeBase]:
        """The named knowledge base, or all of them."""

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
        """The matching entries, oldest first or in rising order of a field. A body is fetched when it is first used.

        `where` filters on any fields, as it does in kb_list_entries.
        """

    def counts(self, field: str, kb_name: str | None = None) -> list[tuple[Any, int]]:
        """Each value of a field with the number of entries that have it, the commonest first."""

    def search(
        self,
        query: str,
        kb_name: str | None = None,
        *,
        entry_type: str | None = None,
        where: Mapping[str, Any] | None = None,
        limit: int = 20,
    ) -> list[Entry]:
        """The best matches for a query in kb_search's language, by keywords."""

    @property
    def work(self) -> Work:
        """The entries whose type has a workflow, and how they wait for each other."""

    def get(self, entry_id: str, kb_name: str | None = None) -> Entry:
        """One entry, or NOT_FOUND with near ids, AMBIGUOUS or INVALID_FRONTMATTER."""

    def find(self, entry_id: str, kb_name: str | None = None) -> Entry | None:
        """Like `get`, but quick to answer None."""

    def outlinks(self, entry: Entry) -> list[Link]:
        """The links that an entry states, in its frontmatter and its body."""

    def backlinks(self, entry: Entry) -> list[Link]:
        """The links that lead to an entry, with the relation as their source states it."""

    def link_rows(self, entry: Entry) -> dict[str, Any]:
        """The keys `outlinks` and `backlinks` for a reply, as kb_get has them."""

    def inverse(self, relation: str) -> str | None:
        """What a relation is called from its other end, if any pack says."""

    def check(self, checker: str, entry: Entry, params: Mapping[str, Any] | None = None) -> str | None:
        """What a checker of any pack finds wrong, or None. An unknown one is VALIDATION_FAILED."""

    def standing(self, entries: Sequence[Entry]) -> list[Entry]:
        """The entries with the status and holder of their latest move in any worktree or on any branch."""

    def merge_status(self, entry: Entry) -> dict[str, Any]:
        """For a reply: `unmerged` if the entry is only in another worktree, `unmerged_edit` if it is changed there."""

    def unmerged(
        self, kb_name: str | None = None, *, entry_type: str | Collection[str] | None = None
    ) -> list[Entry]:
        """The entries that other worktrees have added and this one lacks, each with its `worktree` and `branch`."""

    def progress(self, item: Entry) -> dict[str, Any]:
        """The keys `criteria`, `questions`, `log` and `changes` for a reply, as work_list has them for one item."""

    def skipped(self, kb_name: str | None = None) -> dict[str, Any]:
        """The keys to add to a listing if some files could not be read."""


class Work(Protocol):
    """Blockers, parents and children as one call first finds them, with each status as `Reader.standing` gives it."""

    def items(self, kb_name: str) -> list[Entry]:
        """A knowledge base's entries whose type has a workflow, oldest first."""

    def blockers(self, entry: Entry) -> list[Related]:
        """What the entry says that it waits for, resolved or not."""

    def open_blockers(self, entry: Entry) -> list[Related]:
        """The blockers that are not resolved."""

    def children(self, entry: Entry) -> list[Entry]:
        """The items that are part of this one."""

    def is_resolved(self, entry: Entry | None) -> bool:
        """Whether an entry of any type no longer blocks. None, a missing or unreadable entry, still blocks."""

    def is_ready(self, entry: Entry) -> bool:
        """Whether work can start: nothing blocks it, and its children are resolved."""


class Edit(Protocol):
    """Changes to one locked knowledge base. Each method reads the file afresh, and sees what is staged."""

    @property
    def kb(self) -> KnowledgeBase:
        """The knowledge base being changed."""

    @property
    def reader(self) -> Reader:
        """For links and other knowledge bases. It does not see what is staged."""

    def get(self, entry_id: str) -> Entry:
        """One entry, with its status and holder as `Reader.standing` gives them."""

    def entries(self, entry_type: str | Collection[str]) -> list[Entry]:
        """All entries of a type, from a new scan of the folder. No other writer can add one meanwhile."""

    def unreadable(self) -> dict[str, str]:
        """The path and presumed id of each file that cannot be read, so that their numbers are not reused."""

    def file_names(self, entry_type: str) -> set[str]:
        """The markdown files' names under a type's folder, here and in the repository's other worktrees.

        Those are locked too, so a number that is in none of these names will not clash at a merge.
        """

    def create(
        self,
        entry_type: str,
        title: str,
        *,
        body: str = "",
        fields: Mapping[str, Any] | None = None,
        entry_id: str | None = None,
        file_name: str | None = None,
        allow_undeclared: bool = False,
        folder: str | None = None,
    ) -> Entry:
        """A new entry in `folder` or else its type's, or ENTRY_EXISTS. A field that is None is left out."""

    def update(
        self,
        entry_id: str,
        fields: Mapping[str, Any],
        *,
        body: str | None = None,
        remove: Collection[str] = (),
    ) -> Entry:
        """Set and remove fields, or replace the body. Only their lines change.

        Under a workflow, a new `status` is set as `move` does. Taking the entry from its holder draws a warning.
        """

    def link(
        self, entry_id: str, target_id: str, relation: str, *, target_kb: str | None = None, note: str = ""
    ) -> bool:
        """Add to an entry's `links`. False if that link is there already. The target is not checked."""

    def claim(
        self,
        entry_id: str,
        assignee: str,
        *,
        free: Collection[str] | None = None,
        held: Sequence[str] | None = None,
        lease_minutes: float | None = None,
    ) -> Entry:
        """Move an entry from a `free` status to `held[0]`, for exactly one caller over all processes and worktrees.

        Both default to those of the type's workflow. One in a `held` status is free once its lease has run out.
        Anything else is CONFLICT, with `current_status` and `assignee`.
        """

    def transition(
        self, entry_id: str, status: str, *, reason: str = "", by: str = "", holder: str | None = None
    ) -> Entry:
        """Make a move of the type's workflow, or refuse it. `holder` is checked as by `check_holder`."""

    def check_holder(self, entry_id: str, holder: str | None) -> Entry:
        """The entry, or CONFLICT if `holder` does not hold it. With None, a caller that may not hold it is warned."""

    def move(
        self,
        entry_id: str,
        status: str,
        *,
        reason: str = "",
        by: str = "",
        release: bool = False,
        keep_lease: bool = False,
    ) -> Entry:
        """Set the status and log the move, which other worktrees then see. One that the workflow lacks draws a warning.

        `release` also clears the assignee. A lease ends, unless `keep_lease` renews it.
        """

    def renew(self, entry_id: str) -> Entry:
        """Start the entry's lease anew, if it has one."""
