"""The six tools. Without `kb_name` they read every knowledge base."""

from typing import Annotated, Any

from kernel import tool
from kernel.kit.paging import Limit, Offset, capped, page, without_unset
from kernel_pyrite.api import Entry, Library, Reader

Part = Annotated[str, "Any part of the name."]
Day = Annotated[str, "YYYY-MM-DD."]
Reply = dict[str, Any]


@tool(tier="read")
def cascade_actors(
    library: Library,
    capture_lane: str = "",
    era: Part = "",
    min_importance: int = 0,
    kb_name: str | None = None,
    limit: Limit = 100,
    offset: Offset = 0,
) -> Reply:
    """Actors, the most important first."""
    reader = library.read()
    found = reader.entries(kb_name, entry_type="actor", where=without_unset({"capture_lanes": capture_lane}))
    rows = [
        _row(each, "capture_lanes") | {"era": each.text("era")}
        for each in sorted(found, key=lambda each: -each.importance)
        if each.importance >= min_importance and _contains(each, "era", era)
    ]
    return page("actors", rows, capped(limit), offset) | reader.skipped(kb_name)


@tool(tier="read")
def cascade_timeline(
    library: Library,
    from_date: Day = "",
    to_date: Day = "",
    capture_lane: str = "",
    actor: Part = "",
    min_importance: int = 0,
    limit: Limit = 50,
    kb_name: str | None = None,
    offset: Offset = 0,
) -> Reply:
    """The timeline's events, oldest first."""
    reader = library.read()
    where = {"date": without_unset({"gte": from_date, "lte": to_date}), "capture_lanes": capture_lane}
    found = _events(reader, kb_name, "timeline_event", where, actor, min_importance)
    rows = [_row(each, "actors") for each in found]
    return page("events", rows, capped(limit), offset) | reader.skipped(kb_name)


@tool(tier="read")
def solidarity_timeline(
    library: Library,
    from_date: Day = "",
    to_date: Day = "",
    infrastructure_type: Part = "",
    actor: Part = "",
    min_importance: int = 0,
    limit: Limit = 50,
    kb_name: str | None = None,
    offset: Offset = 0,
) -> Reply:
    """Solidarity events, oldest first."""
    reader, where = library.read(), {"date": without_unset({"gte": from_date, "lte": to_date})}
    rows = [
        _row(each, "actors", "infrastructure_types")
        for each in _events(reader, kb_name, "solidarity_event", where, actor, min_importance)
        if _contains(each, "infrastructure_types", infrastructure_type)
    ]
    return page("events", rows, capped(limit), offset) | reader.skipped(kb_name)


@tool(tier="read")
def cascade_network(library: Library, entry_id: str, kb_name: str) -> Reply:
    """What an actor, a body or an event links to, and what links to it."""
    reader = library.read()
    entry = reader.get(entry_id, kb_name)
    return {"center": {"id": entry.id, "title": entry.title}, **reader.link_rows(entry)}


@tool(tier="read")
def cascade_capture_lanes(
    library: Library, kb_name: str | None = None, limit: Limit = 100, offset: Offset = 0
) -> Reply:
    """The capture lanes, with how many entries each has."""
    reader = library.read()
    rows = [{"lane": value, "count": count} for value, count in reader.counts("capture_lanes", kb_name)]
    return page("lanes", rows, capped(limit), offset) | reader.skipped(kb_name)


@tool(tier="read")
def solidarity_infrastructure_types(
    library: Library, kb_name: str | None = None, limit: Limit = 100, offset: Offset = 0
) -> Reply:
    """The types of infrastructure, with how many entries each has."""
    reader = library.read()
    rows = [
        {"type": value, "count": count} for value, count in reader.counts("infrastructure_types", kb_name)
    ]
    return page("infrastructure_types", rows, capped(limit), offset) | reader.skipped(kb_name)


def _events(
    reader: Reader, kb_name: str | None, entry_type: str, where: dict[str, Any], actor: str, least: int
) -> list[Entry]:
    found = reader.entries(kb_name, entry_type=entry_type, where=without_unset(where), sort_by="date")
    return [each for each in found if each.importance >= least and _contains(each, "actors", actor)]


def _contains(entry: Entry, field: str, part: str) -> bool:
    return not part or any(part.casefold() in each.casefold() for each in entry.texts(field))


def _row(entry: Entry, *lists: str) -> Reply:
    row = {"id": entry.id, "kb_name": entry.kb_name, "title": entry.title, "importance": entry.importance}
    return row | without_unset({"date": entry.text("date")}) | {name: entry.texts(name) for name in lists}


TOOLS = [
    *(cascade_actors, cascade_timeline, cascade_network, cascade_capture_lanes),
    *(solidarity_timeline, solidarity_infrastructure_types),
]
