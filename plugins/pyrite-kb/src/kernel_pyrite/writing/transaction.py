"""Take the locks, hand out edits, then save and index what they staged."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

from kernel import KernelError, ReadOnly, Unreadable, current_call
from kernel.kit.git import Checkout
from kernel.kit.writes import commit_together, folder_lock, folder_stamp, transactions
from kernel_pyrite.model.entry import Entry
from kernel_pyrite.model.formats import backlog
from kernel_pyrite.model.knowledge_base import KnowledgeBase, describe
from kernel_pyrite.reader import ScopedReader
from kernel_pyrite.workflow.rules import ClaimsMade
from kernel_pyrite.workflow.unmerged import registry_of
from kernel_pyrite.writing.commits import warn_if_ignored
from kernel_pyrite.writing.edit import Edit


def writable(reader: ScopedReader, kb_name: str, *, for_work: bool = False) -> KnowledgeBase:
    """The knowledge base with its kb.yaml as it is now. Only the work tools know how to write Backlog.md's files."""
    kb = reader.kb(kb_name)
    if for_work and kb.conventions.format == backlog.FORMAT:
        return kb
    if kb.conventions.format:
        raise ReadOnly(f"The files of {kb.name} are another tool's.", suggestion=kb.description)
    now = describe(kb.path, {})
    if (now.config, now.problem, now.conventions) != (kb.config, kb.problem, kb.conventions):
        reader.index.refresh()
        kb = reader.noted(reader.index.kbs.get(kb.name, kb))
    if kb.read_only:
        raise ReadOnly(
            f"The knowledge base {kb.name} is read-only.", suggestion="kb_list shows which are not."
        )
    if kb.problem:
        raise Unreadable(
            f"{kb.name} takes no writes while its rules cannot be read. {kb.problem}",
            suggestion="Fix kb.yaml.",
        )
    return kb


@contextmanager
def editing(
    reader: ScopedReader, kb_names: Sequence[str], claims: ClaimsMade, *, for_work: bool = False
) -> Iterator[list[Edit]]:
    kbs = [writable(reader, name, for_work=for_work) for name in kb_names]
    registries = {registry_of(checkout) for kb in kbs if (checkout := Checkout.find(kb.path))}
    with ExitStack() as locks:
        # Every process takes its locks in this order, so no two can wait for each other.
        for registry in sorted(each for each in registries if each.is_dir()):
            locks.enter_context(folder_lock(registry))
        parts = locks.enter_context(transactions([kb.path for kb in kbs]))
        for kb in kbs:
            locks.enter_context(reader.index.writing(kb))
            if kb.source == "default" and reader.catalog.is_empty(kb.name):
                current_call().warn(_outside_git(reader, kb))
        edits = [Edit(reader, kb, files, claims) for kb, files in zip(kbs, parts, strict=True)]
        yield edits
        _save(reader, edits)
    for before, after in (change for edit in edits for change in edit.changes.values()):
        _after_save(reader, before, after)


def _after_save(reader: ScopedReader, before: Entry | None, after: Entry | None) -> None:
    try:
        reader.context.call_hook("pyrite_after_save", reader=reader, before=before, after=after)
    except Exception as error:  # the write is done, and a refusal would make the caller repeat it
        logging.getLogger("kernel.pyrite-kb").warning("pyrite_after_save failed", exc_info=error)
        cause = error if isinstance(error, KernelError) else type(error).__name__
        current_call().warn(f"The change is saved, but a pack's pyrite_after_save failed: {cause}")


def _save(reader: ScopedReader, edits: Sequence[Edit]) -> None:
    call, stamps = current_call(), [folder_stamp(edit.kb.path) for edit in edits]
    new = [path for edit in edits for path in edit.files.new_files()]
    changed = commit_together([edit.files for edit in edits])
    for edit, stamp in zip(edits, stamps, strict=True):
        for violation in edit.take_warnings():
            call.warn(str(violation))
        folder = edit.files.folder
        if paths := [path.relative_to(folder).as_posix() for path in changed if path.is_relative_to(folder)]:
            try:
                reader.index.record(edit.kb, paths, edit.edited(), stamp)
            except KernelError as error:
                # The files are the truth, so the write is kept. A refusal would make the caller repeat it.
                call.warn(f"The change is saved, but not yet indexed. {error}")
    warn_if_ignored(new)


def _outside_git(reader: ScopedReader, default: KnowledgeBase) -> str:
    if vault := next((kb for kb in reader.kbs.values() if kb.source == "vault"), None):
        return f"Entries of default go to {default.path}, outside git. The project's vault is {vault.name}."
    return (
        f"This project has no knowledge base, so entries go to {default.path}, outside git. "
        "`kernel kb init` makes one in the project."
    )
