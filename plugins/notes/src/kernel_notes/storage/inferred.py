"""What agents learned about a file: `inferred` lines, each with evidence that holds the source's hash."""

from collections.abc import Sequence
from typing import Any

from kernel import NotFound, ValidationFailed, near
from kernel.kit.files import MAX_FILE_BYTES
from kernel.kit.writes import Transaction, transactions
from kernel_notes.storage.annotations import Annotations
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


def annotate(
    store: Store, path: str, name: str, text: str, remove: Sequence[str], source_hash: str
) -> list[str]:
    """Add `text` to a section and take `remove` out of it. Returns the section's inferred lines."""
    text = _checked(text, remove)
    with transactions([store.folder, store.annotations.folder]) as (changes, durable):
        if (data := changes.read(f"{path}.json")) is None:
            raise NotFound(f"The note of {path} is missing.", suggestion=REGENERATE)
        note: Note = parse(f"{path}.json", data)
        purpose, note = purpose_of(note), store.annotations.added_to(note, path)
        lines = _edit(note.setdefault(name, {}), name, text, remove, source_hash)
        store.annotations.record(durable, path, name, _changes(text, remove, source_hash))
        changes.write(f"{path}.json", dump(note))
        changes.write(f"{path}.md", note_markdown(path, note))
        if purpose_of(note) != purpose:
            _set_purpose(changes, path, purpose_of(note))
    return lines


def annotate_unstored(
    notes: Notes,
    annotations: Annotations,
    path: str,
    name: str,
    text: str,
    remove: Sequence[str],
    source_hash: str,
) -> list[str]:
    """The same where there is no folder of notes, and so no copy of the lines to keep in step."""
    text = _checked(text, remove)
    with transactions([annotations.folder]) as (durable,):
        lines = _edit(dict((notes.annotated_note(path) or {}).get(name, {})), name, text, remove, source_hash)
        annotations.record(durable, path, name, _changes(text, remove, source_hash))
    return lines


def _checked(text: str, remove: Sequence[str]) -> str:
    text = " ".join(text.split())
    if not (text or remove):
        raise ValidationFailed("Give text to store, or lines to remove.", field="text")
    if len(text) > MAX_CHARACTERS:
        raise ValidationFailed(
            f"text has {len(text):,} characters; the limit is {MAX_CHARACTERS:,}.",
            suggestion="Store one finding at a time.",
            field="text",
        )
    return text


def _changes(text: str, remove: Sequence[str], source_hash: str) -> dict[str, str | None]:
    return dict.fromkeys(remove) | ({text: source_hash} if text else {})


def _edit(
    section: dict[str, Any], name: str, text: str, remove: Sequence[str], source_hash: str
) -> list[str]:
    lines: list[str] = section.get("inferred", [])
    if absent := [each for each in remove if each not in lines]:
        raise NotFound(
            f"{name} has no inferred line {absent[0][:200]!r}.",
            suggestion="Copy the line exactly from get_file_note.",
            did_you_mean=near(absent[0], lines),
        )
    lines = [each for each in lines if each not in remove]
    if text and text not in lines:
        if len(lines) >= MAX_LINES:
            raise ValidationFailed(
                f"{name} already has {MAX_LINES} inferred lines.", suggestion="Remove some."
            )
        lines.append(text)
    replaced = {text, *remove}
    evidence = [
        each
        for each in section.get("evidence", ())
        if not ("sourceHash" in each and each["detail"] in replaced)
    ]
    if text:
        evidence.append({"type": "code", "detail": text, "sourceHash": source_hash})
    observed = section.get("observed", [])
    confidence = section.get("confidence") if observed else CONFIDENCE[name][not lines]
    section |= {"observed": observed, "inferred": lines, "confidence": confidence, "evidence": evidence}
    return lines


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
