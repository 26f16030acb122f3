"""The hook through which any pack adds a language. Implement it with `kernel.hookimpl`."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Protocol

from kernel import hookspec

if TYPE_CHECKING:
    from kernel_notes.source.syntax.base import Language


class Hooks(Protocol):
    @hookspec
    def notes_languages(self) -> Iterable[Language]:
        """Languages to parse, for their definitions, references and imports."""
