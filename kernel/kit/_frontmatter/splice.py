"""Turn YAML text into text with another value, by the smallest edits. All else stays byte for byte."""

import difflib
import json
import re
from collections.abc import Iterator
from typing import Any

from kernel.kit._frontmatter import render
from kernel.kit._frontmatter.parser import Node

_Edit = tuple[int, int, str]


def same(first: Any, second: Any) -> bool:
    """Equality that tells 1 from True and from 1.0, and ignores the order of keys."""
    if first is second:
        return True
    if isinstance(first, dict) and isinstance(second, dict):
        return first.keys() == second.keys() and all(same(item, second[key]) for key, item in first.items())
    if isinstance(first, list) and isinstance(second, list):
        return len(first) == len(second) and all(map(same, first, second))
    if type(first) is type(second) and isinstance(first, str | int):
        return bool(first == second)
    return _key(first) == _key(second)


def _key(value: Any) -> str:
    return json.dumps(value, sort_keys=True, default=repr)


def splice(text: str, root: Node | None, wanted: dict[str, Any], newline: str) -> str:
    """`text`, a YAML mapping parsed as `root`, edited to read as `wanted`. The caller checks the result."""
    if root is None or root.value is None:
        lead = text if not text or text.endswith(("\n", "\r")) else text + newline
        return lead + "".join(line + newline for line in render.block(wanted)) if wanted else text
    splicer = _Splicer(text, newline)
    edits = list(splicer.mapping(root, wanted))
    edits += splicer.detached_aliases(root, edits) if "*" in text else []
    # At one position, an inner collection's addition was found first and must stay first.
    pieces, position = [], 0
    for start, end, replacement in sorted(edits, key=lambda edit: edit[:2]):
        pieces += [text[position:start], replacement]
        position = max(position, end)
    return "".join(pieces) + text[position:]


