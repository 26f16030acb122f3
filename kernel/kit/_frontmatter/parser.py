"""Parse YAML into values and their places in the text."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import yaml

from kernel.errors import Unreadable

MAX_DEPTH = 50
MAX_VALUES = 200_000
MAX_EXPANDED_CHARACTERS = 8_000_000
_TOO_DEEP = f"it is nested more than {MAX_DEPTH} levels deep", "Flatten it."
_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_WORDS = {
    spelling: value
    for word, value in (("", None), ("~", None), ("null", None), ("true", True), ("false", False))
    for spelling in (word, word.title(), word.upper())
}
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
_DECIMAL = re.compile(r"-?[0-9][0-9.e+-]{1,25}")


@dataclass(slots=True, eq=False)
class Node:
    """A value and its span, which includes an anchor or tag. A mapping's children alternate key and value."""

    start: int
    end: int
    value: Any = None
    style: str | None = None
    """A scalar's quote or block indicator, "" if it is plain. None for a collection or an alias."""
    text: str = ""
    size: int = 0
    flow: bool = False
    children: Sequence["Node"] = ()
    target: "Node | None" = None
    """For an alias, the node that it repeats."""
    count: int = 1
    depth: int = 0

    @property
    def pairs(self) -> list[tuple["Node", "Node"]]:
        return list(zip(self.children[::2], self.children[1::2], strict=True))


def plain_value(text: str) -> Any:
    """An unquoted scalar. It is a number only if it would be written back the same, so 007 and 1.10 stay text."""
    if text in _WORDS:
        return _WORDS[text]
    if text[0] not in "-0123456789":
        return text
    if _INTEGER.fullmatch(text):
        return int(text)
    if _DECIMAL.fullmatch(text):
        try:
            if repr(float(text)) == text:
                return float(text)
        except ValueError:
            pass
    return text


def parse(text: str, first_line: int = 1) -> tuple[Node | None, list[str]]:
    """The document's root, or None if it is empty, and warnings. Lines count from `first_line`."""
    reader = _Reader(text, first_line)
    try:
        return reader.document(), reader.warnings
    except yaml.MarkedYAMLError as error:
        # An unclosed quote or bracket is noticed far from where it opened.
        opened = error.context_mark if re.search("quoted|flow|simple key", error.context or "") else None
        mark = opened or error.problem_mark
        raise reader.error(mark.index if mark else 0, *_explain(error, text)) from None
    except yaml.reader.ReaderError as error:
        found = yaml.reader.Reader.NON_PRINTABLE.search(text)
        cause = f"it holds the control character U+{ord(found[0]):04X}" if found else error.reason
        raise reader.error(found.start() if found else 0, cause, "Remove it.") from None


def _explain(error: yaml.MarkedYAMLError, text: str) -> tuple[str, str]:
    if re.search(r"^(<{7}|>{7}) ", text, re.MULTILINE):
        return "it holds the markers of a merge conflict", "Resolve the conflict."
    if "nesting depth" in (error.problem or ""):  # the scanner looks ahead, and may meet its own limit first
        return _TOO_DEEP
    if re.search(r"^[ \w-]*[:-]\xa0|^ *\xa0", text, re.MULTILINE):
        return "it has a no-break space (U+00A0) where a space is needed", "Type a plain space there."
    if re.search(r"^```", text, re.MULTILINE):
        return "it holds a code fence (```)", "Remove the fence's lines."
    at = error.problem_mark.index if error.problem_mark else 0
    if re.match(r" *\t", text[text.rfind("\n", 0, at) + 1 :]) or "tab" in (error.problem or ""):
        return "it is indented with a tab", "Indent YAML with spaces."
    cause = " ".join(filter(None, (error.problem, error.context)))
    return (
        cause,
        "Put quotes around a value that holds ': ' or begins with a symbol, and close quotes and brackets.",
    )


