"""Tools that search."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, Any

from kernel import Body, current_call, tool
from kernel.kit.paging import Limit, Offset, capped, page, page_of, without_unset
from kernel.kit.text import excerpt
from kernel_pyrite import serializers
from kernel_pyrite.model.times import asked_day
from kernel_pyrite.tools.arguments import AnyKb, Fields, KbName, Mode, Where
from kernel_pyrite.tools.listing import warn_of_unread_dates

if TYPE_CHECKING:
    from kernel_pyrite.library import Library
    from kernel_pyrite.model.entry import Entry
    from kernel_pyrite.reader import ScopedReader
    from kernel_pyrite.search.semantic.ranking import Ranker
    from kernel_pyrite.search.service import Hit


@tool(tier="read", common=True)
def kb_search(
    library: Library,
    query: Annotated[str, 'Words, "a phrase", prefix*, AND, OR, NOT.'],
    kb_name: AnyKb = None,
    entry_type: str | None = None,
    tags: Annotated[list[str] | None, "All must match."] = None,
    date_from: str | None = None,
    date_to: str | None = None,
    status: str | None = None,
    fips: str | None = None,
    state: str | None = None,
    limit: Limit = 20,
    offset: Offset = 0,
    mode: Mode | None = None,
    expand: Annotated[bool, "No effect."] = False,
    include_body: bool = False,
    fields: Annotated[Fields, "Any keys of an entry."] = None,
    where: Annotated[Where, "As in kb_list_entries."] = None,
    folder: str | None = None,
) -> dict[str, Any]:
    """Search the knowledge bases. Hits have a snippet; read one with kb_get."""
    from kernel_pyrite.index.fields import FieldIndex
    from kernel_pyrite.model.fields.where import conditions_of, equal, in_folder
    from kernel_pyrite.search.keyword import Filters
    from kernel_pyrite.search.service import check, search

    reader, limit = library.read(), capped(limit)
    facets = [("type", entry_type), ("status", status)]
    facets += [("tag", tag.removeprefix("#")) for tag in tags or ()]
    conditions = [*conditions_of(where), *in_folder(folder), *equal("fips", fips), *equal("state", state)]
    kbs = [kb.name for kb in reader.chosen(kb_name)]
    filters = Filters(
        kbs=kbs,
        facets=[(name, value) for name, value in facets if value],
        first_day=asked_day(date_from, "date_from") if date_from else "",
        last_day=asked_day(date_to, "date_to", last=True) if date_to else "",
        only=FieldIndex(reader.catalog, kbs[0] if kb_name else None).matching(conditions),
    )
    check(query)
    ranker = library.semantic.ranker(mode or library.context.settings.search_mode, filters.kbs)
    found = search(reader.catalog, query, filters, limit, offset, ranker=ranker)
    if expand:
        current_call().warn("expand did nothing: this server calls no language model.")
    if date_from or date_to:
        warn_of_unread_dates(reader, kb_name, "day")
    results = _results(reader, found.hits, offset, fields, include_body)
    counts = without_unset({"full_matches": found.complete}) | _coverage(ranker) | reader.skipped(kb_name)
    is_narrowed = offset or tags or date_from or date_to or status or conditions
    if not is_narrowed:
        counts |= _unmerged(reader, query, kb_name, entry_type, limit)
    return {"query": query, **page_of("results", results, found.total, limit, offset), **counts}


def _unmerged(
    reader: ScopedReader, query: str, kb_name: str | None, entry_type: str | None, limit: int
) -> dict[str, Any]:
    """Other worktrees' new entries are not in the index, so they are matched by their words alone."""
    from kernel_pyrite.work.matching import ranked

    def row(entry: Entry) -> dict[str, Any]:
        snippet = excerpt(entry.body[:20_000], query)
        return serializers.ref(entry) | {
            "snippet": snippet,
            "worktree": entry.worktree,
            "branch": entry.branch,
        }

    unmerged = reader.unmerged(kb_name, entry_type=entry_type)
    return serializers.first("unmerged", ranked(query, unmerged), limit, row) if unmerged else {}


def _coverage(ranker: Ranker | None) -> dict[str, Any]:
    incomplete = ranker and ranker.coverage["complete"] < ranker.coverage["entries"]
    return {"coverage": ranker.coverage} if ranker and incomplete else {}


