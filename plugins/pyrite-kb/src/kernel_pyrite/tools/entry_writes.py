"""Tools that write entries."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, Any, Literal, NotRequired, get_args

from pydantic import ConfigDict, Field, with_config
from typing_extensions import TypedDict

from kernel import Alias, Bulk, KernelError, NotFound, ValidationFailed, current_call, tool
from kernel.kit.paging import without_unset
from kernel_pyrite import serializers
from kernel_pyrite.model.entry import text_of
from kernel_pyrite.tools.arguments import Filled, KbName

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from kernel_pyrite.library import Library
    from kernel_pyrite.writing.edit import Edit
    from kernel_pyrite.writing.updating import Outcome

MAX_BULK = 50
_LISTED = 100
Action = Literal["replace", "append", "replace_section"]
Importance = Annotated[int | None, Field(ge=1, le=10)]
Version = Annotated[str | None, "From a read. CONFLICT if stale.", Alias("expected_version")]
DryRun = Annotated[bool, "Only show the diff."]
Validate = Annotated[bool, "Run QA after."]


@with_config(ConfigDict(extra="allow"))
class NewEntry(TypedDict):
    title: str
    entry_type: NotRequired[str | None]
    body: NotRequired[str | None]
    date: NotRequired[str | None]
    importance: NotRequired[int | None]
    tags: NotRequired[list[str] | None]
    metadata: NotRequired[dict[str, Any] | None]


def _written(edit: Edit, outcome: Outcome, dry_run: bool) -> dict[str, Any]:
    entry = outcome.entry
    reply = {"entry_id": entry.id, "file_path": str(edit.kb.path / entry.path)}
    if edit.kb.conventions.is_vault and edit.changes.get(entry.path, (entry,))[0] is None:
        from kernel_pyrite.writing.file_names import link_name

        reply["link"] = f"[[{link_name(edit.reader, entry)}]]"
    notes = {"warnings": edit.take_warnings(), "ignored": outcome.ignored, "unchanged": outcome.unchanged}
    notes["custom_fields"] = outcome.custom_fields
    return reply | without_unset(notes) | (edit.dry_run() if dry_run else {"version": entry.version})


def _diff_or_version(edit: Edit, entry_id: str, dry_run: bool) -> dict[str, Any]:
    return edit.dry_run() if dry_run else {"version": edit.load(entry_id).entry.version}


def _with_qa(edit: Edit, reply: dict[str, Any], asked: bool) -> dict[str, Any]:
    if "dry_run" in reply or not (asked or edit.schema.qa_on_write):
        return reply
    from kernel_pyrite.qa.rules import check_named

    try:
        issues = check_named(edit.reader, reply["entry_id"], edit.kb.name)
    except KernelError as error:
        current_call().warn(f"The entry is saved, but QA could not run. {error}")
        return reply
    return reply | without_unset(
        {"qa_issues": [issue for issue in issues if issue.severity != "info"][:_LISTED]}
    )


def create_each(edit: Edit, items: Sequence[Any], create: Callable[[Any], str]) -> list[dict[str, Any]]:
    """One result for each item, in order. An item that is refused does not stop the rest."""
    results: list[dict[str, Any]] = []
    for item in items:
        try:
            if isinstance(item, KernelError):
                raise item
            results.append(
                {"created": True, "entry_id": create(item)}
                | without_unset({"warnings": edit.take_warnings()})
            )
        except KernelError as error:
            results.append({"created": False, **error.to_dict()})
    return results


@tool(tier="write", destructive=False, idempotent=False)
def kb_create(
    library: Library,
    /,
    kb_name: KbName,
    entry_type: str,
    title: str,
    body: str = "",
    date: str | None = None,
    importance: Importance = None,
    tags: list[str] | None = None,
    participants: list[str] | None = None,
    role: str | None = None,
    metadata: dict[str, Any] | None = None,
    validate: Validate = False,
    allow_undeclared: Annotated[bool, "Allow a type that kb.yaml lacks."] = False,
    dry_run: DryRun = False,
    folder: Annotated[
        str | int | float | bool | list[Any] | dict[str, Any] | None, "In a vault, where it goes."
    ] = None,
    **fields: Any,
) -> dict[str, Any]:
    """Create an entry; never overwrites. Other arguments become its fields. Link as [[id]], in a vault [[Title]]."""
    from kernel_pyrite.writing.updating import create

    named = {"date": date, "importance": importance, "tags": tags, "participants": participants, "role": role}
    given = without_unset(named | {"metadata": metadata}) | fields
    if folder is not None:
        given["folder"] = folder
    with library.edit(kb_name) as edit:
        reply = _written(edit, create(edit, entry_type, title, body, given, allow_undeclared), dry_run)
    return {"created": not dry_run} | _with_qa(edit, reply, validate)


@tool(tier="write", destructive=False, idempotent=False)
def kb_bulk_create(
    library: Library,
    kb_name: KbName,
    entries: Annotated[Bulk[NewEntry], Field(min_length=1, max_length=MAX_BULK)],
    allow_undeclared: bool = False,
    dry_run: DryRun = False,
) -> dict[str, Any]:
    """Create several entries. One that fails does not stop the rest; results are in order."""
    from kernel_pyrite.writing.updating import create

    def one(item: dict[str, Any]) -> str:
        kind = item.pop("entry_type", None) or text_of(item.pop("type", None)) or "note"
        title, body = item.pop("title"), item.pop("body", None) or ""
        if item.pop("kb_name", None) not in (None, kb_name, edit.kb.name):
            raise ValidationFailed(f"This call writes to {edit.kb.name} alone.", field="kb_name")
        outcome = create(edit, kind, title, body, item, allow_undeclared)
        if outcome.ignored:
            current_call().warn(f"These keys cannot be set, and were ignored: {', '.join(outcome.ignored)}.")
        return outcome.entry.id

    with library.edit(kb_name) as edit:
        results = create_each(edit, entries, one)
        for result in results:
            if result["created"] and edit.kb.conventions.is_vault:
                result["file_path"] = str(edit.kb.path / edit.load(result["entry_id"]).entry.path)
        preview = edit.dry_run() if dry_run else {}
    good = sum(result["created"] for result in results)
    results = [result | {"created": False} for result in results] if dry_run else results
    counts = {"total": len(results), "created": 0 if dry_run else good, "failed": len(results) - good}
    return {**counts, "results": results, **preview}


@tool(tier="write", destructive=True, idempotent=True)
def kb_update(
    library: Library,
    /,
    entry_id: str,
    kb_name: KbName,
    title: str | None = None,
    body: Annotated[str | None, "The whole body. For part of it, use kb_edit."] = None,
    importance: int | None = None,
    tags: Annotated[list[str] | None, "Replaces them all."] = None,
    participants: list[str] | None = None,
    metadata: dict[str, Any] | None = None,
    status: str | None = None,
    date: str | None = None,
    location: str | None = None,
    summary: str | None = None,
    unset: Annotated[list[str] | None, "Fields to remove."] = None,
    version: Version = None,
    allow_shrink: Annotated[bool, "Let a long body get shorter."] = False,
    validate: Validate = False,
    dry_run: DryRun = False,
    **fields: Any,
) -> dict[str, Any]:
    """Set an entry's fields, these or any other. The rest of the file stays as it is."""
    from kernel_pyrite.writing.body_edits import refuse_shrinking
    from kernel_pyrite.writing.updating import update

    named = {"title": title, "importance": importance, "tags": tags, "participants": participants}
    named |= {"status": status, "date": date, "location": location, "summary": summary}
    given = (
        {key: value for key, value in named.items() if value is not None} | {"metadata": metadata} | fields
    )
    with library.edit(kb_name) as edit:
        entry = edit.load(entry_id, version).entry
        if body is not None and not allow_shrink:
            refuse_shrinking(entry.body, body, library.context.body_chunk)
        outcome = update(edit, entry, given, body, unset or ())
        reply = _written(edit, outcome, dry_run) | {"changed": outcome.entry.version != entry.version}
    return {"updated": not dry_run} | _with_qa(edit, reply, validate)