class _Reader:
    def __init__(self, text: str, first_line: int) -> None:
        self._text, self._first_line = text, first_line
        self._anchors: dict[str, Node] = {}
        self._values = 0
        self.warnings: list[str] = []

    def line(self, index: int) -> int:
        return self._first_line + len(
            re.findall(r"\r\n|\r|\n", self._text[: min(index, len(self._text.rstrip()))])
        )

    def error(self, index: int, cause: str, fix: str) -> Unreadable:
        line = self.line(index)
        return Unreadable(f"The YAML at line {line} cannot be read: {cause}.", suggestion=fix, line=line)

    def document(self) -> Node | None:
        self._next: Callable[[], Any] = _Loader(self._text).get_event
        self._next()
        if isinstance(self._next(), yaml.StreamEndEvent):
            return None
        root = self._node(self._next(), 0)
        self._next()
        after = self._next()
        if isinstance(after, yaml.DocumentStartEvent) and after.start_mark:
            raise self.error(after.start_mark.index, "a second document begins", "Remove the extra ---.")
        return root

    def _node(self, event: Any, depth: int) -> Node:
        if type(event) is yaml.ScalarEvent:
            text, style, tag = event.value, event.style or "", event.tag
            is_text = style or (tag and not tag.endswith((":int", ":float", ":bool", ":null")))
            value = text if is_text else plain_value(text)
            node = Node(event.start_mark.index, event.end_mark.index, value, style, text, len(text))  # type: ignore[union-attr]
            self._values += 1
        elif type(event) is yaml.AliasEvent:
            return self._alias(event, depth)
        else:
            node = self._collection(event, depth)
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _alias(self, event: Any, depth: int) -> Node:
        start = event.start_mark.index
        if (target := self._anchors.get(event.anchor or "")) is None:
            cause = f"*{event.anchor} repeats no earlier anchor"
            raise self.error(start, cause, "Put quotes around text that begins with *.")
        node = Node(start, event.end_mark.index, target.value, None, target.text, target.size, target=target)
        node.count, node.depth = target.count, target.depth
        if depth + node.depth > MAX_DEPTH:
            raise self.error(start, *_TOO_DEEP)
        self._count(node, node.count)
        return node

    def _collection(self, event: Any, depth: int) -> Node:
        if depth >= MAX_DEPTH:
            raise self.error(event.start_mark.index, *_TOO_DEEP)
        children, values_before, size, deepest = [], self._values, 0, 0
        while not isinstance(inner := self._next(), yaml.CollectionEndEvent):
            children.append(child := self._node(inner, depth + 1))
            size += child.size
            if child.depth > deepest:  # max() would cost a tenth of the parse
                deepest = child.depth
        is_flow = bool(event.flow_style)
        # A block collection's own end mark runs past the comments that follow it.
        end = inner.end_mark.index if is_flow and inner.end_mark else children[-1].end
        node = Node(
            event.start_mark.index, end, size=size, flow=is_flow, children=children, depth=deepest + 1
        )
        node.count += self._values - values_before
        self._count(node, 1)
        is_list = isinstance(event, yaml.SequenceStartEvent)
        node.value = [child.value for child in children] if is_list else self._mapping(node)
        return node

    def _count(self, node: Node, values: int) -> None:
        self._values += values
        if self._values > MAX_VALUES or node.size > MAX_EXPANDED_CHARACTERS:
            cause = f"with its aliases it has over {MAX_VALUES:,} values or {MAX_EXPANDED_CHARACTERS:,} characters"
            raise self.error(node.start, cause, "Make it smaller.")

    def _mapping(self, node: Node) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        for key, item in node.pairs:
            if key.depth:
                cause = "a key is a list or an object"
                raise self.error(key.start, cause, "Put quotes around text such as {{date}}.")
            if key.text == "<<" and not key.style:
                sources = item.value if isinstance(item.value, list) else [item.value]
                if all(isinstance(each, dict) for each in sources):
                    for source in reversed(sources):
                        merged |= source
                    continue
            if key.text in own and len(self.warnings) < 20:
                self.warnings.append(
                    f"Line {self.line(key.start)} repeats the key {key.text!r}; the last value wins."
                )
            own[key.text] = item.value
        return merged | own
