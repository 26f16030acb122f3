"""Parsed queries and filters as tantivy queries."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from tantivy import FieldType, Occur, Query

from kernel.kit.fulltext import all_of, any_of, stem
from kernel_pyrite.index.documents import FIELDS, day_number, facet
from kernel_pyrite.index.fields import ALL, Keys
from kernel_pyrite.index.recent import Part
from kernel_pyrite.search.query import Group, Node, Term, is_plain, stemmed

TITLE_WEIGHT = 0.4
_CLOSE_WEIGHT, _CLOSE_WORDS, _MOST_PAIRS = 0.15, 3, 24
_PREFIX_WORDS = 30
_MOST_KEYS = 1500


@dataclass(frozen=True)
class Filters:
    """`kbs` must come from `ScopedReader.chosen`, which is what keeps a search within the caller's scope."""

    kbs: Sequence[str]
    facets: Sequence[tuple[str, str]] = ()
    """Pairs such as ("tag", "lean"), of type, tag or status. All must hold."""
    first_day: str = ""
    last_day: str = ""
    without: Sequence[int] = ()
    only: Keys = ALL
    """The entries to search among."""

    @property
    def is_applied_afterwards(self) -> bool:
        """Whether `only` is left out of the query and applied to its hits, which is quicker for many keys."""
        return len(self.only.listed) > _MOST_KEYS


@dataclass(frozen=True)
class Matches:
    scores: dict[int, float] = field(default_factory=dict)
    """Each entry's key and BM25 score, the best match first."""
    total: int = 0
    complete: int | None = None
    """How many hold every word, where others hold only some."""
    tiers: dict[int, int] = field(default_factory=dict)
    """1 for an entry that holds every word, more if the query is its name too. A higher tier comes first."""


def facet_query(name: str, value: str) -> Query:
    return FIELDS.term("facet", facet(name, value))


def filter_query(filters: Filters) -> Query:
    kbs = any_of(*(facet_query("kb", name) for name in filters.kbs))
    clauses = [(Occur.Must, kbs), *((Occur.Must, facet_query(*pair)) for pair in filters.facets)]
    if filters.first_day or filters.last_day:
        first, last = day_number(filters.first_day or "0"), day_number(filters.last_day or "9999-12-31")
        days = Query.range_query(FIELDS.schema, "day", FieldType.Integer, first, last)
        clauses.append((Occur.Must, days if first <= last else Query.empty_query()))
    if filters.without:
        clauses.append((Occur.MustNot, FIELDS.among(filters.without)))
    if not (filters.only.is_all or filters.is_applied_afterwards):
        clauses.append(
            (Occur.MustNot if filters.only.all_but else Occur.Must, FIELDS.among(filters.only.listed))
        )
    return Query.const_score_query(Query.boolean_query(clauses), 0)


def may_be_misspelt(term: Term) -> bool:
    """Short words and codes are one letter away from too much."""
    word = term.words[0]
    return len(term.words) == 1 and not (term.quoted or term.prefix) and len(word) > 4 and word.isalpha()


def sought_terms(node: Node | None, languages: Iterable[str]) -> set[str]:
    """Terms of which an entry must hold one to match `Builder`'s query. None are known for operators or a prefix."""
    terms = [part for part in node.parts if isinstance(part, Term)] if is_plain(node) else []
    if any(term.prefix for term in terms):
        return set()
    forms = [
        form
        for language in languages
        for term in terms
        for form in (term.stemmed(language), stemmed(term.parts, language))
    ]
    return {term.words[0] for term in terms} | {stem(form[0]) for form in forms if form}


