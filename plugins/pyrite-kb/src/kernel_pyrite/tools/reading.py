"""Tools that read entries, whole or in part."""

from __future__ import annotations

import json
from functools import cache
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import Field
from typing_extensions import TypedDict

from kernel import Alias, Body, KernelError, NotFound, current_call, tool
from kernel.kit.paging import Limit, Offset, capped, page, without_unset
from kernel_pyrite import serializers
from kernel_pyrite.tools.arguments import AnyKb, BodyLimit, Fields, KbName

if TYPE_CHECKING:
    from kernel_pyrite.library import Library
    from kernel_pyrite.model.entry import Entry
    from kernel_pyrite.reader import ScopedReader

MAX_BATCH = 50
MAX_HEADINGS = 300
Part = Annotated[str | None, "Only this heading or ^block.", Alias("heading")]


class Wanted(TypedDict):
    entry_id: str
    kb_name: str


def with_notices(
    reader: ScopedReader, entries: list[Entry], rows: list[dict[str, Any]]
) -> list[dict[str, Any]]:
    """Add what a reader must know before relying on these entries."""
    from kernel_pyrite.qa.stale_entries import moved_code
    from kernel_pyrite.work.matching import MEMORY, Matcher

    moved, matcher = moved_code(reader, entries), cache(lambda: Matcher(reader))
    for entry, row in zip(entries, rows, strict=True):
        # A memory that was replaced from another worktree has no status in its own file.
        newer = matcher().successor(entry) if entry.entry_type == MEMORY and not entry.status else None
        if newer and (entry.unmerged or not newer.unmerged):
            row |= {"status": "superseded", "file_status": ""}
        if entry.key in moved:
            row["code_moved"] = without_unset(vars(moved[entry.key]))
        _warn_about_file(reader, entry)
        row |= _latest_status(reader, entry)
    return rows


def _warn_about_file(reader: ScopedReader, entry: Entry) -> None:
    files = reader.catalog.duplicates(entry)
    if len(files) > 1:
        paths = ", ".join(file.path for file in files[:5])
        current_call().warn(
            f"{paths} share the id {files[0].claimed_id!r}. This is {entry.path}; see kb_qa_validate."
        )
    for file in files:
        if file.path == entry.path and file.notes:
            for note in json.loads(file.notes):
                current_call().warn(f"{entry.path}: {note}")


def _latest_status(reader: ScopedReader, entry: Entry) -> dict[str, Any]:
    """The file is shown as it is, with another worktree's state beside it. Moves recorded here count as its own."""
    now = reader.standing([entry])[0] if entry.status or reader.vocabulary.workflow(entry) else entry
    if now.elsewhere:
        where = {"path": now.worktree, "branch": now.branch, "status": now.status, "assignee": now.holder}
        return {"worktree": without_unset(where)} | reader.merge_status(entry)
    if now.fields == entry.fields:
        return reader.merge_status(entry)
    shown = serializers.row(reader.kbs[entry.kb_name], now)
    behind = {"file_status": entry.written_status} if entry.status != now.status else {}
    return behind | {name: shown.get(name, "") for name in ("status", "assignee", "metadata")}


def read_entry(reader: ScopedReader, entry: Entry) -> dict[str, Any]:
    from kernel_pyrite.index import link_graph

    outlinks = link_graph.outlinks(reader.catalog, [entry], attachments=True)
    files = reader.catalog.attachments(entry.kb_name).paths
    row = serializers.whole(
        reader.kbs[entry.kb_name], entry, [each for each in outlinks if each.target.path not in files]
    )
    row |= serializers.links(reader.vocabulary, outlinks, link_graph.all_backlinks(reader.catalog, entry))
    return with_notices(reader, [entry], [row])[0]


def _part(entry: Entry, section: str | None) -> tuple[str, dict[str, Any]]:
    """The text that was asked for, and the keys that say it is only a part. kb_update refuses a body with those."""
    if not section:
        return entry.body, {}
    from kernel_pyrite.model import sections
    from kernel_pyrite.model.vault import inline

    name, (start, end) = sections.part(inline.markdown_of(entry.body), section)
    return entry.body[start:end], {"section": name, "section_offset": start}


