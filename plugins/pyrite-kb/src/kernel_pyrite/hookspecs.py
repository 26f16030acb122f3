"""The hooks through which any pack extends knowledge bases. Implement them with `kernel.hookimpl`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, Protocol

from kernel import hookspec
from kernel_pyrite.model.entry import Entry
from kernel_pyrite.model.knowledge_base import KnowledgeBase
from kernel_pyrite.model.protocols import Edit, Reader
from kernel_pyrite.model.vocabulary import Checker, EntryType, Relation, Template


class Hooks(Protocol):
    @hookspec
    def pyrite_entry_types(self) -> Iterable[EntryType]:
        """Types of entry, with their folders and fields."""

    @hookspec
    def pyrite_relations(self) -> Iterable[Relation]:
        """Kinds of link, with their inverses."""

    @hookspec
    def pyrite_checkers(self) -> Iterable[Checker]:
        """Checks that rubrics can name."""

    @hookspec
    def pyrite_templates(self) -> Iterable[Template]:
        """What `kernel kb init --template` can start from."""

    @hookspec
    def pyrite_orient(self, reader: Reader, kb: KnowledgeBase) -> Mapping[str, Any] | None:
        """Keys to add to kb_orient's reply."""

    @hookspec
    def pyrite_before_save(
        self, edit: Edit, before: Entry | None, after: Entry | None, override: bool
    ) -> Mapping[str, Any] | None:
        """Raise a `KernelError` to refuse a change, or return fields to set too. None is a new or a deleted entry.

        `override` is true where a status is set outside its workflow's moves.
        """

    @hookspec
    def pyrite_after_save(self, reader: Reader, before: Entry | None, after: Entry | None) -> None:
        """Runs for each entry once its file is saved and the locks are free. An error becomes a warning."""
