"""The checks in the code itself: assertions, and each `if` that throws at once."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from tree_sitter import Node

from kernel_notes.source.syntax.base import Captures, one_line, text

_THROW = re.compile(
    r"(?:throw|raise|fail)\b|fatalError\(|return\s+\(?-E[A-Z]{3}|(?:\w+::)?(?:panic|bail|unreachable)!?\(|(?:return\s+)?Err\("
    r"|return\b.{0,200}?(?:\berrors\.New\(|\.Errorf?\(|\b[eE]rr[A-Z]\w*)"
)
_LOGGING = re.compile(
    r"(?:(?:self|this|Rails)\.|\$this->)?[_$@]?(?:s?log(?:ger|ging)?|console|tracing)(?:\.|::|->)",
    re.IGNORECASE,
)
_PASSES_AN_ERROR_ON = re.compile(r"\w*[eE]rr != nil|(?:let )?(?:err|error|errno)(?: =.*| != \w+)?")
_BLOCKS = ("block", "statement_block", "statement_list", "compound_statement", "statements", "then")
_MESSAGE = re.compile(r"""(["'`])((?:\\.|(?!\1).){4,}+)\1""")


class Refusal(NamedTuple):
    node: Node
    line: str
    """Says when it refuses."""
    thrown: str

    @property
    def message(self) -> str:
        return found[2] if (found := _MESSAGE.search(self.thrown)) else ""

    @property
    def said(self) -> str:
        return f'{self.line}: "{one_line(self.message, 120)}"' if self.message else self.line


def refusals(found: Captures) -> Iterator[Refusal]:
    """Each `if`, `unless` or `guard` that throws."""
    for capture, word in (("if", "when"), ("unless", "unless")):
        for guard in found.get(capture, ()):
            node = _branch(guard)
            while node and node.type in _BLOCKS:
                node = next(filter(_is_action, node.named_children), None)
            if node and node.end_byte - node.start_byte < 4000 and _THROW.match(thrown := text(node)[:400]):
                words = _condition(guard)
                if not _PASSES_AN_ERROR_ON.fullmatch(words[:100]):
                    yield Refusal(guard, f"Refuses {word} {one_line(words, 120)}", thrown)


def _branch(guard: Node) -> Node | None:
    if named := guard.child_by_field_name("consequence") or guard.child_by_field_name("body"):
        return named
    conditions = guard.children_by_field_name("condition")  # Kotlin and Swift give the branch no name
    after = (
        each for each in guard.named_children if conditions and each.start_byte >= conditions[-1].end_byte
    )
    return next((each for each in after if each.type != "else" and _is_action(each)), None)


def _condition(guard: Node) -> str:
    if not (parts := guard.children_by_field_name("condition")):
        return ""
    whole = (guard.text or b"")[
        parts[0].start_byte - guard.start_byte : parts[-1].end_byte - guard.start_byte
    ]
    bracketed = len(parts) == 1 and parts[0].type in ("parenthesized_expression", "condition_clause")
    return (whole[1:-1] if bracketed else whole).decode(errors="replace")


def _is_action(node: Node) -> bool:
    """False for a comment or a call to a logger, which may come before a guard's `throw`."""
    if node.type.endswith("comment"):
        return False
    return node.type in _BLOCKS or node.end_byte - node.start_byte > 4000 or not _LOGGING.match(text(node))


def checks(found: Captures, end: int) -> list[str]:
    """The checks before the byte `end`. Those that say why come first."""
    lines = [(not each.message, each.node.start_byte, each.said) for each in refusals(found)]
    for node in found.get("assert", ()):
        line = one_line(text(node), 200).rstrip(";")
        lines.append((not line.rstrip(") ").endswith(('"', "'", "`")), node.start_byte, line))
    return list(dict.fromkeys(line for _, start, line in sorted(lines) if start < end))
