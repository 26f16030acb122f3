"""The files and commits that a topic is about, the best first."""

import math
import re
from collections.abc import Collection
from functools import cached_property

from kernel.kit.git import Commit
from kernel_notes.index.view import View
from kernel_notes.search.signals import Passage, Scores, Signals
from kernel_notes.search.topic import read_topic
from kernel_notes.source.kinds import Kind

# Fitted to commits that were replayed on public repositories: see docs/reference/benchmarks.md.
_TEXT, _PHRASES, _PATH, _HISTORY, _ACTIVITY = 1.4, 0.65, 1.35, 2.4, 0.15
_BEST_PART, _NEXT_PARTS = 1.6, 0.45
_DEFINES, _QUOTES, _SCOPE, _RECENT, _SIDE_FOLDER, _UNPARSED = 0.8, 1.5, 1.7, 0.3, -1.05, -0.65
_NAMED = 3
_EXACT = 10
"""For the file that defines a name, when that name is the whole topic."""
_BY_KIND: dict[Kind, float] = {"code": 0, "document": -0.5, "test": -1.2, "other": -2}
_RANKED_AGAIN = 60
"""How many of the best files are ranked again by their best part."""
_SIDE_FOLDERS = re.compile(
    r"(?:^|/)(?:examples?|samples?|demos?|bench\w*|vendor|third.?party|contrib|scripts?|tools?|misc|compat)/"
)


class Ranking:
    def __init__(self, view: View, text: str) -> None:
        self.view, self.topic = view, read_topic(text)
        self.signals = Signals(view, self.topic)
        self._passages: dict[str, list[Passage]] = {}

    def files(self, kinds: Collection[Kind], folder: str = "") -> Scores:
        """Every file of these kinds that matches, the best first."""
        signals, of = self.signals, self.view.listing.kinds
        pool = [
            path
            for path in self._matching
            if of[path] in kinds and f"{path}/".startswith(folder) and self.view.may_see(path)
        ]
        scores = {path: _BY_KIND[of[path]] + self._absolute_score(path) for path in pool}
        activity = {path: math.log1p(self.view.past.activity.get(path, 0)) for path in pool}
        for values, weight in (
            (signals.text, _TEXT),
            (signals.phrases, _PHRASES),
            (signals.path, _PATH),
            (signals.history, _HISTORY),
            (activity, _ACTIVITY),
        ):
            _add_scaled(scores, values, weight)
        parts = self.passages(sorted(scores, key=lambda path: -scores[path])[:_RANKED_AGAIN])
        for chosen, weight in ((slice(1), _BEST_PART), (slice(1, 4), _NEXT_PARTS)):
            _add_scaled(
                scores, {path: sum(each.score for each in parts[path][chosen]) for path in parts}, weight
            )
        return dict(sorted(scores.items(), key=lambda each: -each[1]))

    def passages(self, paths: Collection[str]) -> dict[str, list[Passage]]:
        if missing := [path for path in paths if path not in self._passages]:
            self._passages |= self.signals.passages(missing)
        return {path: self._passages[path] for path in paths}

    def commits(self, *, every: bool = False) -> list[tuple[Commit, list[str]]]:
        """Each with its files."""
        past = self.view.past
        places = self.signals.like_commits(None) if every else self.signals.commits
        return [(past.commits[place], past.files[place]) for place in places]

    @cached_property
    def direct_matches(self) -> set[str]:
        """The files that match by their own text or path, and not only by their commits."""
        signals = self.signals
        return set[str]().union(signals.text, signals.phrases, signals.path, signals.named, signals.defines)

    @cached_property
    def _matching(self) -> list[str]:
        return sorted(self.direct_matches.union(self.signals.history))

    @cached_property
    def _exact(self) -> list[str]:
        """The files that define the topic's one name. If several do and some are not code, none counts."""
        files = self.signals.defining.get(self.topic.only_name, [])
        return (
            files if len(files) == 1 or all(self.view.listing.kinds[each] == "code" for each in files) else []
        )

    def _absolute_score(self, path: str) -> float:
        """The part of a file's score that is not scaled against the other files."""
        signals, view, scope = self.signals, self.view, self.topic.scope
        return (
            _DEFINES * min(signals.defines.get(path, 0), 1.5)
            + _QUOTES * min(signals.quotes.get(path, 0), 1)
            + (_NAMED * signals.named[path].weight if path in signals.named else 0)
            + _SCOPE * bool(scope and scope in re.split(r"[/.]", path.lower()))
            + (_RECENT * 0.5 ** (view.past.places[path][0] / 30) if path in view.past.places else 0)
            + _UNPARSED * (view.listing.kinds[path] == "code" and path not in view.facts)
            + _SIDE_FOLDER * bool(_SIDE_FOLDERS.search(path))
            + _EXACT * (path in self._exact)
        )


def _add_scaled(scores: Scores, values: Scores, weight: float) -> None:
    """Add `values` to `scores`, scaled so that the best of them adds `weight`."""
    shared = scores.keys() & values.keys()
    if top := max(map(values.__getitem__, shared), default=0):
        for path in shared:
            scores[path] += weight * values[path] / top
