"""The replies of `history`."""

from datetime import UTC, datetime
from typing import Any

from kernel import Body, NotFound, StorageError, near
from kernel.kit import journal
from kernel.kit.journal import MAX_CALLS, Record
from kernel.kit.paging import capped, page_of, without_unset

_FILES_LISTED = 10


def find_record(records: list[Record], record_id: str) -> Record:
    for record in records:
        if record.id == record_id.strip().lower():
            return record
    raise NotFound(
        f"The history has no call {record_id[:40]!r}.",
        suggestion=f"Call history for the ids. It keeps each worktree's latest {MAX_CALLS:,} writes.",
        did_you_mean=near(record_id, [record.id for record in records]),
    )


def list_calls(limit: int, offset: int) -> dict[str, Any]:
    records, limit = journal.records(), capped(limit)
    calls = [_describe(record, records, _FILES_LISTED) for record in records[offset : offset + limit]]
    return page_of("calls", calls, len(records), limit, offset)


def show_call(record_id: str, body_offset: int) -> dict[str, Any]:
    records = journal.records()
    record = find_record(records, record_id)
    return _describe(record, records, 200) | {"body": Body(journal.diff_of(record), body_offset)}


def _describe(record: Record, records: list[Record], most: int) -> dict[str, Any]:
    try:
        paths, state = journal.files_of(record), record.state
    except StorageError:
        paths, state = [], "lost"
    return without_unset(
        {
            "id": record.id,
            "at": datetime.fromtimestamp(record.at, UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
            "who": record.who,
            "client": record.client,
            "agent": record.agent,
            "worktree": record.worktree and str(record.worktree),
            "tool": record.tool,
            "state": None if state == "done" else state,
            "files": [journal.shown(path, record.worktree) for path in paths[:most]],
            "more_files": len(paths[most:]) or None,
            "summary": record.summary,
            "revert": record.revert,
            "undoes": record.undoes,
            "undone_by": next((r.id for r in records if r.undoes == record.id and r.state == "done"), None),
        }
    )
