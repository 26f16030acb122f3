"""An undo that cannot take an annotation back, because release 0.1 wrote it and it has since been copied."""

from kernel import Call
from kernel.kit import journal


def warn_if_annotation_stays(undo: Call) -> None:
    records = {each.id: each for each in journal.records()}
    undone = records.get(records[undo.id].undoes or "") if undo.id in records else None
    if not undone or undone.tool != "notes_annotate":
        return
    if not any(file.parent.parent.name == "annotations" for file in journal.files_of(undone)):
        undo.warn(
            "The note's file is restored, but a copy of the annotation may still show, since kernel 0.1 wrote it. "
            "To take that back too, give its text as remove to notes_annotate."
        )
