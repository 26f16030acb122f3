"""What agents learned about a file: `inferred` lines, each with evidence that holds the source's hash."""

from collections.abc import Sequence

from kernel import NotFound, ValidationFailed, near
from kernel.kit.files import MAX_FILE_BYTES
from kernel.kit.writes import Transaction, transactions
from kernel_notes.storage.annotations import Annotations, Changes, with_lines
from kernel_notes.storage.note import CONFIDENCE, Note, purpose_of
from kernel_notes.storage.render import index_markdown, note_markdown
from kernel_notes.storage.store import INDEX, REGENERATE, Notes, Store, dump, parse, portable

MAX_CHARACTERS = 2000
MAX_LINES = 50


def outdated(note: Note, source_hash: str) -> list[dict[str, str]]:
    """The inferred lines that were written about another version of the source."""
    return [
        {"section": name, "text": each["detail"]}
        for name in CONFIDENCE
        for each in note.get(name, {}).get("evidence", ())
        if each.get("sourceHash", source_hash) != source_hash
        and each["detail"] in note[name].get("inferred", ())
    ]


def changes_of(text: str, remove: Sequence[str], source_hash: str) -> Changes:
    """What to store, in order to add `text` and take out the lines in `remove`."""
    text = " ".join(text.split())
    if not (text or remove):
        raise ValidationFailed("Give text to store, or lines to remove.", field="text")
    if len(text) > MAX_CHARACTERS:
        raise ValidationFailed(
            f"text has {len(text):,} characters; the limit is {MAX_CHARACTERS:,}.",
            suggestion="Store one finding at a time.",
            field="text",
        )
    return dict.fromkeys(remove) | ({text: source_hash} if text else {})


def annotate(store: Store, path: str, name: str, changes: Changes) -> list[str]:
    """Change the section `name`, in the annotations and in the stored note. Returns its inferred lines."""
    with transactions([store.folder, store.annotations.folder]) as (files, annotations):
        if (data := files.read(f"{path}.json")) is None:
            raise NotFound(f"The note of {path} is missing.", suggestion=REGENERATE)
        old: Note = parse(f"{path}.json", data)
        note = _edited(store.annotations.added_to(old, path), name, changes)
        store.annotations.record(annotations, path, name, changes)
        files.write(f"{path}.json", dump(note))
        files.write(f"{path}.md", note_markdown(path, note))
        if purpose_of(path, note) != purpose_of(path, old):
            _set_purpose(files, path, purpose_of(path, note))
    return list(note[name]["inferred"])


def annotate_unstored(
    notes: Notes, annotations: Annotations, path: str, name: str, changes: Changes
) -> list[str]:
    """The same where there is no folder of notes."""
    with transactions([annotations.folder]) as (files,):
        note = _edited(notes.annotated_note(path) or {}, name, changes)
        annotations.record(files, path, name, changes)
    return list(note[name]["inferred"])


def _edited(note: Note, name: str, changes: Changes) -> Note:
    lines = note.get(name, {}).get("inferred", [])
    if absent := [line for line, source in changes.items() if source is None and line not in lines]:
        raise NotFound(
            f"{name} has no inferred line {absent[0][:200]!r}.",
            suggestion="Copy the line exactly from get_file_note.",
            did_you_mean=near(absent[0], lines),
        )
    note = with_lines(note, {name: changes})
    if len(note[name]["inferred"]) > max(MAX_LINES, len(lines)):
        raise ValidationFailed(f"{name} already has {MAX_LINES} inferred lines.", suggestion="Remove some.")
    return note


def _set_purpose(changes: Transaction, path: str, purpose: str) -> None:
    # An index too large to journal takes the new purpose at the next generation.
    file = changes.folder / INDEX
    if file.is_file() and file.stat().st_size < MAX_FILE_BYTES - 4 * MAX_CHARACTERS:
        index = parse(INDEX, changes.read(INDEX) or b"")
        for entry in index["entries"]:
            if portable(entry["relativePath"]) == path:
                entry["purpose"] = purpose
        changes.write(INDEX, dump(index))
        changes.write("index.md", index_markdown(index))
