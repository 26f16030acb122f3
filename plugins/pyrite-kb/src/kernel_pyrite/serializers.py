"""Entries and links as replies show them."""

from collections.abc import Callable, Sequence
from typing import Any

from kernel import Body, current_call
from kernel.kit.paging import without_unset
from kernel_pyrite.model.entry import Entry, Link, Ref, items_of, mapping_of, types_of
from kernel_pyrite.model.knowledge_base import KnowledgeBase
from kernel_pyrite.model.vocabulary import BASE_KEYS, COLUMNS, Vocabulary

MAX_BACKLINKS = 100
_NOT_METADATA = BASE_KEYS | set(COLUMNS)
_OPTIONAL = (
    *COLUMNS,
    *("aliases", "sources", "provenance", "entry_types"),
    *("code_moved", "unmerged_edit", "worktree", "passage", "section"),
)
"""Keys that only some rows have. Asking for one draws no warning."""


def row(
    kb: KnowledgeBase, entry: Entry, offset: int = 0, limit: int | None = None, *, body: bool = True
) -> dict[str, Any]:
    fields = entry.fields
    columns: dict[str, Any] = {name: entry.text(name) for name in COLUMNS if name in fields}
    columns |= {name: fields[name] for name in ("priority", "coordinates") if name in fields}
    metadata = {key: value for key, value in fields.items() if key not in _NOT_METADATA}
    types = types_of(entry)
    return {
        "id": entry.id,
        "kb_name": entry.kb_name,
        "entry_type": entry.entry_type,
        **({"entry_types": types} if len(types) > 1 else {}),
        "title": entry.title,
        "body": Body(entry.body, offset, limit) if body else None,
        **without_unset(columns | {"status": entry.written_status}),
        "importance": entry.importance,
        "lifecycle": entry.text("lifecycle").lower() or "active",
        "tags": entry.tags,
        **without_unset({"aliases": entry.texts("aliases")}),
        "metadata": metadata | mapping_of(fields.get("metadata")),
        "file_path": str(kb.path / entry.path),
        "created_at": entry.created_at,
        "updated_at": entry.updated_at,
        "version": entry.version,
    }


def whole(
    kb: KnowledgeBase, entry: Entry, links: Sequence[Link], offset: int = 0, limit: int | None = None
) -> dict[str, Any]:
    sources = [
        each if isinstance(each, dict) else {"title": each} for each in items_of(entry.fields.get("sources"))
    ]
    targets = [
        {
            "target_id": link.target.id,
            "target_kb": link.target.kb_name,
            "relation": link.relation,
            "note": link.note,
        }
        for link in links
    ]
    extras = without_unset({"provenance": entry.fields.get("provenance")})
    lists = {"sources": sources, "links": [*map(without_unset, targets)]}
    return row(kb, entry, offset, limit) | lists | extras


def ref(end: Ref | Entry) -> dict[str, Any]:
    return without_unset(
        {"id": end.id, "kb_name": end.kb_name, "title": end.title, "entry_type": end.entry_type}
    )


def outlink(link: Link) -> dict[str, Any]:
    about: dict[str, Any] = {"relation": link.relation, "note": link.note, "sections": list(link.sections)}
    about["resolved"] = None if link.resolved else False
    return ref(link.target) | without_unset(about)


def backlink(vocabulary: Vocabulary, link: Link) -> dict[str, Any]:
    inverse = vocabulary.inverse(link.relation)
    about = {
        "relation": inverse or "related_to",
        "forward_relation": link.relation,
        "inverse_relation": inverse,
    }
    return ref(link.source) | without_unset(about | {"note": link.note, "sections": list(link.sections)})


def links(vocabulary: Vocabulary, outlinks: Sequence[Link], backlinks: Sequence[Link]) -> dict[str, Any]:
    rows: dict[str, Any] = {"outlinks": [*map(outlink, outlinks)]}
    rows["backlinks"] = [backlink(vocabulary, link) for link in backlinks[:MAX_BACKLINKS]]
    if len(backlinks) > MAX_BACKLINKS:
        rows["backlink_count"] = len(backlinks)
        current_call().warn(
            f"{MAX_BACKLINKS} of {len(backlinks)} backlinks are shown. kb_backlinks has the rest."
        )
    return rows


def project(rows: list[dict[str, Any]], fields: Sequence[str] | None) -> list[dict[str, Any]]:
    """Only the named keys, of a row or of its `metadata`, and always `id` and `kb_name`."""
    if not fields:
        return rows
    wanted = dict.fromkeys(["id", "kb_name", *fields])
    merged = (each["metadata"] | each for each in rows)
    kept = [{key: each[key] for key in wanted if key in each} for each in merged]
    absent = (key for key in wanted if not any(key in each for each in kept))
    unknown = [key for key in absent if key not in _OPTIONAL and not key.startswith("body_")]
    if kept and unknown:
        current_call().warn(f"No entry here has {', '.join(unknown)[:200]}. They have: {', '.join(rows[0])}.")
    return kept


def first(name: str, items: Sequence[Any], most: int, shape: Callable[[Any], Any]) -> dict[str, Any]:
    """The first `most` items under `name`, and the number of the rest under `more_NAME`. Empty ones are left out."""
    return without_unset({name: [*map(shape, items[:most])], f"more_{name}": len(items[most:]) or None})
