"""Sort the keys that a caller sends, which may be a whole read result, into what to write and what not to."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from kernel import ValidationFailed
from kernel_pyrite import shapes
from kernel_pyrite.bases import flag
from kernel_pyrite.entry import Entry, text_of
from kernel_pyrite.vocabulary import BASE_KEYS, KNOWN_KEYS
from kernel_pyrite.writing import task_changes
from kernel_pyrite.writing.edit import Edit

_DERIVED = (
    *("kb_name", "file_path", "indexed_at", "outlinks", "backlinks", "backlink_count", "version", "snippet"),
    *("code_moved", "worktree", "updated_at", "_schema_version"),
)
_NOT_UPDATED = (*_DERIVED, "id", "links", "sources", "provenance", "created_at")


_SLIPS = {
    "dryrun": "dry_run",
    "allowshrink": "allow_shrink",
    "allowundeclared": "allow_undeclared",
    "content": "body",
    "body": "body",
    "tag": "tags",
    "entrytype": "entry_type",
}


@dataclass
class Outcome:
    entry: Entry
    ignored: list[str] = field(default_factory=list)
    unchanged: list[str] = field(default_factory=list)


def flattened(given: Mapping[str, Any], metadata: Mapping[str, Any] | None) -> dict[str, Any]:
    """One set of fields. A key of `metadata` that would pass for a base key stays under it."""
    if any(not key.strip() for key in (*given, *(metadata or {}))):
        raise ValidationFailed("A field's name is blank.", field="metadata")
    reserved = {key: value for key, value in (metadata or {}).items() if key.lower() in BASE_KEYS}
    fields = {key: value for key, value in (metadata or {}).items() if key not in reserved}
    fields |= {key.lower() if key.lower() in KNOWN_KEYS else key: value for key, value in given.items()}
    return fields | ({"metadata": reserved} if reserved else {})


def refuse_slips(extra: Mapping[str, Any]) -> None:
    """Any unknown argument becomes a field, so a misspelt dry_run would write, and a misnamed body be misplaced."""
    for name in extra.keys() - {*_NOT_UPDATED, *KNOWN_KEYS}:
        meant = _SLIPS.get(name.lower().replace("_", "").replace("-", ""))
        if meant and meant != name:
            raise ValidationFailed(
                f"There is no argument {name!r}.",
                suggestion=f"Did you mean {meant!r}? To keep a field of that name, put it in metadata.",
                field=name,
            )


def create(
    edit: Edit, entry_type: str, title: str, body: str, given: Mapping[str, Any], allow_undeclared: bool
) -> Outcome:
    fields = flattened(
        {key: value for key, value in given.items() if key != "metadata"}, given.get("metadata")
    )
    refuse_slips(given)
    wanted = fields.pop("entry_id", None) or fields.pop("id", None)
    ignored = [key for key in fields if key in (*_DERIVED, "id", "title", "type") and key in given]
    entry = edit.create(
        entry_type,
        title,
        body=body,
        fields={key: value for key, value in fields.items() if key not in ignored},
        entry_id=None if wanted is None else text_of(wanted),
        allow_undeclared=allow_undeclared,
    )
    return Outcome(entry, ignored)


def update(
    edit: Edit, entry: Entry, fields: dict[str, Any], body: str | None, unset: Sequence[str]
) -> Outcome:
    outcome, managed = Outcome(entry), edit.schema.managed(entry.entry_type)
    if kept := [name for name in unset if name in ("id", "title", *managed) or fields.get(name) is not None]:
        raise ValidationFailed(f"{kept[0]} cannot be unset.", field="unset", value=kept[0])
    allow_undeclared = flag(fields.pop("allow_undeclared", None))
    if "entry_type" in fields:
        fields["type"] = fields.pop("entry_type")
    shown = shapes.row(edit.reader, entry, body=False) | {"type": entry.entry_type}
    changes = {}
    for name, value in fields.items():
        same = any(name in known and _same(known[name], value) for known in (entry.fields, shown))
        if name in (*_NOT_UPDATED, *managed) or value is None:
            outcome.ignored.append(name)
        elif same or (value == "" and name not in (*entry.fields, "title")):
            outcome.unchanged.append(name)
        else:
            changes[name] = edit.allowed_type(text_of(value), allow_undeclared) if name == "type" else value
    if body is not None and body.strip() == entry.body.strip():
        outcome.unchanged.append("body")
    outcome.unchanged += [name for name in unset if name not in entry.fields]
    if entry.entry_type == "task" and "status" in changes:
        assignee, reason = changes.get("assignee"), text_of(changes.get("status_reason"))
        task_changes.change_status(
            edit, entry.id, text_of(changes.pop("status")), assignee and text_of(assignee), reason
        )
    outcome.entry = edit.update(entry.id, changes, body=body, remove=unset)
    return outcome


def _same(old: Any, new: Any) -> bool:
    return bool(old == new and isinstance(old, bool) == isinstance(new, bool))