class _Splicer:
    def __init__(self, text: str, newline: str) -> None:
        self.text, self.newline = text, newline
        self._changed: set[Node] = set()

    def mapping(self, node: Node, wanted: dict[str, Any]) -> Iterator[_Edit]:
        self._changed.add(node)
        pairs = node.pairs
        last = {key.text: (key, item) for key, item in pairs}
        gone = node.value.keys() - wanted.keys()
        merged = "<<" in last and "<<" not in node.value
        if merged and gone:  # a merged key would show through, so the merge is written out
            gone, merged = gone | {"<<"}, False
        new = {
            k: v
            for k, v in wanted.items()
            if k not in last and not (merged and k in node.value and same(node.value[k], v))
        }
        for name, (key, item) in last.items():
            if name in wanted and not same(item.value, wanted[name]):
                yield from self._value(item, wanted[name], key, node.flow)
        if node.flow:
            spans = [(key.start, item.end) for key, item in pairs]
            added = [render.inline({key: value})[1:-1] for key, value in new.items()]
            yield from self._flow(
                node, spans, {n for n, (key, _) in enumerate(pairs) if key.text in gone}, {len(pairs): added}
            )
            return
        for key, item in pairs:
            if key.text in gone:
                yield self._line_start(key.start), self._line_end(self._end(item)), ""
        if new:
            yield self._insert(
                self._line_end(self._end(node)), render.block(new), self._column(pairs[0][0].start)
            )

    def detached_aliases(self, root: Node, edits: list[_Edit]) -> list[_Edit]:
        """An alias of a value that changes or goes must keep the old value, so it is written out."""

        def overwritten(node: Node) -> bool:
            return any(start <= node.start < end for start, end, _ in edits)

        def affected(node: Node) -> bool:
            return node in self._changed or overwritten(node)

        nodes = [root]
        for node in nodes:
            nodes.extend(node.children)
        aliases = [node for node in nodes if node.target and affected(node.target) and not overwritten(node)]
        return [(node.start, node.end, render.inline(node.value)) for node in aliases]

    def _value(self, node: Node, wanted: Any, key: Node | None, in_flow: bool) -> Iterator[_Edit]:
        self._changed.add(node)
        is_same_kind = any(isinstance(node.value, kind) and isinstance(wanted, kind) for kind in (dict, list))
        if not (node.children and is_same_kind and self._editable(node, wanted)):
            yield from self._replace(node, wanted, key, in_flow)
        elif isinstance(wanted, dict):
            yield from self.mapping(node, wanted)
        else:
            yield from self._sequence(node, wanted)

    def _editable(self, node: Node, wanted: Any) -> bool:
        if node.flow:
            return self.text[node.end - 1] in "]}" and bool(wanted)
        if isinstance(wanted, list):
            return bool(wanted) and all(self._dash(item) is not None for item in node.children)
        # The first key may share its line with a dash, which must not go with it.
        first = node.children[0]
        return bool(wanted) and (
            first.text in wanted or not self.text[self._line_start(first.start) : first.start].strip()
        )

    def _sequence(self, node: Node, wanted: list[Any]) -> Iterator[_Edit]:
        items = node.children
        matcher = difflib.SequenceMatcher(
            None, [_key(i.value) for i in items], [*map(_key, wanted)], len(items) > 2000
        )
        gone: set[int] = set()
        added: dict[int, list[Any]] = {}
        for action, start, end, new_start, new_end in matcher.get_opcodes():
            if action != "equal":
                shared = min(end - start, new_end - new_start)
                for step in range(shared):
                    if not same(items[start + step].value, wanted[new_start + step]):
                        yield from self._value(items[start + step], wanted[new_start + step], None, node.flow)
                gone |= set(range(start + shared, end))
                added[end] = wanted[new_start + shared : new_end]
        style = items[-1].style
        if node.flow:
            texts = {
                n: [self._scalar(v, style) or render.inline(v) for v in values] for n, values in added.items()
            }
            yield from self._flow(node, [(item.start, item.end) for item in items], gone, texts)
            return
        dashes = [self._dash(item) or 0 for item in items]
        for index in gone:
            yield self._line_start(dashes[index]), self._line_end(self._end(items[index])), ""
        for index, values in added.items():
            if values:
                at = self._line_end(self._end(items[index - 1])) if index else self._line_start(dashes[0])
                yield self._insert(at, render.block(values), self._column(dashes[0]))

    def _scalar(self, value: Any, style: str | None) -> str:
        return "" if isinstance(value, list | dict) else render.scalar(value, flow=True, style=style)

    def _flow(
        self, node: Node, spans: list[tuple[int, int]], gone: set[int], added: dict[int, list[str]]
    ) -> Iterator[_Edit]:
        kept = [index for index in range(len(spans)) if index not in gone]
        for index in sorted(gone):
            start, end = spans[index]
            if kept and index > kept[-1]:  # at the tail, the comma to remove is the one before
                comma = re.match(r"[ \t]*,[ \t]*\Z", self.text[spans[index - 1][1] : start])
                if comma:
                    yield spans[index - 1][1], end, ""
                    continue
            after = re.compile(r"(?:\s*,)?[ \t]*").match(self.text, end)
            end = after.end() if after else end
            if not self.text[self._line_start(start) : start].strip() and re.match(
                r"#|\r|\n", self.text[end : end + 1]
            ):
                start, end = self._line_start(start), self._line_end(end)
            yield start, end, ""
        for index, texts in added.items():
            if not texts:
                continue
            if before := [each for each in kept if each < index]:
                yield spans[before[-1]][1], spans[before[-1]][1], "".join(f", {text}" for text in texts)
            else:
                at = self.text.index("{" if isinstance(node.value, dict) else "[", node.start) + 1
                yield at, at, ", ".join(texts) + (", " if kept else "")

    def _replace(self, node: Node, wanted: Any, key: Node | None, in_flow: bool) -> Iterator[_Edit]:
        start, end = node.start, self._end(node)
        collection = isinstance(wanted, list | dict)
        if collection and wanted and key and not in_flow and not (node.flow and node.children):
            lines = render.pair("k", wanted)[1:]
            colon = self._after_colon(key)
            yield (colon if not self.text[colon:start].strip() else start), end, ""
            yield self._insert(self._line_end(end), lines, self._column(key.start))
            return
        bare_dates = node.style == "" and render.is_date(node.text)
        text = (
            render.inline(wanted)
            if collection
            else render.scalar(wanted, flow=in_flow, style=node.style, bare_dates=bare_dates)
        )
        if key and in_flow and ":" not in self.text[key.end : start]:  # {a, b}: keys with no colon
            yield key.end, key.end, f": {text}"
        elif key and not in_flow and self._line_start(start) > key.start:
            # The value began on a later line. It moves up, ahead of any comment on the key's line.
            colon = self._after_colon(key)
            yield colon, colon, f" {text}"
            yield self._line_start(start), self._line_end(end), ""
        else:
            spaced = self.text[start - 1 : start] in (" ", "\t", "[", "{", ",") or not start
            yield (
                start,
                end,
                ("" if spaced else " ") + text + (" " if self.text[end : end + 1] == "#" else ""),
            )

    def _insert(self, at: int, lines: list[str], column: int) -> _Edit:
        lead = self.newline if at and self.text[at - 1] not in "\r\n" else ""
        return at, at, lead + "".join(" " * column + line + self.newline for line in lines)

    def _after_colon(self, key: Node) -> int:
        return self.text.index(":", key.end) + 1

    def _dash(self, item: Node) -> int | None:
        """Where a block item's dash is, if it opens the item's line or is alone on the one above."""
        start = self._line_start(item.start)
        if not self.text[start : item.start].strip() and start:
            start = self._line_start(len(self.text[:start].rstrip()))
        found = re.fullmatch(r"( *)-\s*", self.text[start : item.start])
        return start + len(found[1]) if found else None

    def _end(self, node: Node) -> int:
        while node.children and not node.flow:
            node = node.children[-1]
        if node.style not in ("|", ">"):
            return node.end
        # A block scalar's span takes in its last line break and the blank lines after it.
        span = self.text[node.start : node.end]
        if re.match(r"[^\r\n#]*\+", span):
            return node.end - len(re.findall(r"(?:\r\n|\r|\n)?\Z", span)[0])
        return node.start + len(span.rstrip())

    def _column(self, index: int) -> int:
        return index - self._line_start(index)

    def _line_start(self, index: int) -> int:
        return max(self.text.rfind("\n", 0, index), self.text.rfind("\r", 0, index)) + 1

    def _line_end(self, index: int) -> int:
        found = re.compile(r"\r\n|\r|\n").search(self.text, index)
        return found.end() if found else len(self.text)
