"""Take the locks, hand out edits, then save and index what they staged."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

from kernel import KernelError, ReadOnly, Unreadable, current_call
from kernel.kit.writes import Transaction, folder_lock, folder_stamp, transaction
from kernel_pyrite.bases import KnowledgeBase, describe
from kernel_pyrite.index.scan import is_entry_path
from kernel_pyrite.view import View
from kernel_pyrite.worktrees import checkout_of
from kernel_pyrite.writing.edit import Edit


def writable(view: View, kb_name: str) -> KnowledgeBase:
    """The knowledge base with its kb.yaml as it is now."""
    kb = view.kb(kb_name)
    now = describe(kb.path, {})
    if (now.config, now.problem) != (kb.config, kb.problem):
        view.keeper.refresh()
        kb = view.keeper.kbs.get(kb.name, kb)
    if kb.read_only:
        raise ReadOnly(
            f"The knowledge base {kb.name} is read-only.", suggestion="kb_list shows which are not."
        )
    if kb.problem:
        raise Unreadable(
            f"{kb.name} takes no writes while its rules cannot be read. {kb.problem}",
            suggestion="Mend kb.yaml.",
        )
    return kb


@contextmanager
def editing(view: View, kb_names: Sequence[str]) -> Iterator[list[Edit]]:
    kbs = [writable(view, name) for name in kb_names]
    registries = {checkout.registry for kb in kbs if (checkout := checkout_of(kb.path))}
    with ExitStack() as locks:
        # Every process takes its locks in this order, so no two can wait for each other.
        for registry in sorted(each for each in registries if each.is_dir()):
            locks.enter_context(folder_lock(registry))
        files = {path: locks.enter_context(transaction(path)) for path in sorted(kb.path for kb in kbs)}
        for kb in kbs:
            if not view.keeper.agrees(kb):
                view.keeper.sync(kb.name)
            if kb.source == "default" and not view.rows("SELECT 1 FROM file WHERE kb = ? LIMIT 1", kb.name):
                current_call().warn(
                    f"This project has no knowledge base, so entries go to {kb.path}, outside git. "
                    "`kernel kb init` makes one in the project."
                )
        edits = [Edit(view, kb, files[kb.path]) for kb in kbs]
        yield edits
        for position, edit in enumerate(edits):
            try:
                _save(view, edit.kb, edit.files)
            except KernelError as error:
                if position:
                    error.message += (
                        f" The changes to {', '.join(kb_names[:position])} were saved; undo takes them back."
                    )
                raise
            for violation in edit.take_warnings():
                current_call().warn(str(violation))


def _save(view: View, kb: KnowledgeBase, files: Transaction) -> None:
    stamp = folder_stamp(kb.path)
    if paths := [path.relative_to(files.folder).as_posix() for path in files.commit()]:
        try:
            view.keeper.record(kb, list(filter(is_entry_path, paths)), stamp)
        except KernelError as error:
            # The files are the truth, so the write stands. A refusal would make the caller repeat it.
            current_call().warn(f"The change is saved, but not yet indexed. {error}")
