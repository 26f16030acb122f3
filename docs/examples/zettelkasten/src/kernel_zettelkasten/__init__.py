"""Atomic notes that mature from an inbox into a graph. It has the tools of Pyrite's extension of this name."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any

from pydantic import Field

from kernel import Context, Tool, current_call, hookimpl, tool
from kernel.kit.paging import Limit, Offset, capped, page
from kernel_pyrite.api import Checker, Entry, EntryType, Library, Reader, Relation

MOST_NEIGHBORS = 50
LEAST_LINKS = {"permanent": 1, "hub": 3}


@tool(tier="read")
def zettel_inbox(
    library: Library, kb_name: str | None = None, limit: Limit = 50, offset: Offset = 0
) -> dict[str, Any]:
    """The fleeting notes that are not connected yet, oldest first."""
    reader = library.read()
    rows = [
        {"id": each.id, "kb_name": each.kb_name, "title": each.title}
        | {"processing_stage": each.text("processing_stage") or "capture"}
        for each in reader.entries(
            kb_name, entry_type="zettel", where={"processing_stage": {"not": "connect"}}
        )
        if each.text("zettel_type").lower() in ("", "fleeting")
    ]
    return page("inbox", rows, capped(limit), offset) | reader.skipped(kb_name)


@tool(tier="read")
def zettel_graph(
    library: Library, entry_id: str, kb_name: str, depth: Annotated[int, Field(ge=1, le=3)] = 1
) -> dict[str, Any]:
    """A note's links. From depth 2, those of its neighbours too."""
    reader = library.read()
    center = reader.get(entry_id, kb_name)
    reached, edge = {center.key: center}, [center]
    for _ in range(depth - 1):
        found = {
            each.key: each for entry in edge for each in _neighbors(reader, entry) if each.key not in reached
        }
        reached |= found
        edge = list(found.values())[:MOST_NEIGHBORS]
    others = list(reached.values())[1:]
    if len(others) > MOST_NEIGHBORS:
        current_call().warn(
            f"Only the nearest {MOST_NEIGHBORS} neighbours are shown. Start from one for more."
        )
    neighbors = {
        each.id if each.kb_name == center.kb_name else f"{each.kb_name}:{each.id}": reader.link_rows(each)
        for each in others[:MOST_NEIGHBORS]
    }
    graph = {"center": {"id": center.id, "title": center.title}, **reader.link_rows(center)}
    return graph | ({"neighbors": neighbors} if depth > 1 else {})


def _neighbors(reader: Reader, entry: Entry) -> list[Entry]:
    ends = [link.target for link in reader.outlinks(entry) if link.resolved]
    ends += [link.source for link in reader.backlinks(entry)]
    return [found for end in ends if (found := reader.find(end.id, end.kb_name))]


def is_linked_enough(reader: Reader, entry: Entry, params: Mapping[str, Any]) -> str | None:
    kind, count = entry.text("zettel_type").lower(), len(reader.outlinks(entry))
    least = LEAST_LINKS.get(kind, 0)
    return f"It has {count} links, and a {kind} note needs {least}." if count < least else None


@hookimpl
def kernel_requires() -> list[str]:
    return ["pyrite-kb"]


@hookimpl
def kernel_open(context: Context) -> Iterator[Library]:
    yield context.require("pyrite-kb")


@hookimpl
def kernel_tools() -> list[Tool]:
    return [zettel_inbox, zettel_graph]


@hookimpl
def pyrite_entry_types() -> list[EntryType]:
    zettel: dict[str, dict[str, Any]] = {
        "zettel_type": {"options": ["fleeting", "literature", "permanent", "hub"], "default": "fleeting"},
        "maturity": {"options": ["seed", "sapling", "evergreen"], "default": "seed"},
        "processing_stage": {"options": ["capture", "elaborate", "question", "review", "connect"]},
        "source_ref": {"type": "text"},
    }
    source = {"source_work": {"type": "text"}, "author": {"type": "text"}, "page_refs": {"type": "list"}}
    rubric = [{"text": "A permanent note or a hub links to others", "checker": "is_linked_enough"}]
    return [
        EntryType("zettel", "One idea.", "zettels", zettel, rubric=rubric),
        EntryType("literature_note", "What one source says.", "literature", source, required=["source_work"]),
    ]


@hookimpl
def pyrite_relations() -> list[Relation]:
    return [
        Relation("elaborates", "elaborated_by"),
        Relation("branches_from", "has_branch"),
        Relation("synthesizes", "synthesized_from"),
    ]


@hookimpl
def pyrite_checkers() -> list[Checker]:
    return [Checker("is_linked_enough", is_linked_enough)]
