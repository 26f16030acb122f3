"""Actors and timelines of events. It has the tools of Pyrite's extension of this name, and links events to actors."""

from collections.abc import Iterator
from typing import Any

from kernel import Context, Tool, hookimpl
from kernel_cascade import tools
from kernel_pyrite.api import Edit, Entry, EntryType, Library, Relation, normal

RELATION = "actor_reference"
WITH_ACTORS = ("timeline_event", "solidarity_event", "scene")


@hookimpl
def kernel_requires() -> list[str]:
    return ["pyrite-kb"]


@hookimpl
def kernel_open(context: Context) -> Iterator[Library]:
    yield context.require("pyrite-kb")


@hookimpl
def kernel_tools() -> list[Tool]:
    return tools.TOOLS


@hookimpl
def pyrite_entry_types() -> list[EntryType]:
    listed, text = {"type": "list"}, {"type": "text"}
    lanes, event = {"era": text, "capture_lanes": listed}, {"date": {"type": "date"}, "actors": listed}
    return [
        EntryType("actor", "Someone who takes part in events.", "actors", lanes),
        EntryType("cascade_org", "A body that takes part in events.", "organizations", lanes),
        EntryType("cascade_event", "An event, in depth.", "events", lanes | event),
        EntryType("timeline_event", "One event of the timeline.", "events", lanes | event, ["date"]),
        EntryType(
            "solidarity_event",
            "People acting together.",
            "events",
            event | {"infrastructure_types": listed},
            ["date"],
        ),
        EntryType("scene", "An event, told as a story.", "scenes", {"era": text, "actors": listed}),
        EntryType("theme", "What several events have in common.", "themes"),
        EntryType("mechanism", "A way in which an institution is captured.", "mechanisms"),
        EntryType("victim", "Someone who was harmed.", "victims"),
        EntryType("statistic", "A figure and its source.", "statistics"),
    ]


@hookimpl
def pyrite_relations() -> list[Relation]:
    return [
        Relation(RELATION, "has_actor"),
        Relation("investigated", "investigated_by"),
        Relation("capture_mechanism", "enabled_capture"),
        Relation("built_on", "enabled"),
        Relation("responded_to", "provoked_response"),
    ]


@hookimpl
def pyrite_before_save(edit: Edit, before: Entry | None, after: Entry | None) -> dict[str, Any] | None:
    """Link an event to each actor that its `actors` names, and unlink those that it no longer names."""
    if not after or normal(after.entry_type) not in WITH_ACTORS:
        return None
    if not (after.text("actors") or (before and before.text("actors"))):
        return None
    actors = edit.entries("actor")
    named = _named(after, actors)
    dropped = set(_named(before, actors) if before else ()) - set(named)
    stated = after.fields.get("links") or []
    if not isinstance(stated, list):
        stated = [stated] if isinstance(stated, dict) else after.texts("links")
    links = [item for item in stated if _actor_in(item) not in dropped]
    links += [{"target": each, "relation": RELATION} for each in named if each not in map(_actor_in, stated)]
    return {"links": links} if links != stated else None


def _named(event: Entry, actors: list[Entry]) -> list[str]:
    """The ids of the event's actors. A name that several actors have is left alone."""
    ids: dict[str, set[str]] = {}
    for actor in actors:
        for name in (actor.id, actor.title, *actor.texts("aliases")):
            ids.setdefault(name.casefold(), set()).add(actor.id)
    found = (ids.get(name.casefold(), set()) for name in event.ids("actors"))
    return list(dict.fromkeys(min(each) for each in found if len(each) == 1))


def _actor_in(link: Any) -> str | None:
    return str(link.get("target")) if isinstance(link, dict) and link.get("relation") == RELATION else None
