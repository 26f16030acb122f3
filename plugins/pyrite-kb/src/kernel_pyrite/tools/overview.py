"""Tools that describe whole knowledge bases."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any, Literal

from kernel import NotFound, current_call, tool
from kernel.kit.paging import Offset, capped, without_unset
from kernel_pyrite.model.entry import flag
from kernel_pyrite.tools.arguments import AnyKb, KbName
from kernel_pyrite.tools.listing import listing_of

if TYPE_CHECKING:
    from kernel_pyrite.library import Library
    from kernel_pyrite.model.knowledge_base import KnowledgeBase
    from kernel_pyrite.reader import ScopedReader

_USAGE = {
    "search": "Plain words rank entries that hold them all first. Quotes, AND, OR, NOT and prefix* work.",
    "long_bodies": "A cut body is marked body_truncated. Read on with kb_read_body; change it with kb_edit.",
    "writes": "Ids are exact. Pass a read's version to be refused if the entry changed since.",
    "indexing": "Writes are searchable at once, and edits by hand within two seconds.",
}
_IN_A_VAULT = "Notes are named by their titles, so link to them as [[Title]]. kb_create takes a folder."


def described(reader: ScopedReader, kbs: list[KnowledgeBase]) -> list[dict[str, Any]]:
    sizes, skipped = reader.catalog.sizes(), Counter(file.kb_name for file in reader.catalog.unreadable())
    return [
        without_unset(
            {
                "name": kb.name,
                "type": kb.kb_type,
                "path": str(kb.path),
                "description": kb.description,
                "shortname": kb.shortname,
                "vault": kb.conventions.is_vault or None,
                "entry_count": sizes.get(kb.name, (0, ""))[0],
                "skipped": skipped.get(kb.name),
                "read_only": kb.read_only,
                "source": "user" if kb.source == "user" else "config",
                "last_indexed": sizes.get(kb.name, (0, ""))[1],
            }
        )
        for kb in kbs
    ]


@tool(tier="read")
def kb_list(library: Library) -> dict[str, Any]:
    """The knowledge bases, with their sizes."""
    reader = library.read()
    return {"knowledge_bases": described(reader, reader.chosen()), **reader.skipped()}


@tool(tier="read")
def kb_stats(library: Library) -> dict[str, Any]:
    """Counts of entries, types, tags and links over all knowledge bases."""
    from kernel_pyrite.index import link_graph

    reader = library.read()
    kbs = described(reader, reader.chosen())
    return {
        "kbs": {
            kb["name"]: {"kb_type": kb.pop("type"), **kb, "actual_count": kb["entry_count"]} for kb in kbs
        },
        "total_entries": sum(kb["entry_count"] for kb in kbs),
        "total_tags": len(listing_of(reader).tag_counts(None)),
        "total_links": len(link_graph.all_links(reader.catalog)),
        "type_counts": [
            {"entry_type": name, "count": count} for name, count in listing_of(reader).type_counts(None)
        ],
        **reader.skipped(),
        **reader.not_entries(reader.chosen()),
    }


@tool(tier="read")
def kb_schema(library: Library, kb_name: KbName) -> dict[str, Any]:
    """A knowledge base's entry types, fields, rules and relations. Read it before creating entries."""
    reader = library.read()
    kb = reader.kb(kb_name)
    return reader.schema(kb).describe([name for name, _ in listing_of(reader).type_counts(kb.name)])


@tool(tier="read", common=True)
def kb_orient(
    library: Library,
    kb_name: Annotated[AnyKb, "Leave out to list them."] = None,
    recent_limit: Offset = 5,
    detail: Literal["brief", "full"] = "full",
) -> dict[str, Any]:
    """Start here: a knowledge base's purpose, types, top tags, recent entries and schema."""
    reader = library.read()
    if not kb_name:
        kbs = described(reader, reader.chosen())
        return {"knowledge_bases": kbs, "operational_contracts": _USAGE, **reader.skipped()}
    kb = reader.kb(kb_name)
    listing = listing_of(reader)
    types, recent = listing.type_counts(kb.name), listing.recent(kb.name, capped(recent_limit))
    schema = reader.schema(kb).describe([name for name, _ in types], brief=detail == "brief")
    reply = {
        "kb": kb.name,
        **without_unset({"description": kb.description}),
        "kb_type": kb.kb_type,
        "read_only": kb.read_only,
        **({"vault": _IN_A_VAULT} if kb.conventions.is_vault else {}),
        **({"guidelines": schema.pop("guidelines", {})} if detail == "full" else {}),
        "total_entries": sum(count for _, count in types),
        **reader.skipped(kb.name),
        "types": [{"type": name, "count": count} for name, count in types],
        "top_tags": [{"name": tag, "count": count} for tag, count in listing.tag_counts(kb.name)[:10]],
        "recent": [
            {"id": each.id, "title": each.title, "entry_type": each.entry_type, "updated_at": each.updated_at}
            for each in recent
        ],
        "schema": schema,
        "operational_contracts": _USAGE,
    }
    for answer in library.context.ask("pyrite_orient", reader=reader, kb=kb):
        block = answer.value or {}
        if answer.error or not isinstance(block, Mapping) or block.keys() & reply.keys():
            reason = answer.error or "It must be a mapping whose keys the reply does not have yet."
            current_call().warn(f"The block of the pack {answer.pack} is left out. {reason}")
        else:
            reply |= block
    return reply


@tool(tier="read")
def list_edge_types(library: Library, kb_name: AnyKb = None) -> dict[str, Any]:
    """The entry types that kb.yaml declares as edges between other entries."""
    reader = library.read()
    found = []
    for kb in reader.chosen(kb_name):
        counts = dict(listing_of(reader).type_counts(kb.name))
        found += [
            {"type": name, "kb_name": kb.name, "count": counts.get(name, 0)}
            | without_unset({key: stated.get(key) for key in ("description", "endpoints")})
            for name, stated in reader.schema(kb).declared.items()
            if flag(stated.get("edge_type"))
        ]
    return {"edge_types": found, "total": len(found)}


@tool(tier="read")
def kb_index_job_status(library: Library, job_id: str | None = None) -> dict[str, Any]:
    """A background index job of this server. With no id, those still running."""
    reports = [without_unset(report) for report in library.jobs.reports(library.read().kbs)]
    if not job_id:
        return {"jobs": [report for report in reports if report["status"] == "running"]}
    for report in reports:
        if report["job_id"] == job_id:
            return report
    raise NotFound(f"This server has no job {job_id[:200]!r}.", suggestion="kb_index_sync starts one.")


TOOLS = [kb_orient, kb_list, kb_stats, kb_schema, list_edge_types, kb_index_job_status]
