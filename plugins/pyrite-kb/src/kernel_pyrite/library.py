"""The pack's state, and the one place where a token's scope is applied."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from kernel import Context, current_call
from kernel_pyrite.index.jobs import Jobs
from kernel_pyrite.index.synchronizer import IndexSynchronizer
from kernel_pyrite.integration.extensions import gather_vocabulary
from kernel_pyrite.reader import ScopedReader
from kernel_pyrite.search.semantic.service import SemanticSearch

if TYPE_CHECKING:
    from kernel_pyrite.writing.edit import Edit


class Library:
    def __init__(self, context: Context) -> None:
        self.context = context
        self.vocabulary = gather_vocabulary(context)
        self.jobs = Jobs()
        self._index = IndexSynchronizer(context)
        self.semantic = SemanticSearch(context, self._index)

    @contextmanager
    def opened(self) -> Iterator[Library]:
        try:
            self._index.start()
            yield self
        finally:
            self.semantic.close()
            self.jobs.wait()
            self._index.close()

    def read(self) -> ScopedReader:
        """The knowledge bases that the caller may see. To that reader, the others do not exist."""
        self._index.catch_up()
        call = current_call()
        kbs = {name: kb for name, kb in self._index.kbs.items() if call.caller.allows("kb", name)}
        for note in () if "kb" in call.caller.scopes else self._index.notes:
            call.warn(note)
        return ScopedReader(self._index, self.vocabulary, kbs, self.context)

    def scoped_folders(self) -> dict[Path, bool]:
        caller = current_call().caller
        return {kb.path: caller.allows("kb", name) for name, kb in self._index.kbs.items()}

    @contextmanager
    def edit(self, kb_name: str) -> Iterator[Edit]:
        with self.edit_several([kb_name]) as (edit,):
            yield edit

    @contextmanager
    def edit_several(self, kb_names: Sequence[str]) -> Iterator[list[Edit]]:
        from kernel_pyrite.writing.transaction import editing

        with editing(self.read(), kb_names) as edits:
            yield edits
