"""A branch's current state, read from its whole history so that a later, shorter save hides nothing."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from kernel_branxa.entries import Entry, Notes
from kernel_branxa.work_tree import Since


@dataclass(frozen=True)
class BranchSummary:
    branch: str
    count: int
    newest: Entry
    save: Entry
    """The newest entry with notes from a person or an agent."""
    notes: Notes
    carried: dict[str, Entry]
    """For each field that `save` lacks, the earlier entry that it comes from."""
    earlier_decisions: tuple[str, ...]
    earlier_blockers: tuple[str, ...]
    """The blockers that `save` did not repeat, perhaps by mistake."""
    handoff: Entry | None
    since: Since = field(default_factory=Since)

    @property
    def informative(self) -> bool:
        """False for a history of automatic saves alone."""
        return bool(self.carried or self.save.said or self.handoff)


def summarise(branch: str, entries: Sequence[Entry]) -> BranchSummary:
    """`entries` are in order of time, and there is at least one."""
    # A summary made by `compress` is dated last, but holds what is oldest.
    ordered = sorted(entries, key=lambda entry: not entry.compressed)
    with_notes = [entry for entry in ordered if entry.said or entry.handoff]
    sources: dict[str, Entry] = {}
    ended: Entry | None = None
    for entry in with_notes:
        # A report of the state lists every blocker that remains.
        ended = sources.pop("blockers", None) if entry.said.state or entry.said.next_steps else None
        sources |= dict.fromkeys(entry.said.given(), entry)
    save = (with_notes or ordered)[-1]
    notes = Notes(**{name: getattr(entry.said, name) for name, entry in sources.items()})
    decided = dict.fromkeys(each for entry in with_notes for each in entry.notes.decisions)
    return BranchSummary(
        branch=branch,
        count=len(entries),
        newest=ordered[-1],
        save=save,
        notes=replace(notes, task=notes.task or save.notes.task),
        carried={name: entry for name, entry in sources.items() if entry is not save},
        earlier_decisions=tuple(each for each in decided if each not in notes.decisions),
        earlier_blockers=ended.notes.blockers if ended and not notes.blockers else (),
        handoff=next((entry for entry in reversed(with_notes) if entry.handoff), None),
    )
