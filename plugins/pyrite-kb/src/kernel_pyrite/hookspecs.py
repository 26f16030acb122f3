"""The hooks through which any pack extends knowledge bases. Implement them with `kernel.hookimpl`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, Protocol

from kernel import hookspec

if TYPE_CHECKING:
    from kernel_pyrite.api import Checker, EntryType, KnowledgeBase, Reader, Relation, Template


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