@dataclass(frozen=True)
class Builder:
    part: Part
    allowed: Query
    fuzzy: bool
    languages: Mapping[str, Sequence[str]]
    """The knowledge bases to search, by their language."""

    def build(self, node: Node) -> Query:
        if isinstance(node, Term):
            return self._term(node)
        if node.operator == "NOT":
            return self.build(Group("AND", (node,)))
        clauses = []
        for part in node.parts:
            if node.operator == "AND" and isinstance(part, Group) and part.operator == "NOT":
                clauses.append((Occur.MustNot, self.build(part.parts[0])))
            else:
                quoted = node.operator == "WORDS" and isinstance(part, Term) and part.quoted
                clauses.append(
                    (Occur.Must if quoted or node.operator == "AND" else Occur.Should, self.build(part))
                )
        if clauses and all(occur == Occur.MustNot for occur, _ in clauses):
            clauses.append((Occur.Must, Query.all_query()))
        return Query.boolean_query(clauses)

    def together(self, parts: Sequence[Node]) -> Query:
        """Scores an entry in which words that were typed side by side are close."""

        def close(language: str) -> Query:
            typed = [
                stem(word) for part in parts if isinstance(part, Term) for word in part.stemmed(language)
            ]
            pairs = list(dict.fromkeys(pair for pair in pairwise(typed) if pair[0] != pair[1]))[:_MOST_PAIRS]
            return any_of(*map(self._close, pairs))

        return Query.boost_query(self._in_each_language(close), _CLOSE_WEIGHT)

    def _close(self, pair: Sequence[str]) -> Query:
        query = Query.phrase_query(FIELDS.schema, "text", [*pair], _CLOSE_WORDS)
        return Query.boost_query(query, self.part.weight("text", pair))

    def _in_each_language(self, build: Callable[[str], Query]) -> Query:
        if len(self.languages) < 2:
            return build(next(iter(self.languages), "english"))
        return any_of(
            *(all_of(build(each), filter_query(Filters(kbs))) for each, kbs in self.languages.items())
        )

    def _term(self, term: Term) -> Query:
        return self._in_each_language(lambda language: self._term_in(term, language))

    def _term_in(self, term: Term, language: str) -> Query:
        if term.prefix:
            return self._prefix(term, language)
        words = term.stemmed(language)
        if self.fuzzy and may_be_misspelt(term):
            distance = 1 if len(term.words[0]) < 9 else 2
            anywhere = Query.fuzzy_term_query(FIELDS.schema, "words", term.words[0], distance)
            titled = Query.fuzzy_term_query(FIELDS.schema, "title", stem(words[0]), distance)
            return Query.boolean_query([(Occur.Must, anywhere), (Occur.Should, titled)])
        forms = [self._phrase(words), *([self._phrase(stemmed(term.parts, language))] if term.parts else [])]
        if len(term.words) == 1 and (language != "english" or not term.words[0].isascii()):
            # Typed without its accents, a word may have another stem.
            forms.append(Query.const_score_query(FIELDS.term("words", term.words[0]), 0.1))
        return Query.disjunction_max_query(forms) if forms[1:] else forms[0]

    def _phrase(self, words: Sequence[str]) -> Query:
        stems = [*map(stem, words)]
        return any_of(
            FIELDS.phrase("text", words, self.part.weight("text", stems)),
            FIELDS.phrase("title", words, self.part.weight("title", stems) * TITLE_WEIGHT),
        )

    def _prefix(self, term: Term, language: str) -> Query:
        """Any word with the prefix matches, and the commonest of them decide the rank."""
        before, typed = stemmed(term.words[:-1], language), term.words[-1]
        common = self.part.searcher.terms_with_prefix("words", typed, self.allowed, _PREFIX_WORDS)
        by_stem = {stem(last): last for word, _ in common for last in stemmed([word], language)}
        ranked = Query.disjunction_max_query([self._phrase([*before, last]) for last in by_stem.values()])
        if before:
            begun = Query.phrase_prefix_query(FIELDS.schema, "text", [*map(stem, before), typed])
            return any_of(ranked, Query.const_score_query(begun, 0.1))
        begun = Query.fuzzy_term_query(FIELDS.schema, "words", typed, distance=0, prefix=True)
        return Query.boolean_query(
            [(Occur.Must, Query.const_score_query(begun, 0.1)), (Occur.Should, ranked)]
        )
