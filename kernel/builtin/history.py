"""The journal as a caller may see it."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from kernel import Body, Caller, NotFound, current_call, near
from kernel.kit._diffs import unified
from kernel.kit._journal import MAX_CALLS, Journal, Record
from kernel.kit.paging import MAX_PAGE, page_of, without_unset

_FILES_LISTED = 10


def visible_records() -> list[Record]:
    call = current_call()
    return [record for record in Journal(call.project).records() if _visible(record, call.caller)]


def _visible(record: Record, caller: Caller) -> bool:
    # The journal knows files, not what a scope means. So a limited caller sees only what it
    # wrote itself, under limits no wider than those that it has now.
    within = all(s in record.scopes and set(record.scopes[s]) <= names for s, names in caller.scopes.items())
    return within and (not caller.scopes or record.who == caller.name)


def find_record(records: list[Record], record_id: str) -> Record:
    for record in records:
        if record.id == record_id.strip().lower():
            return record
    raise NotFound(
        f"The history has no call {record_id[:40]!r}.",
        suggestion=f"Call history for the ids. It keeps this project's latest {MAX_CALLS:,} writes.",
        did_you_mean=near(record_id, [record.id for record in records]),
    )


def list_calls(limit: int, offset: int) -> dict[str, Any]:
    records, limit = visible_records(), min(limit, MAX_PAGE)
    calls = [_describe(record, records, _FILES_LISTED) for record in records[offset : offset + limit]]
    return page_of("calls", calls, len(records), limit, offset)


def show_call(record_id: str, body_offset: int) -> dict[str, Any]:
    records = visible_records()
    record = find_record(records, record_id)
    return _describe(record, records, 200) | {"body": Body(diff_of(record), body_offset)}


def diff_of(record: Record) -> str:
    return unified(Journal(current_call().project).changes(record.id))


def shown(path: Path) -> str:
    root = current_call().project.root
    return path.relative_to(root).as_posix() if path.is_relative_to(root) else str(path)


def _describe(record: Record, records: list[Record], most: int) -> dict[str, Any]:
    paths = Journal(current_call().project).paths(record.id)
    return without_unset(
        {
            "id": record.id,
            "at": datetime.fromtimestamp(record.at, UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
            "who": record.who,
            "tool": record.tool,
            "files": [shown(path) for path in paths[:most]],
            "more_files": len(paths[most:]) or None,
            "summary": record.summary,
            "revert": record.revert,
            "undoes": record.undoes,
            "undone_by": next((each.id for each in records if each.undoes == record.id), None),
        }
    )
