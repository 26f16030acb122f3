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

# Fitted to commits that were replayed on public repositories: see docs/benchmarks.md.
WEIGHTS = {"text": 1.6, "phrases": 0.5, "path": 1.6, "history": 2.7, "activity": 0.3}
_PASSAGE, _DEFINES, _NAMED, _QUOTES, _ASIDE = 1.6, 0.9, 4.0, 2.0, -1.2
_EXACT = 10
"""For the file that defines a name, when that name is the whole topic."""
_BY_KIND: dict[Kind, float] = {"code": 0, "document": -0.5, "test": -1.2, "other": -2}
_LOOKED_INTO = 60
"""How many of the best files are ranked again by their best part."""
_BESIDE_THE_PRODUCT = re.compile(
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
        scores = {path: _BY_KIND[of[path]] + self._outright(path) for path in pool}
        history = {path: math.sqrt(each) for path, each in signals.history.items()}
        activity = {path: math.log1p(self.view.past.activity.get(path, 0)) for path in pool}
        for name, values in (
            ("text", signals.text),
            ("phrases", signals.phrases),
            ("path", signals.path),
            ("history", history),
            ("activity", activity),
        ):
            add_scaled(scores, values, WEIGHTS[name])
        leaders = sorted(scores, key=lambda path: -scores[path])[:_LOOKED_INTO]
        add_scaled(
            scores,
            {path: found[0].score for path, found in self.passages(leaders).items() if found},
            _PASSAGE,
        )
        return dict(sorted(scores.items(), key=lambda each: -each[1]))

    def passages(self, paths: Collection[str]) -> dict[str, list[Passage]]:
        if missing := [path for path in paths if path not in self._passages]:
            self._passages |= self.signals.passages(missing)
        return {path: self._passages[path] for path in paths}

    def commits(self, *, every: bool = False) -> list[tuple[Commit, list[str]]]:
        """Each with its files. One that changed a file which the caller may not see is left out."""
        past = self.view.past
        places = self.signals.like_commits(None) if every else self.signals.commits
        found = ((past.commits[place], past.files[place]) for place in places)
        return [(commit, files) for commit, files in found if all(map(self.view.may_see, files))]

    @cached_property
    def _matching(self) -> list[str]:
        signals = self.signals
        found = (signals.text, signals.phrases, signals.path, signals.history, signals.named, signals.defines)
        return sorted(set[str]().union(*found))

    def _outright(self, path: str) -> float:
        """The evidence that counts in itself, and not by how it compares with other files'."""
        signals = self.signals
        return (
            _DEFINES * min(signals.defines.get(path, 0), 1.5)
            + _QUOTES * min(signals.quotes.get(path, 0), 1)
            + (_NAMED * signals.named[path].weight if path in signals.named else 0)
            + _ASIDE * bool(_BESIDE_THE_PRODUCT.search(path))
            + _EXACT * (path in signals.defining.get(self.topic.only_name, ()))
        )


def add_scaled(scores: Scores, values: Scores, weight: float) -> None:
    """Add `values` to `scores`, scaled so that the best of them adds `weight`."""
    shared = scores.keys() & values.keys()
    if top := max(map(values.__getitem__, shared), default=0):
        for path in shared:
            scores[path] += weight * values[path] / top
