"""Lay a small graph out in columns, for a picture whose every box is a link."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

_WIDTH, _HEIGHT = 250, 26
_ACROSS, _DOWN, _TOP = 350, 32, 30
_LONGEST_LABEL, _LONGEST_BOLD_LABEL = 35, 30


class Node(NamedTuple):
    """`address` is also what edges name it by."""

    address: str
    title: str
    is_centre: bool = False


class Box(NamedTuple):
    node: Node
    label: str
    x: int
    y: int


@dataclass(frozen=True)
class Picture:
    width: int
    height: int
    headings: list[tuple[int, str]]
    boxes: list[Box]
    curves: list[str]
    """SVG paths."""


def lay_out(columns: Sequence[tuple[str, Sequence[Node]]], edges: Iterable[tuple[str, str]]) -> Picture:
    """Each column has a heading. Edges between neighbouring columns are drawn, as arrows from first to second."""
    columns = [each for each in columns if each[1]]
    rows = max(len(nodes) for _, nodes in columns)
    boxes = [
        Box(node, _label(node), n * _ACROSS + 1, _TOP + (2 * row + rows - len(nodes)) * _DOWN // 2)
        for n, (_, nodes) in enumerate(columns)
        for row, node in enumerate(nodes)
    ]
    placed = {box.node.address: box for box in boxes}
    curves = [
        _curve(placed[start], placed[end])
        for start, end in dict.fromkeys(edges)
        if start in placed and end in placed and abs(placed[start].x - placed[end].x) == _ACROSS
    ]
    headings = [(n * _ACROSS + 1, heading) for n, (heading, _) in enumerate(columns)]
    return Picture((len(columns) - 1) * _ACROSS + _WIDTH + 2, _TOP + rows * _DOWN, headings, boxes, curves)


def _label(node: Node) -> str:
    title, longest = node.title, _LONGEST_BOLD_LABEL if node.is_centre else _LONGEST_LABEL
    if len(title) <= longest:
        return title
    is_path = "/" in title and " " not in title
    return f"…{title[1 - longest :]}" if is_path else f"{title[: longest - 1]}…"


def _curve(start: Box, end: Box) -> str:
    x1, x2 = (start.x + _WIDTH, end.x) if start.x < end.x else (start.x, end.x + _WIDTH)
    y1, y2, middle = start.y + _HEIGHT // 2, end.y + _HEIGHT // 2, (x1 + x2) // 2
    return f"M{x1} {y1}C{middle} {y1} {middle} {y2} {x2} {y2}"
