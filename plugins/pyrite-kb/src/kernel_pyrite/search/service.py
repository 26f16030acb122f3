"""Searches as the tools ask for them: by typed words, and by likeness to an entry."""

from dataclasses import dataclass, replace

from kernel import ValidationFailed, current_call
from kernel.kit.text import STOP_WORDS
from kernel_pyrite.entry import Entry, key_of
from kernel_pyrite.errors import QueryTooLong
from kernel_pyrite.index.store import Store
from kernel_pyrite.search.analysis import words
from kernel_pyrite.search.keyword import Filters, Matches, match, may_be_misspelt
from kernel_pyrite.search.query import Group, Node, Term, parse, wanted_terms
from kernel_pyrite.search.snippets import Highlighter
from kernel_pyrite.view import View

MAX_QUERY = 1000


@dataclass(frozen=True)
class Hit:
    entry: Entry
    score: float
    snippet: str


@dataclass(frozen=True)
class Results:
    hits: list[Hit]
    total: int
    complete: int | None = None


def note_mode(mode: str) -> None:
    if mode != "keyword":
        current_call().warn(f"These are keyword results: {mode} search needs embeddings, and there are none.")


def search(
    view: View, query: str, filters: Filters, limit: int, offset: int = 0, *, fuzzy: bool = True
) -> Results:
    if len(query) > MAX_QUERY:
        raise QueryTooLong(
            f"The query has {len(query):,} characters; the limit is {MAX_QUERY:,}.",
            suggestion="Use fewer words.",
        )
    if not query.strip():
        raise ValidationFailed(
            "query is blank.", suggestion="Give words, or * for everything.", field="query"
        )
    node = parse(query)
    if node is None and query.strip() != "*":
        current_call().warn("The query holds no letters or digits, so nothing can match it.")
        return Results([], 0)
    plain = isinstance(node, Group) and node.operator == "WORDS"
    terms = list(wanted_terms(node)) if node else []
    found = _match(view, node, filters, offset + limit, title=query if plain else "")
    if fuzzy and not found.total and plain and any(map(may_be_misspelt, terms)):
        # Words that are spelt right, and only filtered out, must not turn into other words.
        if not _match(view, node, Filters(filters.kbs), 1).total:
            found = _match(view, node, filters, offset + limit, fuzzy=True)
        if found.total:
            current_call().warn("Nothing holds these words. The results hold words that are spelt nearly so.")
    return Results(_hits(view, found, terms, offset), found.total, found.complete)


def neighbors(view: View, entry: Entry, filters: Filters, limit: int, *, exclude_linked: bool) -> Results:
    """Entries that share words with this one's title and tags."""
    linked = [link.target for link in view.outlinks(entry)] + [link.source for link in view.backlinks(entry)]
    without = [entry.key, *(key_of(ref.kb_name, ref.path) for ref in linked if exclude_linked)]
    telling = dict.fromkeys(words(" ".join([entry.title, *entry.tags])))
    terms = [Term((word,)) for word in telling if word not in STOP_WORDS and word != "s"][:40]
    if not terms:
        return Results([], 0)
    found = _match(view, Group("OR", tuple(terms)), replace(filters, without=without), limit)
    return Results(_hits(view, found, terms, 0), found.total)


def _match(
    view: View, node: Node | None, filters: Filters, limit: int, *, title: str = "", fuzzy: bool = False
) -> Matches:
    def work(store: Store) -> Matches:
        store.flush()
        with store.fulltext.searching() as searcher:
            return match(searcher, node, filters, limit, title=title, fuzzy=fuzzy)

    return view.keeper.use(work)


def _hits(view: View, found: Matches, terms: list[Term], offset: int) -> list[Hit]:
    highlighter = Highlighter(terms)
    return [
        Hit(entry, found.scores[entry.key], highlighter.snippet(entry.body or entry.text("summary")))
        for entry in view.by_keys(list(found.scores)[offset:], bodies=True)
    ]
