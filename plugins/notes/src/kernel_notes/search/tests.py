"""The tests likeliest to matter to a change: changed together, named alike, referring to it, nearest by import."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from kernel.kit.fulltext import all_of, any_of, best, tokens
from kernel_notes.index.cache import FILES
from kernel_notes.index.view import View
from kernel_notes.search.ranking import add_scaled
from kernel_notes.search.signals import Scores
from kernel_notes.source.roles import is_runnable
from kernel_notes.source.tree import base

# Fitted with those of the ranking.
WEIGHTS = {"together": 3.0, "named": 1.0, "refers": 0.7, "imports": 0.4}
_TOPIC = 4.0
_MOST_NAMES = 20
_DEPTH = 3


@dataclass
class Test:
    path: str
    score: float = 0
    reasons: dict[str, str] = field(default_factory=dict)


def rank_tests(
    view: View, paths: Mapping[str, float], symbols: Mapping[str, Sequence[str]], topical: Scores
) -> list[Test]:
    """The tests of `paths`, each of which has a weight, and of the `symbols` that matter in them."""
    found: dict[str, Test] = {}
    for path, weight in paths.items():
        for test, signal, value, why in evidence(view, path, symbols.get(path, ())):
            each = found.setdefault(test, Test(test))
            each.score += weight * WEIGHTS[signal] * value
            each.reasons.setdefault(signal, why)
    on_topic = {path: score for path, score in list(topical.items())[:30] if is_run(view, path)}
    for place, path in enumerate(on_topic):
        each = found.setdefault(path, Test(path))
        if place < 3 or not each.reasons:
            each.reasons["topic"] = "matches the topic"
    scores = {path: each.score for path, each in found.items()}
    floor = min(0, *on_topic.values(), 0)
    add_scaled(scores, {path: score - floor for path, score in on_topic.items()}, _TOPIC)
    ranked = sorted(filter(view.may_see, found), key=lambda path: (-scores[path], path))
    return [Test(path, scores[path], found[path].reasons) for path in ranked]


def is_run(view: View, path: str) -> bool:
    """Whether a test runner would use the file. Tests that are data, in no parsed language, count."""
    return view.listing.kinds.get(path) == "test" and (path not in view.facts or is_runnable(path))


def evidence(view: View, path: str, symbols: Sequence[str]) -> Iterator[tuple[str, str, float, str]]:
    """Each test with a signal, its strength from 0 to 1, and the reason in words."""
    graph, name = view.graph, base(path)
    partners = {
        test: count for test, count in view.history(path).partners.most_common() if is_run(view, test)
    }
    for test, count in partners.items():
        share = count / (max(partners.values()) + 1)
        yield (
            test,
            "together",
            math.sqrt(share),
            f"changed with {name} {'once' if count == 1 else f'{count} times'}",
        )
    if path not in graph.roles:
        return
    if path in graph.self_tested or is_run(view, path):
        yield path, "named", 3, "holds tests of its own"
    for test in graph._named.get(path, ()):
        yield test, "named", 1, f"named after {name}"
    for test, value in _referring(view, path, symbols).items():
        yield test, "refers", value, f"refers to {', '.join(symbols[:2]) or f'what {name} defines'}"
    levels = defaultdict(
        lambda: _DEPTH + 1, graph.reach([path], _DEPTH) | dict.fromkeys(graph.tests_of(path), 1)
    )
    for test in graph.tests_for([each for each in list(levels) if graph.roles[each] != "test"] or [path]):
        how = "imports" if path in graph.imports.get(test, ()) else "reaches"
        yield test, "imports", 1 / max(levels[test], 1), f"{how} {name}"


def _referring(view: View, path: str, symbols: Sequence[str]) -> Scores:
    """The tests that use the symbols, or else the file's longest names, which are the least likely to be another's."""
    defined = {each.name for each in view.symbols(path) if each.name[0] != "_" and len(each.name) > 3}
    names = [name.rpartition(".")[2] for name in symbols] or sorted(
        defined, key=lambda name: (-len(name), name)
    )
    wanted = any_of(*(FILES.phrase("text", tokens(name)) for name in names[:_MOST_NAMES]))
    with view.cache.files.searching() as searcher:
        scores = best(searcher, all_of(wanted, FILES.among(view.test_keys)), 50).scores
    found = {test: score for key, score in scores.items() for test in view.by_key[key] if is_run(view, test)}
    return {test: score / max(found.values()) for test, score in found.items()}