def _outline(entry: Entry, start: int, end: int) -> dict[str, Any]:
    from kernel_pyrite.model import sections
    from kernel_pyrite.model.vault import inline

    markdown = inline.markdown_of(entry.body)
    found = [(name, each) for name, each in sections.named(markdown) if start <= each.heading.start < end]
    blocks = [name for name, place in sections.block_ids(markdown) if start <= place < end]
    # In a very long outline, the upper levels matter most.
    kept = sorted(found, key=lambda each: each[1].heading.level)[:MAX_HEADINGS]
    if max(len(found), len(blocks)) > MAX_HEADINGS:
        current_call().warn(
            f"Of {len(found)} headings and {len(blocks)} blocks, at most {MAX_HEADINGS} each are shown. "
            "Give section for the outline of one part."
        )
    outline = [
        {"section": name, "level": heading.level, "offset": heading.start, "length": until - heading.start}
        for name, (heading, until, _) in sorted(kept, key=lambda each: each[1].heading.start)
    ]
    return {"outline": outline, "length": end - start} | without_unset({"blocks": blocks[:MAX_HEADINGS]})


@tool(tier="read", common=True, essential=True)
def kb_get(
    library: Library,
    entry_id: Annotated[str, "Or a title, alias or path."],
    kb_name: AnyKb = None,
    fields: Fields = None,
    body_offset: int = 0,
    body_limit: BodyLimit = None,
    section: Part = None,
    outline: Annotated[bool, "The headings instead of the body."] = False,
) -> dict[str, Any]:
    """Read one entry with its links and version. If body_truncated, kb_read_body has the rest."""
    reader = library.read()
    entry = reader.look_up(entry_id, kb_name)
    text, about = _part(entry, section)
    if outline:
        start = about.get("section_offset", 0)
        about |= _outline(entry, start, start + len(text))
    if about and not {"links", "outlinks", "backlinks", "sources"} & set(fields or ()):
        row = with_notices(reader, [entry], [serializers.row(reader.kbs[entry.kb_name], entry)])[0]
    else:
        row = read_entry(reader, entry)
    row["body"] = Body(text, body_offset, body_limit)
    if outline and "body" not in (fields or ()):
        del row["body"]
    return {"entry": serializers.project([row | about], fields and [*fields, *about])[0]}


@tool(tier="read")
def kb_read_body(
    library: Library,
    entry_id: str,
    kb_name: AnyKb = None,
    body_offset: int = 0,
    body_limit: BodyLimit = None,
    section: Part = None,
) -> dict[str, Any]:
    """Read part of a long entry's body."""
    entry = library.read().look_up(entry_id, kb_name)
    text, about = _part(entry, section)
    return {"body": Body(text, body_offset, body_limit, paged=True), "version": entry.version, **about}


@tool(tier="read")
def kb_batch_read(
    library: Library,
    entries: Annotated[list[Wanted], Field(min_length=1, max_length=MAX_BATCH)],
    fields: Fields = None,
    body_offset: int = 0,
    body_limit: BodyLimit = None,
) -> dict[str, Any]:
    """Read several entries. Bodies share {body_response_budget} characters; later ones come back empty and marked."""
    reader = library.read()
    found, missing = [], []
    for wanted in entries:
        try:
            found.append(reader.look_up(wanted["entry_id"], wanted["kb_name"], suggest=False))
        except KernelError as error:
            if error.retryable:
                raise
            cause = {} if error.code == "NOT_FOUND" else {"error_code": error.code, "error": error.message}
            missing.append({**wanted, **cause})
    rows = [
        serializers.whole(reader.kbs[entry.kb_name], entry, reader.outlinks(entry), body_offset, body_limit)
        for entry in found
    ]
    shown = serializers.project(with_notices(reader, found, rows), fields)
    return {"entries": shown, "found": len(found), "not_found": missing}


@tool(tier="read")
def kb_backlinks(
    library: Library, entry_id: str, kb_name: KbName, limit: Limit = 100, offset: Offset = 0
) -> dict[str, Any]:
    """What links to an entry, an attachment, or a note that is not written yet."""
    from kernel_pyrite.index import link_graph

    reader, about = library.read(), dict[str, Any]()
    try:
        found = link_graph.all_backlinks(reader.catalog, reader.look_up(entry_id, kb_name))
    except NotFound:
        kb, name = reader.kb(kb_name), entry_id.strip().removeprefix("[[").removesuffix("]]")
        found = link_graph.links_to_no_entry(reader.catalog, name, kb.name)
        about["exists"] = bool(reader.catalog.attachments(kb.name).named(name))
        if not (found or about["exists"]):
            raise
    paged = page(
        "backlinks", [serializers.backlink(reader.vocabulary, link) for link in found], capped(limit), offset
    )
    return {"entry_id": entry_id, **about, "backlink_count": paged["count"], **paged, **reader.skipped()}


TOOLS = [kb_get, kb_read_body, kb_batch_read, kb_backlinks]
