"""One ranked list from every pack's own search."""

from typing import Any

from kernel import Context, ValidationFailed
from kernel.builtin.gather import as_item, gather, without_repeats
from kernel.kit.findings import Finding
from kernel.kit.paging import capped, page, without_unset
from kernel.kit.text import coverage, split_identifiers

MAX_HITS = 50
_TEXT_LIMIT = 240


def search(context: Context, query: str, limit: int, offset: int) -> dict[str, Any]:
    if not query.strip():
        raise ValidationFailed("query is blank. Give a word to look for.", field="query", value=query)
    limit = capped(limit, MAX_HITS)
    found, unanswered = gather(context, "kernel_search", query=query, limit=offset + limit + 1)
    scored = [
        (score, pack, finding)
        for pack, findings in found.items()
        for score, finding in zip(_scores(query, findings), findings, strict=True)
    ]
    ranked = without_repeats(
        [(pack, finding) for _, pack, finding in sorted(scored, key=lambda each: -each[0])]
    )
    results = [{"pack": pack} | as_item(finding, _TEXT_LIMIT) for pack, finding in ranked]
    return {
        "query": query,
        **page("results", results, limit, offset),
        **without_unset({"unanswered": unanswered}),
    }


def _scores(query: str, findings: list[Finding]) -> list[float]:
    """Packs' own scores cannot be compared, so a hit counts by its rank and by how much of the query it shows.

    Scores never rise down one pack's list. That keeps its order, and a later page never changes an earlier one.
    """
    scores: list[float] = []
    for rank, finding in enumerate(findings):
        title = f"{finding.title} {split_identifiers(finding.title)}"
        shown = f"{title} {finding.text} {split_identifiers(finding.text)}"
        evidence = 0.25 + max(coverage(query, shown), finding.likeness) ** 2 + 0.5 * coverage(query, title)
        scores.append(min([evidence / (10 + rank), *scores[-1:]]))
    return scores