@tool(tier="write", destructive=True, idempotent=False)
def kb_edit(
    library: Library,
    entry_id: str,
    kb_name: KbName,
    text: Annotated[
        str, "The new text.", Alias("new_text"), Alias("new_string"), Alias("content"), Alias("append")
    ],
    action: Annotated[
        Action | None, "Needed unless old_text is given.", Alias("operation"), Alias("mode")
    ] = None,
    old_text: Annotated[
        str | None, "An exact passage that occurs once.", Alias("old_string"), Alias("find")
    ] = None,
    section: Annotated[str | None, "A heading. Also confines replace or append.", Alias("heading")] = None,
    version: Version = None,
    dry_run: DryRun = False,
) -> dict[str, Any]:
    """Change part of an entry's body without sending all of it."""
    from kernel_pyrite.writing import body_edits
    from kernel_pyrite.writing.updating import Outcome

    if not action and not old_text:
        raise ValidationFailed(
            "Without old_text, action is required.", field="action", choices=list(get_args(Action))
        )
    if action and bool(old_text) != (action == "replace"):
        raise ValidationFailed("old_text goes with replace, and only with it.", field="old_text")
    if action == "replace_section" and not section:
        raise ValidationFailed("replace_section needs section.", field="section")
    if action == "append" and not text.strip():
        raise ValidationFailed("There is no text to append.", field="text")
    with library.edit(kb_name) as edit:
        entry = edit.load(entry_id, version).entry
        if old_text:
            body = body_edits.replace(entry.body, old_text, text, section)
        elif section and action == "replace_section":
            body = body_edits.replace_section(entry.body, text, section)
        else:
            body = body_edits.append(entry.body, text, section)
        edited = edit.update(entry.id, {}, body=body)
        reply = _written(edit, Outcome(edited), dry_run) | {"changed": edited.version != entry.version}
    return {"edited": not dry_run} | _with_qa(edit, reply, False)


