"""The tests likeliest to matter to a change: changed together, named alike, referring to it, nearest by import."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice

from kernel.kit.fulltext import all_of, any_of, tokens
from kernel_notes.index.cache import FILES
from kernel_notes.index.view import View
from kernel_notes.search.signals import Scores
from kernel_notes.source.roles import family_of
from kernel_notes.source.tree import base

# Fitted with those of the ranking.
_WEIGHTS = {"together": 3.6, "named": 1.8, "refers": 0.5, "imports": 1.0}
_TOPIC, _TOPIC_RANGE, _ON_TOPIC = 0.66, 6, 40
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
        for test, signal, value, why in _evidence(view, path, symbols.get(path, ())):
            each = found.setdefault(test, Test(test))
            each.score += weight * _WEIGHTS[signal] * value
            each.reasons.setdefault(signal, why)
    on_topic = list(islice((path for path in topical if path in view.runnable), _ON_TOPIC))
    for place, path in enumerate(on_topic):
        each = found.setdefault(path, Test(path))
        each.score += _TOPIC * max(topical[path] - topical[on_topic[0]] + _TOPIC_RANGE, 0)
        if place < 3 or not each.reasons:
            each.reasons = {"topic": "matches the topic"} | each.reasons
    return sorted(
        (each for each in found.values() if view.may_see(each.path)), key=lambda it: (-it.score, it.path)
    )


def tests_to_run(view: View, path: str, reached: Sequence[str]) -> list[str]:
    """The tests that the graph has `reached`, and those that often changed with the file. The likeliest is first."""
    together = (each for each, count in view.history(path).partners.items() if count > 1)
    wanted = dict.fromkeys([*reached, *(e for e in together if e in view.runnable and view.may_see(e))])
    ranked = [each.path for each in rank_tests(view, {path: 1}, {}, {}) if each.path in wanted]
    return list(dict.fromkeys([*ranked, *wanted]))


def _evidence(view: View, path: str, symbols: Sequence[str]) -> Iterator[tuple[str, str, float, str]]:
    """Each test with a signal, its strength from 0 to 1, and the reason in words."""
    graph, name, runnable = view.graph, base(path), view.runnable
    partners = {test: count for test, count in view.history(path).partners.most_common() if test in runnable}
    most = max(partners.values(), default=0)
    for test, count in partners.items():
        # A test that changes with everything says less than one that changes only with this file.
        share = 0.75 * count / (len(view.past.places[test]) + 2) + 0.25 * count / (most + 1)
        yield test, "together", share, f"changed with {name} {'once' if count == 1 else f'{count} times'}"
    if path not in graph.roles:
        return
    if path in graph.self_tested or path in view.runnable:
        yield path, "named", 3, "holds tests of its own"
    for test in graph.named_after(path):
        yield test, "named", 1, f"named after {name}"
    symbols = [name for name in symbols if not name.rpartition(".")[2].startswith("_")]
    for test, value in _referring(view, path, symbols).items():
        yield test, "refers", value, f"refers to {' or '.join(symbols[:2]) or f'what {name} defines'}"
    levels = defaultdict(
        lambda: _DEPTH + 1, graph.reach([path], _DEPTH) | dict.fromkeys(graph.tests_of(path), 1)
    )
    for test in graph.tests_for([each for each in list(levels) if graph.roles[each] != "test"] or [path]):
        how = "imports" if path in graph.imports.get(test, ()) else "reaches"
        yield test, "imports", 1 / max(levels[test], 1), f"{how} {name}"


def _referring(view: View, path: str, symbols: Sequence[str]) -> Scores:
    """The tests that use the symbols. With no symbols, use the file's longest names, as the most distinctive."""
    defined = {each.name for each in view.symbols(path) if each.name[0] != "_" and len(each.name) > 3}
    longest_first = sorted(defined, key=lambda name: (-len(name), name))
    names = [name.rpartition(".")[2] for name in symbols] or longest_first
    wanted = any_of(*(FILES.phrase("text", tokens(name)) for name in names[:_MOST_NAMES]))
    found = {
        test: score
        for test, score in view.search(all_of(wanted, FILES.among(view.test_keys)), 50).items()
        if test in view.runnable and (family_of(test) == family_of(path) or test not in view.facts)
    }
    return {test: score / max(found.values()) for test, score in found.items()}
