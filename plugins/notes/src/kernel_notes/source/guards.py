"""The checks in the code itself: assertions, and each `if` that throws at once."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from kernel_notes.source.languages.base import Captures, one_line, part, text

_THROW = re.compile(
    r"(?:throw|raise)\b|(?:\w+::)?(?:panic|bail|unreachable)!?\(|(?:return\s+)?Err\("
    r"|return\b.{0,200}?(?:\berrors\.New\(|\.Errorf?\(|\b[eE]rr[A-Z]\w*)"
)
_LOGGING = re.compile(r"(?:(?:self|this)\.)?_?(?:s?log(?:ger|ging)?|console|tracing)(?:\.|::)", re.IGNORECASE)
_MESSAGE = re.compile(r"""(["'`])((?:\\.|(?!\1).){4,}+)\1""")


def refusals(found: Captures) -> Iterator[tuple[Node, str, str]]:
    """Each `if` that throws, with a line about its condition, and its message if it has one."""
    for guard in found.get("if", ()):
        node = guard.child_by_field_name("consequence")
        while node and node.type in ("block", "statement_block", "statement_list"):
            node = next(filter(_acts, node.named_children), None)
        if node and node.end_byte - node.start_byte < 4000 and _THROW.match(thrown := text(node)[:400]):
            condition = guard.child_by_field_name("condition")
            if condition and condition.type == "parenthesized_expression":
                words = text(condition)[1:-1]
            else:
                words = part(guard, "condition")
            # Go's `if err != nil` hands a failure on, and is no rule.
            if not re.fullmatch(r"\w*[eE]rr != nil", words[:100]):
                message = _MESSAGE.search(thrown)
                yield guard, f"Refuses when {one_line(words, 120)}", message[2] if message else ""


def _acts(node: Node) -> bool:
    """A guard may explain itself, or write to the log, before it throws."""
    if node.type.endswith("comment"):
        return False
    return (
        node.type == "statement_list"
        or node.end_byte - node.start_byte > 4000
        or not _LOGGING.match(text(node))
    )


def checks(found: Captures, end: int) -> list[str]:
    """The checks before the byte `end`. Those that say why come first."""
    lines = [
        (not message, node.start_byte, f'{line}: "{one_line(message, 120)}"' if message else line)
        for node, line, message in refusals(found)
    ]
    for node in found.get("assert", ()):
        line = one_line(text(node), 200).rstrip(";")
        lines.append((not line.rstrip(") ").endswith(('"', "'", "`")), node.start_byte, line))
    return list(dict.fromkeys(line for _, start, line in sorted(lines) if start < end))
