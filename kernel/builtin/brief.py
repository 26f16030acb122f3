"""The brief: every pack's findings about the files being worked on, ranked and fitted into a budget."""

from bisect import bisect_right
from collections import Counter
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any, get_args

from kernel import Context, current_call
from kernel.builtin.focus import Choice, changed_paths, named_paths
from kernel.builtin.gather import as_item, gather, shortened, without_repeats
from kernel.kit.findings import Finding, Focus, Section
from kernel.kit.git import GitError
from kernel.kit.paging import without_unset
from kernel.kit.text import headline
from kernel.pipeline.budget import to_json

MAX_PATHS = 100
SECTIONS: tuple[str, ...] = get_args(Section)
_PATHS_SHOWN = 8
_ROOM_FOR_COUNTS = 260
_LONGEST_TOPIC = 1000
_BEST_FILES = 3
_RANKED_FIRST = 5
"""This many items of the sections feedback and code go before all others."""


def make_brief(context: Context, paths: list[str], topic: str, budget: int) -> dict[str, Any]:
    text = topic.strip()
    topic = text if len(text) <= _LONGEST_TOPIC else headline(text)
    chosen, basis, idle = _choose(context, paths, topic)
    asked = Focus(tuple(chosen[:MAX_PATHS]), topic, text, overview=idle, general=bool(basis))
    found, unanswered = _ask(context, asked)
    touches_code = any(each.section == "impact" for each in chain(*found.values()))
    if basis and not (idle or unanswered or touches_code):
        # None of the changed files is code, so the caller is probably new to the project.
        more, unanswered = gather(context, "kernel_brief", focus=Focus(overview=True))
        found |= {pack: _merged(found.get(pack, []), items) for pack, items in more.items()}
    shown = [shortened(path, 200) for path in chosen[: min(_PATHS_SHOWN, budget // 1000)]]
    focus = {
        "paths": shown,
        "more_paths": len(chosen) - len(shown) or None,
        "basis": basis,
        "topic": shortened(topic, min(budget // 10, 300)) + " …" * (topic != text),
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
    if not findings and unanswered:
        brief["note"] = "The packs that answered have nothing on this, and the others may have."
    elif not findings:
        brief["note"] = "Nothing on record is relevant to this. Try a topic, or search_all."
    return brief


def _choose(context: Context, paths: list[str], topic: str) -> Choice:
    if paths := [path for path in paths if path.strip()]:
        return Choice(named_paths(context.root, paths))
    if topic:
        return Choice([])
    if current_call().caller.scopes:  # file names would show what the token hides
        return Choice([], "none: a limited token must give paths or a topic", True)
    try:
        return changed_paths(context.root)
    except GitError as error:
        current_call().warn(f"The changed files are unknown. {error}")
        return Choice([], "none: git failed, so give paths or a topic", True)


def _ask(context: Context, focus: Focus) -> tuple[dict[str, list[Finding]], list[dict[str, Any]]]:
    """Ask about the focus, and then about the code that best matches its topic and the symbols of both."""
    found, unanswered = gather(context, "kernel_brief", focus=focus)
    files = [
        (place.relative_to(context.root).as_posix(), each)
        for each in sorted(chain(*found.values()), key=lambda each: -each.weight)
        if each.source and (place := Path(each.source)).is_relative_to(context.root)
    ]
    best = [path for path, each in files if each.section == "code"][:_BEST_FILES]
    paths = tuple(path for path in best if path not in focus.paths)
    chosen = ((path, each) for path, each in files if each.section != "code" or path in best)
    symbols = tuple(dict.fromkeys(f"{path}::{name}" for path, each in chosen for name in each.symbols))
    if not (paths or symbols):
        return found, unanswered
    # A pack that was too slow once is not waited for as long again.
    more, late = gather(
        context, "kernel_brief", 0.2 if unanswered else 1, focus=Focus(paths, symbols=symbols)
    )
    for pack, items in more.items():
        found[pack] = _merged(
            found.get(pack, []), [replace(each, weight=each.weight * 0.8) for each in items]
        )
    named = {each["pack"] for each in unanswered}
    return found, unanswered + [each for each in late if each["pack"] not in named]


def _merged(first: list[Finding], second: list[Finding]) -> list[Finding]:
    """Both lists. Of two findings for the same thing, the one with the higher weight stays."""

    def identity(each: Finding) -> tuple[str, str, str]:
        return each.id, each.tool, each.source or ""

    weights = {identity(each): each.weight for each in first}
    added = {identity(each): each for each in second if each.weight > weights.get(identity(each), -1)}
    return [*(each for each in first if identity(each) not in added), *added.values()]


def _fit(findings: list[Finding], room: int) -> tuple[dict[str, list[dict[str, Any]]], Counter[str]]:
    """Take findings by weight. Each further item of a section counts for less, so that no section fills the brief."""
    places: Counter[str] = Counter()
    order = []
    for finding in findings:
        section = finding.section if finding.section in SECTIONS else "related"
        is_first = section in ("feedback", "code") and places[section] < _RANKED_FIRST
        order.append((is_first + finding.weight * 0.85 ** places[section], section, finding))
        places[section] += 1
    kept: dict[str, list[dict[str, Any]]] = {}
    cut: Counter[str] = Counter()
    rules = []
    longest = max(min(room // 4, 1500), 80)
    longest_rule = room // 3
    for _, section, finding in sorted(order, key=lambda each: -each[0]):
        item = as_item(finding, longest if section in ("feedback", "branch") else min(longest, 500))
        if cut[section] or _size(item) >= room:
            cut[section] += 1
        else:
            room -= _size(item) + 1
            kept.setdefault(section, []).append(item)
            if section == "rules":
                rules.append((item, finding.text))
    for item, text in rules:
        room -= _lengthen(item, text, longest_rule, room)
    return kept, cut


def _lengthen(item: dict[str, Any], text: str, longest: int, room: int) -> int:
    """Show more of an item's text in the room that is left. Returns how much of it that took."""
    shown = item.get("text", "")
    limits = range(len(shown), min(len(text), longest) + 1)
    fitting = bisect_right(limits, _size(shown) + room, key=lambda limit: _size(shortened(text, limit)))
    if fitting < 2:
        return 0
    item["text"] = shortened(text, limits[fitting - 1])
    return _size(item["text"]) - _size(shown)


def _size(value: Any) -> int:
    return len(to_json(value))
