"""The pack's state, and the one place where a token's scope is applied."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from kernel import Context, current_call
from kernel_pyrite.extensions import gather_vocabulary
from kernel_pyrite.index.keeper import Keeper
from kernel_pyrite.jobs import Jobs
from kernel_pyrite.semantic.meaning import Meaning
from kernel_pyrite.view import View

if TYPE_CHECKING:
    from kernel_pyrite.writing.edit import Edit


class Library:
    def __init__(self, context: Context) -> None:
        self.context = context
        self.vocabulary = gather_vocabulary(context)
        self.jobs = Jobs()
        self._keeper = Keeper(context)
        self.meaning = Meaning(context, self._keeper)

    @contextmanager
    def opened(self) -> Iterator[Library]:
        try:
            self._keeper.start()
            yield self
        finally:
            self.meaning.close()
            self.jobs.wait()
            self._keeper.close()

    def read(self) -> View:
        """The knowledge bases that the caller may see. To that view, the others do not exist."""
        self._keeper.catch_up()
        call = current_call()
        kbs = {name: kb for name, kb in self._keeper.kbs.items() if call.caller.allows("kb", name)}
        for note in () if "kb" in call.caller.scopes else self._keeper.notes:
            call.warn(note)
        return View(self._keeper, self.vocabulary, kbs, self.context)

    def scoped_folders(self) -> dict[Path, bool]:
        caller = current_call().caller
        return {kb.path: caller.allows("kb", name) for name, kb in self._keeper.kbs.items()}

    @contextmanager
    def edit(self, kb_name: str) -> Iterator[Edit]:
        with self.edit_several([kb_name]) as (edit,):
            yield edit

    @contextmanager
    def edit_several(self, kb_names: Sequence[str]) -> Iterator[list[Edit]]:
        from kernel_pyrite.writing.locking import editing

        with editing(self.read(), kb_names) as edits:
            yield edits
