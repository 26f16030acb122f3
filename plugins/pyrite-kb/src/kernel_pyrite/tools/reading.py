"""Tools that read entries by id."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, Any

from pydantic import Field
from typing_extensions import TypedDict

from kernel import Body, KernelError, current_call, tool
from kernel.kit.paging import Limit, Offset, capped, page, without_unset
from kernel_pyrite import serializers
from kernel_pyrite.tools.arguments import AnyKb, BodyLimit, Fields, KbName

if TYPE_CHECKING:
    from kernel_pyrite.library import Library
    from kernel_pyrite.model.entry import Entry
    from kernel_pyrite.reader import ScopedReader

MAX_BATCH = 50
MAX_BACKLINKS = 100


class Wanted(TypedDict):
    entry_id: str
    kb_name: str


def with_cautions(
    reader: ScopedReader, entries: list[Entry], rows: list[dict[str, Any]]
) -> list[dict[str, Any]]:
    """Add what a reader must know before relying on these entries."""
    from kernel_pyrite.qa.stale_entries import moved_code

    moved = moved_code(reader, entries)
    for entry, row in zip(entries, rows, strict=True):
        if entry.key in moved:
            row["code_moved"] = without_unset(vars(moved[entry.key]))
        if len(duplicates := reader.catalog.duplicates(entry)) > 1:
            paths = ", ".join(file.path for file in duplicates[:5])
            current_call().warn(
                f"{paths} share the id {duplicates[0].claimed_id!r}. This is {entry.path}; see kb_qa_validate."
            )
        if entry.status and (now := reader.standing([entry])[0]).worktree:
            row["worktree"] = without_unset(
                {"path": now.worktree, "status": now.status, "assignee": now.holder}
            )
    return rows


def read_entry(
    reader: ScopedReader, entry: Entry, offset: int = 0, limit: int | None = None
) -> dict[str, Any]:
    outlinks, backlinks = reader.outlinks(entry), reader.backlinks(entry)
    row = serializers.whole(reader, entry, outlinks, offset, limit)
    row["outlinks"] = [serializers.outlink(link) for link in outlinks]
    row["backlinks"] = [serializers.backlink(reader, link) for link in backlinks[:MAX_BACKLINKS]]
    if len(backlinks) > MAX_BACKLINKS:
        row["backlink_count"] = len(backlinks)
        current_call().warn(
            f"{MAX_BACKLINKS} of {len(backlinks)} backlinks are shown. kb_backlinks has the rest."
        )
    return with_cautions(reader, [entry], [row])[0]


@tool(tier="read", common=True, essential=True)
def kb_get(
    library: Library,
    entry_id: str,
    kb_name: AnyKb = None,
    fields: Fields = None,
    body_offset: int = 0,
    body_limit: BodyLimit = None,
) -> dict[str, Any]:
    """Read one entry with its links and version. If body_truncated, kb_read_body has the rest."""
    reader = library.read()
    entry = read_entry(reader, reader.get(entry_id, kb_name), body_offset, body_limit)
    return {"entry": serializers.project([entry], fields)[0]}


@tool(tier="read")
def kb_read_body(
    library: Library, entry_id: str, kb_name: AnyKb = None, body_offset: int = 0, body_limit: BodyLimit = None
) -> dict[str, Any]:
    """Read part of a long entry's body."""
    entry = library.read().get(entry_id, kb_name)
    return {"body": Body(entry.body, body_offset, body_limit, paged=True), "version": entry.version}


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
            found.append(reader.get(wanted["entry_id"], wanted["kb_name"], suggest=False))
        except KernelError as error:
            if error.retryable:
                raise
            cause = {} if error.code == "NOT_FOUND" else {"error_code": error.code, "error": error.message}
            missing.append({**wanted, **cause})
    rows = [
        serializers.whole(reader, entry, reader.outlinks(entry), body_offset, body_limit) for entry in found
    ]
    shown = serializers.project(with_cautions(reader, found, rows), fields)
    return {"entries": shown, "found": len(found), "not_found": missing}


@tool(tier="read")
def kb_backlinks(
    library: Library, entry_id: str, kb_name: KbName, limit: Limit = 100, offset: Offset = 0
) -> dict[str, Any]:
    """The entries that link to this one."""
    reader = library.read()
    links = [serializers.backlink(reader, link) for link in reader.backlinks(reader.get(entry_id, kb_name))]
    paged = page("backlinks", links, capped(limit), offset)
    return {"entry_id": entry_id, "backlink_count": paged["count"], **paged, **reader.skipped()}


TOOLS = [kb_get, kb_read_body, kb_batch_read, kb_backlinks]
