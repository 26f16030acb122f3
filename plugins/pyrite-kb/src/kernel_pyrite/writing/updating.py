"""Sort the keys that a caller sends, which may be a whole read result, into what to write and what not to."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from kernel import ValidationFailed, current_call
from kernel_pyrite import serializers
from kernel_pyrite.model.entry import Entry, flag, items_of, name_key, text_of, texts_of
from kernel_pyrite.model.links import BODY_RELATIONS, declared_link, link_items
from kernel_pyrite.model.vocabulary import BASE_KEYS, COLUMNS, KNOWN_KEYS
from kernel_pyrite.writing import task_changes
from kernel_pyrite.writing.edit import Edit

_DERIVED = (
    *("kb_name", "file_path", "indexed_at", "outlinks", "backlinks", "backlink_count", "version", "snippet"),
    *("code_moved", "worktree", "file_status", "unmerged", "unmerged_edit"),
    *("entry_types", "updated_at", "_schema_version"),
)
_NOT_UPDATED = (*_DERIVED, "id", "links", "sources", "provenance", "created_at")


_IN_PART = "kb_update replaces the whole body. To change part of it, call kb_edit."
_MISTAKES = {
    "dryrun": "Give dry_run, as an argument of the call.",
    "allowundeclared": "Give allow_undeclared, as an argument of the call.",
    "allowshrink": "Give allow_shrink, to kb_update.",
    "entrytype": "Give entry_type.",
    "newid": "kb_rename changes an id.",
    "overwrite": "A create never overwrites, and an update always does.",
    **dict.fromkeys(("body", "content", "newbody"), "Give body."),
    **dict.fromkeys(("tag", "addtags", "removetags"), "Give tags, with all of them."),
    **dict.fromkeys(("fields", "frontmatter"), "Give each field as an argument."),
    **dict.fromkeys(("ifversion", "ifmatch", "baseversion", "expectedversion"), "Give version."),
    **dict.fromkeys(("append", "prepend", "oldtext", "newtext", "oldstring", "newstring"), _IN_PART),
}
_MISTAKES_BESIDE_A_BODY = dict.fromkeys(
    ("sectionoffset", "section", "heading", "action", "operation", "mode"), _IN_PART
)


@dataclass
class Outcome:
    entry: Entry
    ignored: list[str] = field(default_factory=list)
    unchanged: list[str] = field(default_factory=list)
    custom_fields: list[str] = field(default_factory=list)


def _flattened(given: Mapping[str, Any], metadata: Mapping[str, Any] | None) -> dict[str, Any]:
    """One set of fields. A key of `metadata` that would pass for a base key stays under it."""
    if any(not key.strip() for key in (*given, *(metadata or {}))):
        raise ValidationFailed("A field's name is blank.", field="metadata")
    reserved = {key: value for key, value in (metadata or {}).items() if key.lower() in BASE_KEYS}
    fields = {key: value for key, value in (metadata or {}).items() if key not in reserved}
    fields |= {key.lower() if key.lower() in KNOWN_KEYS else key: value for key, value in given.items()}
    return fields | ({"metadata": reserved} if reserved else {})


def _custom(
    edit: Edit, entry_type: str, given: Mapping[str, Any], held: Collection[str], mistakes: Mapping[str, str]
) -> list[str]:
    """The arguments that become fields which neither the type nor the file has.

    One that is surely meant as an option is refused: a misspelt dry_run would write, and `append` would overwrite.
    """
    stated = edit.schema.type(entry_type)
    known = {*held, *stated["fields"], *stated["required"], *texts_of(stated.get("optional"))}
    custom = [
        name
        for name, value in given.items()
        if value is not None and name not in known and name.lower() not in KNOWN_KEYS
    ]
    for name in custom:
        if advice := mistakes.get(name.lower().replace("_", "").replace("-", "")):
            raise ValidationFailed(
                f"There is no argument {name!r} here, and nothing was written.",
                suggestion=f"{advice} To keep a field of that name, put it in metadata.",
                field=name,
            )
    return custom


def _stated_links(value: Any) -> list[Any]:
    """`links` as a file states them, also where they come as a read gives them."""
    spelled = {"target_id": "target", "target_kb": "kb"}
    items = [
        {spelled.get(key, key): each for key, each in item.items()} if isinstance(item, dict) else item
        for item in link_items(value)
    ]
    links = list(map(declared_link, items))
    if not all(links):
        raise ValidationFailed("An item of links has no target.", field="links")
    return [
        item for item, link in zip(items, links, strict=True) if link and link.relation not in BODY_RELATIONS
    ]


def create(
    edit: Edit, entry_type: str, title: str, body: str, given: dict[str, Any], allow_undeclared: bool
) -> Outcome:
    entry_type, metadata = edit.allowed_type(entry_type, allow_undeclared), given.pop("metadata", None)
    wanted = given.pop("entry_id", None) or given.pop("id", None)
    ignored = [key for key in given if key.lower() in (*_DERIVED, "id", "title", "type")]
    given = {
        key: value
        for key, value in given.items()
        if key not in ignored and (key not in KNOWN_KEYS or value not in ("", []))
    }
    custom = _custom(edit, entry_type, given, (), _MISTAKES)
    fields = _flattened(given, metadata)
    folder = fields.pop("folder", None) if edit.kb.conventions.is_vault and "folder" in given else None
    if isinstance(folder, list | dict):
        raise ValidationFailed(
            "folder must be one path.", suggestion="For a field, use metadata.", field="folder"
        )
    custom = [name for name in custom if name in fields]
    if "links" in fields:
        fields["links"] = _stated_links(fields["links"]) or None
    entry = edit.create(
        entry_type,
        title,
        body=body,
        fields=fields,
        entry_id=None if wanted is None else text_of(wanted),
        allow_undeclared=True,
        folder=None if folder is None else text_of(folder),
    )
    return Outcome(entry, ignored, custom_fields=custom)


def update(
    edit: Edit, entry: Entry, given: dict[str, Any], body: str | None, unset: Sequence[str]
) -> Outcome:
    metadata, allow_undeclared = given.pop("metadata", None), flag(given.pop("allow_undeclared", None))
    if "entry_type" in given:
        given["type"] = given.pop("entry_type")
    outcome = Outcome(entry, ignored=[name for name in given if name.lower() in _NOT_UPDATED])
    given = {name: value for name, value in given.items() if name not in outcome.ignored}
    mistakes = _MISTAKES if body is None else _MISTAKES | _MISTAKES_BESIDE_A_BODY
    custom = _custom(edit, entry.entry_type, given, entry.fields, mistakes)
    fields, managed = _flattened(given, metadata), edit.schema.managed(entry.entry_type)
    unset = _removals(edit, entry, fields, unset)
    shown = serializers.row(edit.reader.kbs[entry.kb_name], entry, body=False) | {"type": entry.entry_type}
    changes: dict[str, Any] = {}
    for name, value in fields.items():
        same = any(name in known and _same(known[name], value) for known in (entry.fields, shown))
        if name in managed or value is None:
            outcome.ignored.append(name)
        elif same or (value == "" and name in KNOWN_KEYS and name not in (*entry.fields, "title")):
            outcome.unchanged.append(name)
        elif name == "type":
            changes[name] = edit.allowed_type(text_of(value), allow_undeclared)
        else:
            changes[name] = _tags_as_written(entry, value) if name == "tags" else value
    if body is not None and body.strip() == entry.body.strip():
        outcome.unchanged.append("body")
    outcome.unchanged += [name for name in unset if name not in entry.fields]
    outcome.custom_fields = [name for name in custom if name in changes]
    if entry.entry_type == "task":
        task_changes.check_references(edit, changes)
    if (workflow := edit.reader.vocabulary.workflow(entry)) and not workflow.allows_override:
        _move_by_the_rules(edit, entry, changes, unset, text_of(fields.get("assignee")).strip())
    outcome.entry = edit.update(entry.id, changes, body=body, remove=unset)
    if edit.kb.conventions.is_vault and changes.keys() & {"title", "folder"}:
        current_call().warn(
            "The file keeps its name and folder. kb_rename changes those, and the links to it."
        )
    return outcome


def _removals(edit: Edit, entry: Entry, fields: dict[str, Any], unset: Sequence[str]) -> list[str]:
    """What `unset` names, and each field of the type that is given as null, which is taken out of `fields`."""
    managed = edit.schema.managed(entry.entry_type)
    if kept := [name for name in unset if name in ("id", "title", *managed) or fields.get(name) is not None]:
        raise ValidationFailed(f"{kept[0]} cannot be unset.", field="unset", value=kept[0])
    own = {*COLUMNS, *edit.schema.type(entry.entry_type)["fields"]} - set(managed)
    nulls = [name for name in fields if name in own and fields[name] is None and entry.text(name)]
    for name in nulls:
        del fields[name]
    return [*unset, *nulls]


def _move_by_the_rules(
    edit: Edit, entry: Entry, changes: dict[str, Any], unset: Sequence[str], assignee: str
) -> None:
    """Set the status as task_update would, and take it out of `changes`."""
    if "status" in unset:
        fix = "Call task_release to free it." if entry.entry_type == "task" else "Give it another status."
        raise ValidationFailed(
            f"A {entry.entry_type}'s status cannot be unset.", suggestion=fix, field="unset"
        )
    if "status" in changes:
        status, reason = text_of(changes.pop("status")), text_of(changes.get("status_reason"))
        task_changes.change_status(edit, entry.id, status, assignee, reason)


def _tags_as_written(entry: Entry, tags: Any) -> list[Any]:
    """A read gives `7` and `#a` as the texts 7 and a. Sent back, they stay as and where the file has them."""
    held = entry.fields.get("tags")
    written = {text_of(tag).removeprefix("#"): tag for tag in held} if isinstance(held, list) else {}
    in_body = set(map(name_key, entry.body_tags))
    if kept := in_body - {name_key(text_of(tag).removeprefix("#")) for tag in items_of(tags)}:
        current_call().warn(
            f"The body still has #{', #'.join(sorted(kept)[:10])}. Take them out with kb_edit."
        )
    only_in_body = in_body - {name_key(tag.removeprefix("#")) for tag in entry.texts("tags")}
    return [
        written.get(text_of(tag), tag) for tag in items_of(tags) if name_key(text_of(tag)) not in only_in_body
    ]


def _same(old: Any, new: Any) -> bool:
    return bool(old == new and isinstance(old, bool) == isinstance(new, bool))