@tool(tier="write", destructive=True, idempotent=True)
def kb_delete(
    library: Library, entry_id: str, kb_name: KbName, version: Version = None, dry_run: DryRun = False
) -> dict[str, Any]:
    """Delete an entry's file, and list the links that this leaves dangling."""
    from kernel_pyrite.index.link_graph import all_backlinks
    from kernel_pyrite.writing.relinking import id_fields
    from kernel_pyrite.writing.renaming import naming

    with library.edit(kb_name) as edit:
        reader, entry = edit.reader, edit.load(entry_id, version).entry
        dangling = [
            serializers.ref(link.source) | {"relation": link.relation}
            for link in all_backlinks(reader.catalog, entry)
        ]
        dangling += [
            serializers.ref(other) | {"field": name}
            for other, name in naming(reader, entry)
            if name in id_fields(reader, other) and other.id != entry.id
        ]
        edit.delete(entry)
        preview = edit.dry_run() if dry_run else {}
    links = {"dangling_count": len(dangling), "dangling_links": dangling[:_LISTED]}
    return {"deleted": not dry_run, "entry_id": entry.id, **links, **preview}


@tool(tier="write", destructive=True, idempotent=True)
def kb_link(
    library: Library,
    source_id: str,
    source_kb: Annotated[str, Alias("kb_name"), Alias("kb")],
    target_id: Filled,
    relation: Filled = "related_to",
    target_kb: Annotated[str | None, "Default: source_kb."] = None,
    note: str = "",
    allow_dangling: Annotated[bool, "Allow a target that does not exist."] = False,
    version: Version = None,
    dry_run: DryRun = False,
    remove: bool = False,
) -> dict[str, Any]:
    """Add a typed link to the source entry, or remove one."""
    from kernel_pyrite.model.links import ParsedLink
    from kernel_pyrite.writing import linking

    if not target_id.strip() or not relation.strip():
        raise ValidationFailed("target_id and relation cannot be blank.")
    with library.edit(source_kb) as edit:
        reader, source = edit.reader, edit.load(source_id, version).entry
        there = reader.catalog.by_any_name(target_kb or source_kb)
        wanted = ParsedLink(
            target_id.strip(), there.name if there else target_kb or "", relation.strip(), note
        )
        link = {"source_id": source.id, "target_id": target_id, "relation": relation}
        if remove:
            linking.remove(edit, source, wanted)
            return {"removed": not dry_run, **link, **_diff_or_version(edit, source.id, dry_run)}
        try:
            target = reader.get(target_id, target_kb or source_kb) if there or not allow_dangling else None
        except NotFound:
            if not allow_dangling:
                raise
            target = None
        if target and target.key == source.key:
            raise ValidationFailed("An entry cannot link to itself.", field="target_id")
        added = linking.add(edit, source, target, wanted)
        if note and not added:
            current_call().warn("That link is there already, and its note was left as it is.")
        ending = _diff_or_version(edit, source.id, dry_run)
    return {
        "linked": not dry_run,
        **link,
        "resolved": bool(target),
        "created": added and not dry_run,
        **ending,
    }


@tool(tier="write", destructive=True, idempotent=False)
def kb_rename(
    library: Library,
    entry_id: Annotated[str, Alias("old_id")],
    kb_name: KbName,
    new_id: Annotated[str | None, "In a vault, the new title.", Alias("title"), Alias("new_title")] = None,
    folder: Annotated[str | None, 'Inside the knowledge base; "" is its top.', Alias("new_folder")] = None,
    version: Version = None,
    dry_run: DryRun = False,
) -> dict[str, Any]:
    """Give an entry or attachment a new id or folder, and rewrite every link to it."""
    from kernel_pyrite.writing import other_files
    from kernel_pyrite.writing.renaming import destination, rename

    if new_id is None and folder is None:
        raise ValidationFailed("Give new_id, folder or both.", field="new_id")
    reader = library.read()
    kb = reader.kb(kb_name)
    if "." in entry_id and not reader.find(entry_id, kb.name):
        with library.edit(kb.name) as edit:
            reader.index.sync(kb.name)
            if path := other_files.attachment_named(edit, entry_id):
                report = other_files.move_attachment(edit, path, new_id, folder, version)
                return {"renamed": not dry_run, **report, **(edit.dry_run() if dry_run else {})}
    linking = {link.source.kb_name for link in reader.backlinks(reader.get(entry_id, kb.name))} - {kb.name}
    others = [name for name in linking if not (reader.kbs[name].read_only or reader.kbs[name].problem)]
    with library.edit_several([kb.name, *others]) as edits:
        for edit in edits:  # a link that was typed a moment ago must not be missed
            reader.index.sync(edit.kb.name)
        old = edits[0].load(entry_id, version).entry
        new = destination(edits[0], old, new_id, folder)
        report = rename({edit.kb.name: edit for edit in edits}, old, new)
        if dry_run:
            report |= {"dry_run": True, "diff": "".join(edit.dry_run()["diff"] for edit in edits)}
    return {
        "renamed": not dry_run,
        "entry_id": new.id,
        "old_id": old.id,
        "file_path": str(kb.path / new.path),
        **report,
    }


TOOLS = [kb_create, kb_bulk_create, kb_update, kb_edit, kb_rename, kb_delete, kb_link]
