"""The pack's part of a brief. For a topic: the code, the tests, the documents and similar commits."""

import math
import os
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from kernel import Busy, current_call
from kernel.kit.findings import Finding, Focus
from kernel.kit.text import coverage, headline
from kernel_notes.integration.impact import about_files
from kernel_notes.integration.overview import overview
from kernel_notes.integration.rules import rules
from kernel_notes.integration.served import Served, commit_coverage, from_each
from kernel_notes.repos import Repos
from kernel_notes.search.hits import hits_in, reasons
from kernel_notes.search.ranking import Ranking
from kernel_notes.search.signals import Scores
from kernel_notes.search.tests import rank_tests
from kernel_notes.tools.from_index import warn_of_unread

_CODE, _TESTS, _DOCUMENTS, _COMMITS = 7, 6, 3, 3
_LEADERS = 5
"""How many of the best files choose the tests."""


def brief(repos: Repos, focus: Focus) -> Iterator[Finding]:
    """The rule files come first, so that a caller who stops waiting for the index still has them."""
    yield from (governing := rules(repos, focus))
    try:
        lists = from_each(repos, lambda served: _brief(served, focus), again=bool(focus.symbols))
    except Busy as error:
        if not governing:
            raise
        current_call().warn(f"Of the code, only its rule files are here. {error}")
        return
    given = {each.source for each in governing}
    yield from (each for found in lists for each in found if each.source not in given)


def _brief(served: Served, focus: Focus) -> Iterator[Finding]:
    project, repo = served.repos.project, served.repo
    places = (os.path.relpath(project / path, repo.root).replace("\\", "/") for path in focus.paths)
    paths = [path for path in places if not f"{path}/".startswith("../") and repo.may_see(path)]
    if focus.overview:
        yield from overview(served)
    yield from about_files(served, paths, 0.6 if focus.overview else 1, not (focus.overview or focus.symbols))
    if text := focus.text or focus.topic:
        ranking = Ranking(served.view, text)
        yield from _on_topic(served, ranking, headline(text))
        yield from _notes(served, focus.topic)
        warn_of_unread(served.view, ["code"])


def _notes(served: Served, topic: str) -> Iterator[Finding]:
    """A file whose stored note matches is given even if it is under `code`: callers of release 0.1 look here."""
    annotated, stored = served.matching_notes(topic, 20)
    weights = {each.id: (each, 0.6) for each in annotated[:3]}
    for each in stored[:5]:
        if coverage(topic, f"{each.id} {each.text}") >= 0.5:
            weights.setdefault(each.id, (each, 0.3 if weights else 0.6))
    for each, weight in weights.values():
        yield replace(each, why="its note matches the topic", weight=weight)


def _on_topic(served: Served, ranking: Ranking, topic: str) -> Iterator[Finding]:
    code = dict(islice(ranking.files(["code"]).items(), _CODE))
    top, symbols = max(code.values(), default=0), {}
    for place, (path, score) in enumerate(code.items()):
        hits = hits_in(ranking, path, 3 if place == 0 else 2 if place < 3 else 1)
        symbols[path], names = [each.symbol for each in hits if each.symbol], served.defined_in(path)
        # Repositories' scores cannot be compared, but a weak best match must not lead a strong one.
        weight = 0.9 - 0.02 * place - 0.1 / (1 + max(top, 0)) - 0.01 * (top - score)
        yield served.file(
            path, hits, why=reasons(ranking, path), section="code", weight=weight, symbols=names
        )
    yield from _tests(served, ranking, code, symbols)
    yield from _documents(served, ranking)
    similar = (each for each in ranking.commits()[:10] if commit_coverage(topic, each[0]) > 0.25)
    for commit, files in islice(similar, _COMMITS):
        yield served.commit(commit, files, why="an earlier commit like this task", weight=0.5)


def _tests(
    served: Served, ranking: Ranking, code: Scores, symbols: dict[str, list[str]]
) -> Iterator[Finding]:
    # Each file counts by how likely it is to be the one to change.
    odds = {path: math.exp(score - max(code.values())) for path, score in islice(code.items(), _LEADERS)}
    leaders = {path: each / sum(odds.values()) for path, each in odds.items()}
    ranked = rank_tests(served.view, leaders, symbols, ranking.files(["test"]))
    # Files of test cases match a topic more easily than the programs that run them, and would crowd those out.
    programs = [each for each in ranked if each.path in served.view.facts][:_TESTS]
    cases = [each for each in ranked if each.path not in served.view.facts][: max(2, _TESTS - len(programs))]
    for place, test in enumerate(sorted(programs + cases, key=lambda each: -each.score)):
        why, arguments = "; ".join(list(test.reasons.values())[:2]), {"path": test.path}
        # A Rust file may hold its own tests. It is then under `code` too, and needs another id here.
        name, weight = test.path + "#tests" * (test.path in code), 1 - place / 100
        yield served.finding(name, "test", "code_symbol", arguments, why=why, section="tests", weight=weight)


def _documents(served: Served, ranking: Ranking) -> Iterator[Finding]:
    """Documents, and files such as configuration, that hold much of the topic or that it names."""
    signals = ranking.signals
    best = islice(filter(served.is_ours, ranking.files(["document", "other"])), 2 * _DOCUMENTS)
    for path in [path for path in best if path in signals.named or signals.share_of(path) > 0.5][:_DOCUMENTS]:
        yield served.file(path, hits_in(ranking, path, 1), why=reasons(ranking, path), weight=0.55)
