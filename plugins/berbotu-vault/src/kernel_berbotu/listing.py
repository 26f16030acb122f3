"""The lists, in berbotu-mcp's line formats. Notes under a list say what it leaves out."""

from collections.abc import Collection, Iterator
from datetime import date

from kernel import NotFound, Unreadable, near
from kernel_berbotu.records import Record, choose_stage, comparable, find_stage
from kernel_berbotu.scanner import Scan
from kernel_berbotu.settings import Kind
from kernel_berbotu.vault import Vault

# Together these stay under the kernel's default budget, so its cut never takes the notes off the end.
MAX_LIST_CHARACTERS = 25_000
MAX_NOTE_CHARACTERS = 12_000
_MAX_VALUE_CHARACTERS = 200


def list_records(
    vault: Vault, kind: Kind, stage: str, limit: int, offset: int, without: Collection[str] = ()
) -> str:
    scan = vault.scan(kind)
    if not (scan.folders or scan.records or scan.skipped):
        raise vault.no_folder(kind)
    stages = vault.settings.stages(kind)
    chosen = [each for each in scan.records if each.type not in without]
    left_out: list[Record] = []
    if stage.strip():
        in_use = sorted({each.stage for each in scan.records if each.stage} - set(stages))
        stage = choose_stage(kind, stage, stages + in_use)
        wanted = {each for each in (*stages, *in_use) if find_stage(each, [stage])}
        left_out = [
            each for each in chosen if each.stage not in wanted and _may_be(each.stage, stage, stages)
        ]
        chosen = [each for each in chosen if each.stage in wanted]
    today = date.today()
    chosen.sort(key=lambda each: (*_sort_key(each, today), comparable(each.name), each.path))
    lines = _fitting(map(line, chosen[offset : offset + limit]), MAX_LIST_CHARACTERS)
    notes = [*_notes(scan, chosen, left_out, today)]
    shown = _fitting(iter(notes), MAX_NOTE_CHARACTERS)
    if len(shown) < len(notes):
        shown.append(f"And {len(notes) - len(shown):,} more notes. `kernel doctor` names every faulty file.")
    extent = (
        _page_text(kind, len(lines), offset, len(chosen))
        if chosen
        else _empty_text(kind, stage.strip(), scan)
    )
    return "\n\n".join(filter(None, ("\n".join(lines), "\n".join(filter(None, [extent, *shown])))))


def show_record(vault: Vault, kind: Kind, file: str) -> str:
    scan = vault.scan(kind)
    if error := scan.skipped.get(file):
        raise Unreadable(f"{file}: {error.message}", suggestion=error.suggestion)
    for record in scan.records:
        if record.path == file:
            fields = "\n".join(f"{key}: {value}" for key, value in record.fields)
            return "\n\n".join(filter(None, (line(record), *record.warnings, fields, record.body)))
    raise NotFound(
        f"The vault has no {kind} in the file {file[:200]!r}.",
        suggestion="Give its path from the vault's folder, as search_all shows it.",
        did_you_mean=near(file, [each.path for each in scan.records]),
    )


def line(record: Record) -> str:
    stage = _short(record.stage) or "no stage"
    name = f"{_short(record.artist) or 'Unknown artist'} — {_short(record.title)}"
    day = record.day.isoformat() if record.day else _short(record.typed_day)
    if record.kind == "demo":
        score = f" ⭐{_short(record.score)}" if record.score else ""
        return f"[{stage}] {name}{score} ({f'received {day}' if day else 'no date'})"
    genre = f" · {_short(record.genre)}" if record.genre else ""
    return f"[{stage}] {day or 'no date'} · {name} ({_short(record.type)}{genre})"


def _short(text: str) -> str:
    return text if len(text) <= _MAX_VALUE_CHARACTERS else f"{text[:_MAX_VALUE_CHARACTERS]}…"


def _sort_key(record: Record, today: date) -> tuple[int, int]:
    """First coming releases and then overdue ones, by date. Then the rest, newest first. Last, those with no date."""
    if record.day is None:
        return 3, 0
    if record.kind == "release" and record.day >= today:
        return 0, record.day.toordinal()
    return (1, record.day.toordinal()) if _is_overdue(record, today) else (2, -record.day.toordinal())


def _is_overdue(record: Record, today: date) -> bool:
    return record.kind == "release" and record.stage.lower() == "scheduled" and (record.day or today) < today


def _may_be(written: str, wanted: str, stages: list[str]) -> bool:
    """Whether a record may be meant to have the wanted stage: it has none, or a misspelling of it."""
    return not written or (written not in stages and bool(near(wanted, [written])))


def _fitting(lines: Iterator[str], room: int) -> list[str]:
    kept = []
    for each in lines:
        if (room := room - len(each) - 1) < 0:
            break
        kept.append(each)
    return kept


def _empty_text(kind: Kind, stage: str, scan: Scan) -> str:
    if not scan.records:
        return f"No {kind}s that can be read." if scan.skipped else f"No {kind}s."
    which = f"at stage {stage}" if stage else "match"
    return f"No {kind}s {which}. The vault has {len(scan.records):,} in all."


def _page_text(kind: Kind, count: int, offset: int, matching: int) -> str:
    if not count:
        return f"No {kind}s at offset {offset:,}: there are {matching:,}."
    if count == matching:
        return ""
    more = f" For more, give offset {offset + count}." if offset + count < matching else ""
    return f"Showing {count:,} of {matching:,} {kind}s.{more}"


def _notes(scan: Scan, chosen: list[Record], left_out: list[Record], today: date) -> Iterator[str]:
    for path, error in scan.skipped.items():
        yield f"Skipped {path}: {error}"
    for record in chosen:
        yield from (f"Check {record.path}: {warning}" for warning in record.warnings)
    for record in left_out:
        reason = f"Its stage is {_short(record.stage)!r}" if record.stage else "It has no stage"
        yield f"Left out {record.path}: {reason}."
    for record in chosen:
        if _is_overdue(record, today):
            yield f"Overdue {record.path}: It is still Scheduled, and its date has passed."
    if count := len(scan.unsynced):
        yield f"{count:,} of the demos {'is' if count == 1 else 'are'} on GitHub and not yet in the vault's folder."
