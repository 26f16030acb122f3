"""Ask every pack for findings at once. One that fails or is slow is named, and the others still answer."""

from typing import Any

from kernel import Context
from kernel.errors import Internal
from kernel.kit.findings import Finding
from kernel.kit.paging import without_unset

TIMEOUT_SECONDS = 10


def gather(
    context: Context, hook: str, share: float = 1, **arguments: Any
) -> tuple[dict[str, list[Finding]], list[dict[str, Any]]]:
    """Each pack's findings, and the packs that did not give all of theirs, with the reason."""
    found, unanswered = {}, []
    for answer in context.ask(hook, timeout=TIMEOUT_SECONDS * share, **arguments):
        items = answer.value or []
        is_valid = isinstance(items, list | tuple) and all(isinstance(item, Finding) for item in items)
        if is_valid:
            found[answer.pack] = list(items)
        if answer.error or not is_valid:
            error = answer.error or Internal(f"{hook} must give Findings.")
            unanswered.append({"pack": answer.pack, "error_code": error.code, "error": str(error)[:300]})
    return found, unanswered


def without_repeats(ranked: list[tuple[str, Finding]]) -> list[tuple[str, Finding]]:
    """Drop what a better-ranked pack has already given from the same file."""
    first: dict[str, str] = {}
    return [
        (pack, each)
        for pack, each in ranked
        if not each.source or first.setdefault(each.source, pack) == pack
    ]


def as_item(finding: Finding, text_limit: int) -> dict[str, Any]:
    item = {
        "title": shortened(finding.title, 160) if finding.title != finding.id else "",
        "why": shortened(finding.why, 200),
        "text": shortened(finding.text, text_limit),
    }
    more = {"tool": finding.tool, "arguments": dict(finding.arguments)}
    return {"id": finding.id, "kind": finding.kind, **without_unset(item), "more": more}


def shortened(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[: limit - 1].rstrip()}…"
