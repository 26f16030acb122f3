"""The brief: every pack's findings about the files being worked on, ranked and fitted into a budget."""

from collections import Counter
from typing import Any, get_args

from kernel import Context, current_call
from kernel.builtin.focus import changed_paths, named_paths
from kernel.builtin.gather import as_item, gather, shortened, without_repeats
from kernel.kit.findings import Finding, Focus, Section
from kernel.kit.git import GitError
from kernel.kit.paging import without_unset
from kernel.pipeline.budget import to_json

MAX_PATHS = 100
SECTIONS: tuple[str, ...] = get_args(Section)
_PATHS_SHOWN = 8
_ROOM_FOR_COUNTS = 260


def make_brief(context: Context, paths: list[str], topic: str, budget: int) -> dict[str, Any]:
    chosen, basis = _choose(context, paths, topic)
    found, unanswered = gather(context, "kernel_brief", focus=Focus(tuple(chosen[:MAX_PATHS]), topic.strip()))
    shown = [shortened(path, 200) for path in chosen[: min(_PATHS_SHOWN, budget // 1000)]]
    focus = {
        "paths": shown,
        "more_paths": len(chosen) - len(shown) or None,
        "basis": basis,
        "topic": shortened(topic.strip(), budget // 10),
    }
    if len(chosen) > MAX_PATHS:
        focus["not_examined"] = len(chosen) - MAX_PATHS
    brief: dict[str, Any] = without_unset({"focus": without_unset(focus), "unanswered": unanswered})
    ranked = sorted(
        ((pack, each) for pack, items in found.items() for each in items), key=lambda it: -it[1].weight
    )
    findings = [each for _, each in without_repeats(ranked)]
    # The packs' warnings join the reply later, and count against its budget too.
    kept, cut = _fit(findings, budget - _size(brief) - _size(current_call()._warnings) - _ROOM_FOR_COUNTS)
    brief |= {section: kept[section] for section in SECTIONS if section in kept}
    if cut:
        brief["cut"] = {**cut, "hint": "Raise budget, or give fewer paths."}
    if not findings:
        brief["note"] = "Nothing on record is relevant to this. Try a topic, or search_all."
    return brief


def _choose(context: Context, paths: list[str], topic: str) -> tuple[list[str], str]:
    if paths := [path for path in paths if path.strip()]:
        return named_paths(context.root, paths), ""
    if topic.strip():
        return [], ""
    if current_call().caller.scopes:  # file names would show what the token hides
        return [], "none: a limited token must give paths or a topic"
    try:
        return changed_paths(context.root)
    except GitError as error:
        current_call().warn(f"The changed files are unknown. {error}")
        return [], "none: git failed, so give paths or a topic"


def _fit(findings: list[Finding], room: int) -> tuple[dict[str, list[dict[str, Any]]], Counter[str]]:
    """Take the weightiest, but let each further item of a section count for less, so that none crowds out the rest."""
    places: Counter[str] = Counter()
    order = []
    for finding in findings:
        section = finding.section if finding.section in SECTIONS else "related"
        order.append((finding.weight * 0.85 ** places[section], section, finding))
        places[section] += 1
    kept: dict[str, list[dict[str, Any]]] = {}
    cut: Counter[str] = Counter()
    longest = max(min(room // 4, 1500), 80)
    for _, section, finding in sorted(order, key=lambda each: -each[0]):
        item = as_item(finding, longest if section == "branch" else min(longest, 500))
        if cut[section] or _size(item) >= room:
            cut[section] += 1
        else:
            room -= _size(item) + 1
            kept.setdefault(section, []).append(item)
    return kept, cut


def _size(value: Any) -> int:
    return len(to_json(value))
