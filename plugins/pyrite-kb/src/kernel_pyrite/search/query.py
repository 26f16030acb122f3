"""What people type into a search box. Nothing is a syntax error: what makes no sense is ignored."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TypeGuard

from kernel import current_call
from kernel.kit.fulltext import tokens
from kernel.kit.text import STOP_WORDS, UNSPACED, identifiers, split_identifiers, stem_words

MAX_NESTING = 20
_OPERATORS = ("AND", "OR", "NOT")
_TOKEN = re.compile(r'["“„][^"“”]*["“”]?|[()]|[^\s()"“”„]+')
_UNSPACED_RUN = re.compile(f"([{UNSPACED}]+)")


@dataclass(frozen=True)
class Term:
    """Words that must be adjacent: one word, a quoted phrase, or the parts of `F-16`."""

    words: tuple[str, ...]
    prefix: bool = False
    quoted: bool = False
    parts: tuple[str, ...] = ()
    """Of a word in camelCase. It also matches where these are adjacent."""
    typed: str = field(default="", compare=False)
    """With its accents, which stemmers need."""

    def stemmed(self, language: str) -> tuple[str, ...]:
        """The words as the index has them in a knowledge base of that language, before its English stemmer."""
        return stemmed(self.words, language, self.typed)


@dataclass(frozen=True)
class Group:
    """AND, OR or NOT of its parts. With WORDS, entries that hold every part come first and others follow.

    ANY is an OR that nobody typed, so a search by meaning may go beyond it.
    """

    operator: str
    parts: tuple["Term | Group", ...]


Node = Term | Group


def stemmed(words: Sequence[str], language: str, typed: str = "") -> tuple[str, ...]:
    typed = typed or " ".join(words)
    text = stem_words(typed, language)
    return tuple(words if text == typed else tokens(text) or words)


def parse(query: str) -> Node | None:
    """None if the query holds nothing to look for."""
    typed = _TOKEN.findall(query)
    if any(token in _OPERATORS for token in typed) and (tree := _Parser(typed).whole()):
        return tree
    terms = list(dict.fromkeys(term for token in typed for term in _plain_terms(token)))
    meaningful = [
        t for t in terms if t.quoted or t.prefix or len(t.words) > 1 or t.words[0] not in STOP_WORDS
    ]
    return Group("WORDS", tuple(meaningful or terms)) if terms else None


def is_plain(node: Node | None) -> TypeGuard[Group]:
    return isinstance(node, Group) and node.operator == "WORDS"


def required(node: Node | None) -> Node | None:
    """What a result must match even in a search by meaning: operators, quoted words and prefixes."""
    if not isinstance(node, Group) or node.operator not in ("WORDS", "ANY"):
        return node
    if any(isinstance(part, Term) and part.prefix for part in node.parts):
        return node
    return _group("AND", [part for part in node.parts if isinstance(part, Term) and part.quoted])


def meant(query: str, node: Node | None) -> str:
    """The query as a model should read it, without operators and what they exclude."""
    if is_plain(node):
        return " ".join(re.sub(r'["“”„*]', " ", query).split())
    return " ".join(word for term in wanted_terms(node) for word in term.words) if node else ""


def wanted_terms(node: Node) -> Iterator[Term]:
    """The terms that a match may hold."""
    if isinstance(node, Term):
        yield node
    elif node.operator != "NOT":
        for part in node.parts:
            yield from wanted_terms(part)


def _term(token: str) -> Term | None:
    quoted = token[0] in '"“„'
    found = tokens(typed := token if quoted else re.sub(r"(?<=\w)['’]s\b", "", token))
    parts = tokens(split_identifiers(token)) if len(found) == 1 and identifiers(token) else []
    return (
        Term(tuple(found), not quoted and token.endswith("*"), quoted, tuple(parts), typed) if found else None
    )


def _plain_terms(token: str) -> Iterator[Term]:
    """A run of CJK may be several words, so each pair of characters counts as one."""
    pieces = [token]
    if token[0] not in '"“„' and _UNSPACED_RUN.search(token):
        pieces = []
        for odd, piece in enumerate(_UNSPACED_RUN.split(token)):
            pieces += [piece[n : n + 2] for n in range(len(piece) - 1 or 1)] if odd % 2 else [piece]
    yield from (term for piece in pieces if piece and (term := _term(piece)))


class _Parser:
    def __init__(self, typed: list[str]) -> None:
        self._left = typed[::-1]

    def whole(self) -> Node | None:
        parts = []
        while self._left:
            parts.append(self._either(0))
            self._take(")")
        return _group("AND", parts)

    def _take(self, token: str) -> bool:
        return self._left[-1:] == [token] and bool(self._left.pop())

    def _either(self, depth: int) -> Node | None:
        parts = [self._all(depth)]
        while self._take("OR"):
            parts.append(self._all(depth))
        return _group("OR", parts)

    def _all(self, depth: int) -> Node | None:
        parts, negated = [], False
        while self._left and self._left[-1] not in ("OR", ")"):
            token = self._left.pop()
            if token in ("AND", "NOT"):
                negated ^= token == "NOT"
                continue
            part: Node | None = _term(token)
            if token == "(" and depth < MAX_NESTING:
                part = self._either(depth + 1)
                self._take(")")
            elif token == "(":
                current_call().warn(f"Brackets over {MAX_NESTING} levels deep were ignored.")
            if part:
                parts.append(Group("NOT", (part,)) if negated else part)
                negated = False
        return _group("AND", list(parts))


def _group(operator: str, parts: list[Node | None]) -> Node | None:
    kept = tuple(part for part in parts if part)
    return Group(operator, kept) if len(kept) > 1 else next(iter(kept), None)