def _shown(hit: Hit) -> dict[str, Any]:
    passage = hit.passage and {"offset": hit.passage[0], "length": hit.passage[1] - hit.passage[0]}
    return {"snippet": hit.snippet} | without_unset({"section": hit.section, "passage": passage})


def _results(
    reader: ScopedReader, hits: list[Hit], offset: int, fields: list[str] | None, include_body: bool
) -> list[dict[str, Any]]:
    rows = []
    for rank, hit in enumerate(hits, offset + 1):
        entry = hit.entry
        if fields:
            row = serializers.row(reader.kbs[entry.kb_name], entry)
        else:
            row = serializers.ref(entry) | without_unset(
                {"date": entry.text("date"), "status": entry.written_status}
            )
            if include_body:
                row["body"] = Body(entry.body)
        shown = _shown(hit)
        if "section" in row.get("metadata", ()):  # it was asked for as a field of the entry
            shown.pop("section", None)
        rows.append(row | {"rank": rank} | shown)
    return serializers.project(rows, fields and [*fields, *(["body"] if include_body else [])])


@tool(tier="read")
def kb_discover_neighbors(
    library: Library,
    entry_id: str,
    kb_name: KbName,
    target_kb: str | None = None,
    limit: Limit = 10,
    offset: Offset = 0,
    mode: Mode = "hybrid",
    exclude_linked: bool = True,
) -> dict[str, Any]:
    """Entries like this one that it could link to, the best first."""
    from kernel_pyrite.search.keyword import Filters
    from kernel_pyrite.search.service import neighbors

    reader, limit = library.read(), capped(limit)
    entry, filters = reader.get(entry_id, kb_name), Filters([kb.name for kb in reader.chosen(target_kb)])
    ranker = library.semantic.ranker(mode, filters.kbs)
    found = neighbors(
        reader.catalog, entry, filters, offset + limit, exclude_linked=exclude_linked, ranker=ranker
    )
    rows = [
        serializers.ref(hit.entry) | {"score": round(hit.score, 3)} | _shown(hit)
        for hit in found.hits[offset:]
    ]
    paged = page_of("discoveries", rows, found.total, limit, offset)
    return {"entry_id": entry.id, "kb_name": entry.kb_name} | paged | _coverage(ranker)


@tool(tier="read")
def kb_batch_suggest(
    library: Library,
    source_kb: str,
    target_kb: str,
    limit_per_entry: Limit = 3,
    mode: Mode = "keyword",
    exclude_linked: bool = True,
    limit: Limit = 50,
    offset: Offset = 0,
) -> dict[str, Any]:
    """Pairs of entries that could be linked between two knowledge bases, the best first."""
    from kernel_pyrite.search.keyword import Filters
    from kernel_pyrite.search.service import neighbors

    reader = library.read()
    sources, filters = reader.entries(reader.kb(source_kb).name), Filters([reader.kb(target_kb).name])
    ranker = library.semantic.ranker(mode, {reader.kb(source_kb).name, *filters.kbs})
    pairs: dict[frozenset[int], dict[str, Any]] = {}
    for done, source in enumerate(sources):
        current_call().progress(done, len(sources))
        most = capped(limit_per_entry)
        found = neighbors(reader.catalog, source, filters, most, exclude_linked=exclude_linked, ranker=ranker)
        for hit in found.hits:
            both = frozenset((source.key, hit.entry.key))
            pair: dict[str, str] = {}
            for side, entry in (("source", source), ("target", hit.entry)):
                pair |= {
                    f"{side}_id": entry.id,
                    f"{side}_title": entry.title,
                    f"{side}_type": entry.entry_type,
                }
            if both not in pairs or pairs[both]["score"] < hit.score:
                pairs[both] = {**pair, "score": round(hit.score, 3), "snippet": hit.snippet}
    best = sorted(pairs.values(), key=lambda pair: -pair["score"])
    return {
        "source_kb": source_kb,
        "target_kb": target_kb,
        **page("pairs", best, capped(limit), offset),
        **_coverage(ranker),
    }


TOOLS = [kb_search, kb_discover_neighbors, kb_batch_suggest]
