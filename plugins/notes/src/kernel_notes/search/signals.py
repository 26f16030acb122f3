"""The evidence that a file is what a topic is about. Each signal gives a number for each file that has any."""

import math
from collections import defaultdict
from collections.abc import Collection
from functools import cached_property
from itertools import takewhile
from typing import NamedTuple

from tantivy import Query

from kernel.kit.fulltext import Fields, all_of, any_of, best, with_ties
from kernel_notes.index.cache import COMMITS, FILES, PARTS, name_key
from kernel_notes.index.view import View
from kernel_notes.search.topic import Topic
from kernel_notes.source.tree import base

MOST_WORDS = 64
_MOST_COMMITS = 100
_MOST_PARTS = 1500
_MOST_DEFINING = 50
Scores = dict[str, float]


class Passage(NamedTuple):
    score: float
    start: int
    end: int


class Named(NamedTuple):
    """How surely the topic names a file, and the line if it gives one."""

    weight: float
    line: int = 0


class Signals:
    def __init__(self, view: View, topic: Topic) -> None:
        self.view, self.topic = view, topic
        with view.cache.files.searching() as searcher:
            total, counts = searcher.num_docs, {word: searcher.doc_freq("text", word) for word in topic.words}
        with view.cache.commits.searching() as searcher:
            commits = searcher.num_docs
            said = {word: searcher.doc_freq("subject", word) for word in topic.words}
            in_bodies = {word for word in topic.words if searcher.doc_freq("body", word)}
        self.rarity = {word: math.log(1 + (total - n + 0.5) / (n + 0.5)) for word, n in counts.items()}
        # A word that many of this project's commits use says little about any one task.
        weights = {
            word: weight / (1 + 5 * said[word] / (commits + 20))
            for word, weight in topic.words.items()
            if counts[word] or said[word] or word in in_bodies or word in view.listing.by_word
        }
        chosen = sorted(weights, key=lambda word: -weights[word] * min(self.rarity[word], 4))[:MOST_WORDS]
        self.words = {word: weights[word] for word in chosen}

    def words_in(self, fields: Fields, field: str, weight: float = 1) -> Query:
        return any_of(*(fields.term(field, word, each * weight) for word, each in self.words.items()))

    def _phrases_in(self, fields: Fields, field: str, weight: float = 1) -> Query:
        phrases = self.topic.phrases.items()
        return any_of(
            *(fields.phrase(field, words, each * weight) for words, each in phrases),
            *(fields.phrase(field, ["".join(words)], each * weight) for words, each in phrases),
        )

    @cached_property
    def text(self) -> Scores:
        return self.view.search(self.words_in(FILES, "text"))

    @cached_property
    def phrases(self) -> Scores:
        return self.view.search(self._phrases_in(FILES, "text"))

    @cached_property
    def quotes(self) -> Scores:
        """The files that contain part of an error message, word for word. They share one point for each message."""
        found: Scores = defaultdict(float)
        for words in self.topic.quotes:
            runs = [words[start : start + 4] for start in range(len(words) - 3)]
            held = self._of_code(self.view.search(any_of(*(FILES.phrase("text", run) for run in runs)), 100))
            for path, score in held.items():
                found[path] += score / sum(held.values())
        return found

    @cached_property
    def path(self) -> Scores:
        found: Scores = defaultdict(float)
        listing, joined = self.view.listing, {"".join(words): n for words, n in self.topic.phrases.items()}
        for word, weight in (joined | self.words).items():
            shares = listing.by_word.get(word, {})
            rarity = math.log(1 + len(listing.kinds) / (len(shares) + 1))
            for path, share in shares.items():
                found[path] += weight * share * rarity
        return found

    @cached_property
    def defining(self) -> dict[str, list[str]]:
        """The files that define each identifier of the topic, unless too many do."""
        names = self.topic.names
        found = {
            name: self.view.search(FILES.term("defines", name_key(name)), 4 * _MOST_DEFINING)
            for name in names
        }
        chosen = {name: list(self._of_code(files) or files) for name, files in found.items()}
        return {name: files for name, files in chosen.items() if 0 < len(files) <= _MOST_DEFINING}

    @cached_property
    def defines(self) -> Scores:
        found: Scores = defaultdict(float)
        for name, files in self.defining.items():
            for path in files:
                found[path] += self.topic.names[name] / len(files)
        return found

    @cached_property
    def named(self) -> dict[str, Named]:
        """The files that the topic names: in a traceback, in prose, or as a module."""
        found: dict[str, Named] = {}
        frames = 0
        for mention in self.topic.paths:
            files, line = self._ending_like(mention), self.topic.lines.get(mention, 0)
            for path in files:
                found.setdefault(path, Named((0.25 + 0.75 * 0.7**frames if line else 1) / len(files), line))
            frames += bool(line and self._of_code(dict.fromkeys(files, 0)))
        for steps in self.topic.modules:
            ends = (self._modules(steps[:end]) for end in range(len(steps), 1, -1))
            for path in (files := next(filter(None, ends), [])):
                found.setdefault(path, Named(0.4 / len(files)))
        return found

    def _ending_like(self, mention: str) -> list[str]:
        """The files whose paths best match the end of the mention, which may be a path on another machine."""
        shared = {}
        for path in self.view.listing.by_name.get(base(mention).casefold(), ()):
            own, given = path.casefold().split("/")[::-1], mention.casefold().split("/")[::-1]
            count = len(list(takewhile(bool, map(str.__eq__, own, given))))
            # With a folder that differs right above it, this is some other project's file of that name.
            if count > 1 or count == min(len(own), len(given)):
                shared[path] = count
        most = [path for path, count in shared.items() if count == max(shared.values())]
        return [mention] if mention in shared else most if len(most) <= 5 else []

    def _modules(self, steps: list[str]) -> list[str]:
        ending = "/".join(["", *steps[-2:]]).casefold()
        files = self.view.listing.by_name.get(steps[-1].casefold(), ())
        return [path for path in files if f"/{path}".casefold().rpartition(".")[0].endswith(ending)]

    @cached_property
    def commits(self) -> dict[int, float]:
        return self.like_commits(_MOST_COMMITS)

    def like_commits(self, limit: int | None) -> dict[int, float]:
        """The commits most like the topic, by their place in the history: the best first, then the newest."""
        query = any_of(
            self.words_in(COMMITS, "subject"),
            self.words_in(COMMITS, "body", 0.3),
            self._phrases_in(COMMITS, "subject", 0.3),
        )
        with self.view.cache.commits.searching() as searcher:
            found = best(searcher, query, limit).scores
        places = self.view.past.by_key
        ranked = sorted((-score, places[key]) for key, score in found.items() if key in places)
        return {place: -score for score, place in ranked if self.view.may_see_commit(place)}

    @cached_property
    def history(self) -> Scores:
        """What the commits most like the topic changed."""
        found: Scores = defaultdict(float)
        top = max(self.commits.values(), default=1)
        for place, score in self.commits.items():
            files = self.view.past.files[place]
            freshness = 0.3 + 0.5 ** (place / 1000)
            for path in filter(self.view.files.__contains__, files):
                found[path] += (score / top) ** 2 * freshness / math.sqrt(max(len(files), 2))
        return {path: math.sqrt(each) for path, each in found.items()}

    def passages(self, paths: Collection[str]) -> dict[str, list[Passage]]:
        """The parts of these files that match, the best first."""
        wanted = any_of(
            self.words_in(PARTS, "text"),
            self.words_in(PARTS, "names", 0.4),
            self._phrases_in(PARTS, "text", 0.3),
        )
        query = all_of(wanted, PARTS.among({self.view.files[path].key for path in paths}))
        with self.view.cache.parts.searching() as searcher:
            hits, _ = with_ties(searcher, query, _MOST_PARTS)
            columns = [
                searcher.fast_field_values(name, [at for _, at in hits]) for name in ("key", "start", "end")
            ]
        found: dict[int, set[Passage]] = defaultdict(set)
        for (score, _), key, start, end in zip(hits, *columns, strict=True):
            found[int(key or 0)].add(Passage(score, int(start or 1), int(end or 1)))
        return {
            path: sorted(found[self.view.files[path].key], key=lambda each: (-each.score, each.start))
            for path in paths
        }

    def words_of(self, path: str) -> list[str]:
        """Which of the topic's ten most important words the file has."""
        return [word for word, keys in self._key_words.items() if self.view.files[path].key in keys]

    def share_of(self, path: str) -> float:
        """The weighted share of those ten words that the file has, from 0 to 1."""
        whole = sum(self.rarity[word] * self.words[word] for word in self._key_words)
        return sum(self.rarity[word] * self.words[word] for word in self.words_of(path)) / (whole or 1)

    @cached_property
    def _key_words(self) -> dict[str, dict[int, float]]:
        with self.view.cache.files.searching() as searcher:
            return {word: best(searcher, FILES.term("text", word)).scores for word in list(self.words)[:10]}

    def _of_code(self, scores: Scores) -> Scores:
        return {path: score for path, score in scores.items() if self.view.listing.kinds[path] == "code"}
