"""Which entries are about some files, symbols or words. Those that other worktrees have added count too."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property

from kernel.kit import mentions
from kernel.kit.mentions import Match
from kernel.kit.text import coverage, query_words, rank
from kernel_pyrite.index.scan import storable
from kernel_pyrite.model.entry import Entry, is_archived, items_of, key_of, mapping_of, text_of
from kernel_pyrite.model.links import mentions_of
from kernel_pyrite.reader import ScopedReader
from kernel_pyrite.search import service
from kernel_pyrite.search.keyword import Filters

MEMORY = "memory"
_TOPIC_HITS, _MOST_WORDS = 8, 40
_READ = 20_000
Matches = dict[int, Match]
"""By each entry's key."""


class Matcher:
    """For one call."""

    def __init__(self, reader: ScopedReader) -> None:
        self.reader, self.unmerged = reader, {entry.key: entry for entry in reader.unmerged()}

    def entries(self, keys: Collection[int]) -> list[Entry]:
        """Those of the entries that are current, each with its latest status."""
        found = [
            *self.reader.catalog.entries(list(keys)),
            *(self.unmerged[k] for k in keys if k in self.unmerged),
        ]
        return list(filter(self.is_current, self.reader.standing(found)))

    def is_current(self, entry: Entry) -> bool:
        is_over = self.reader.vocabulary.is_over(entry) or is_archived(entry)
        newer = self.successor(entry)
        is_replaced = newer is not None and (entry.unmerged or not newer.unmerged)
        return not (is_over or is_replaced) and entry.entry_type != "qa_assessment"

    def successor(self, entry: Entry) -> Entry | None:
        """The memory, or the ADR of another worktree, that supersedes an entry whose own file may not say so."""
        return self._successors.get(entry.id) if entry.entry_type in (MEMORY, "adr") else None

    def by_path(self, paths: Sequence[str]) -> Matches:
        """Entries that are one of the files, name one, or declare a folder that holds one."""
        matches: Matches = {}
        root = self.reader.root

        def add(key: int, weight: float, why: str) -> None:
            if key not in matches or matches[key].weight < weight:
                matches[key] = Match(weight, why)

        for path in map(storable, paths):
            below = "" if path == "." else f"{path}/"
            for key, named, declared in self._mentions(mentions.spellings(path), below):
                depth = min(named.count("/"), 5) / 50  # the narrower folder says more
                if declared and path.startswith(f"{named}/"):
                    add(key, 0.8 + depth, f"covers {named}/, with {path}")
                elif match := mentions.match(named, path, root):
                    add(key, match.weight + (0.05 if declared else -0.05), match.why)
            for kb in self.reader.kbs.values():
                if (file := root / path).is_relative_to(kb.path):
                    add(key_of(kb.name, file.relative_to(kb.path).as_posix()), 0.6, "is one of the files")
        return matches

    def by_symbol(self, symbols: Sequence[str]) -> Matches:
        files = {
            f":{name}": each.partition("::")[0]
            for each in symbols
            for name in mentions.symbol_spellings(each)
        }
        matches = []
        for key, name, declared in self._mentions([*map(storable, files)], ":") if files else ():
            weight = 0.95 if declared else 0.85 if "." in name else 0.7
            matches.append((key, Match(weight, f"names {name[1:]}, in {files[name]}")))
        return dict(sorted(matches, key=lambda each: each[1].weight))  # each entry keeps its best

    def by_topic(self, topic: str) -> Matches:
        if not re.search(r"\w", topic):
            return {}
        filters = Filters(list(self.reader.kbs))
        hits = service.search(
            self.reader.catalog, topic[: service.MAX_QUERY], filters, _TOPIC_HITS, fuzzy=False
        ).hits
        found = [(hit.entry, hit.snippet) for hit in hits]
        found += [(each, each.body[:_READ]) for each in ranked(topic, self.unmerged.values())[:_TOPIC_HITS]]
        matches = {
            entry.key: Match(0.4 + 0.2 * coverage(topic, entry.title) - 0.02 * place, "matches the topic")
            for place, (entry, text) in enumerate(found)
            if coverage(topic, f"{entry.title} {' '.join(entry.tags)} {text}") > 0.5
        }
        # A memory is a sentence or two, and so holds fewer of a topic's words than a page does.
        for memory in self.like(topic, MEMORY):
            share = coverage(topic, memory.body)
            if share > 0.5 or (share >= 0.25 and round(share * len(query_words(topic))) >= 2):
                matches[memory.key] = Match(0.4 + 0.3 * share, "matches the topic")
        return matches

    def like(self, text: str, entry_type: str) -> list[Entry]:
        """The entries of a type that share the most words with `text`."""
        if not (query := " ".join(query_words(text)[:_MOST_WORDS])[: service.MAX_QUERY]):
            return []
        filters = Filters(list(self.reader.kbs), [("type", entry_type)])
        hits = service.search(self.reader.catalog, query, filters, _TOPIC_HITS, fuzzy=False).hits
        elsewhere = ranked(query, (each for each in self.unmerged.values() if each.entry_type == entry_type))
        return [*(hit.entry for hit in hits), *elsewhere[:_TOPIC_HITS]]

    def _mentions(self, names: Collection[str], below: str) -> Iterator[tuple[int, str, bool]]:
        yield from self.reader.catalog.mentions_of(names, below)
        for key, named, declared in self._unmerged_mentions:
            if named in names or (named.startswith(below) and not named.startswith(":")):
                yield key, named, declared

    @cached_property
    def _unmerged_mentions(self) -> list[tuple[int, str, bool]]:
        return [(key, *each) for key, entry in self.unmerged.items() for each in mentions_of(entry).items()]

    @cached_property
    def _successors(self) -> dict[str, Entry]:
        found: dict[str, Entry] = {}
        for entry in (*self.unmerged.values(), *self.reader.catalog.of_type(None, [MEMORY])):
            links = map(mapping_of, items_of(entry.fields.get("links")) if entry.unmerged else ())
            linked = [text_of(each.get("target")) for each in links if each.get("relation") == "supersedes"]
            found |= {old: entry for old in (*entry.ids("supersedes"), *linked) if old != entry.id}
        return found


def ranked(query: str, entries: Iterable[Entry]) -> list[Entry]:
    """Of entries that are not in the index, those that match, the best first."""
    listed = list(entries)
    return [listed[place] for place in rank(query, [f"{each.title} {each.body[:_READ]}" for each in listed])]
