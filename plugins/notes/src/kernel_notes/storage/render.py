"""Notes as markdown for people, and the graph as a Mermaid picture. Neither is ever read back."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import quote

from kernel_notes.source.graph import Graph
from kernel_notes.source.roles import domain_of
from kernel_notes.source.tree import parent
from kernel_notes.storage.note import CONFIDENCE, Note

MAX_NODES = 60
MAX_EDGES = 400


def note_markdown(path: str, note: Note) -> bytes:
    day, score = str(note.get("generatedAt", ""))[:10], note.get("criticalityScore", 0)
    lines = [
        f"# {path}",
        "",
        f"**Criticality:** {score} | **Generated:** {day} | **Model:** {note.get('model')}",
    ]
    for name in CONFIDENCE:
        section = note.get(name, {})
        items = [
            *section.get("observed", ()),
            *(f"{each} _(inferred)_" for each in section.get("inferred", ())),
        ]
        if items:
            heading = re.sub("(?=[A-Z])", " ", name).title()
            lines += ["", f"## {heading}", "", *(f"- {each}" for each in items)]
    if changes := note.get("recentChanges"):
        lines += ["", "## Recent Changes", ""]
        lines += [
            f"- `{c['hash'][:7]}` **{c['date'][:10]}** {c['message']} _({c['author']})_" for c in changes
        ]
    return "\n".join([*lines, ""]).encode()


def index_markdown(index: Mapping[str, Any]) -> bytes:
    day = str(index.get("generatedAt", ""))[:10]
    lines = ["# AI Notes Index", "", f"**Generated:** {day} | **Total files:** {len(index['entries'])}"]
    for domain, entries in by_domain(index["entries"]).items():
        lines += ["", f"## {domain}", "", f"_{len(entries)} files · avg criticality {average(entries)}_", ""]
        lines += ["| Score | File | Purpose |", "|---|---|---|"]
        for entry in entries:
            path = entry["relativePath"]
            cells = (
                str(entry["criticalityScore"]),
                f"[{path}](./{quote(path)}.md)",
                entry.get("purpose", ""),
            )
            lines.append("| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |")
    return "\n".join([*lines, ""]).encode()


def average(entries: list[dict[str, Any]]) -> float:
    return float(round(sum(each["criticalityScore"] for each in entries) / max(len(entries), 1), 2))


def by_domain(entries: Iterable[dict[str, Any]]) -> dict[str, list[dict[str, Any]]]:
    """The most critical domain first."""
    groups = defaultdict(list)
    for entry in entries:
        groups[entry["domain"]].append(entry)
    return dict(sorted(groups.items(), key=lambda each: (-average(each[1]), each[0])))


def domains_picture(graph: Graph) -> str:
    """Where all the code is in one domain, such as src, the folders inside it are drawn instead."""
    code = [path for path, role in graph.roles.items() if role != "test"]
    groups = {path: domain_of(path) for path in code}
    for depth in range(2, 12):
        if len(set(groups.values()) - {"."}) > 1:
            break
        groups = {path: "/".join(parent(path).split("/")[:depth]) or "." for path in code}
    pairs = (
        (groups[path], groups[each])
        for path in code
        for each in graph.imports.get(path, ())
        if each in groups
    )
    edges = Counter(pair for pair in pairs if pair[0] != pair[1])
    sizes = Counter(groups.values()).most_common()
    labels = {name: f"{name} ({size} file{'s' * (size > 1)})" for name, size in sizes}
    return _mermaid(
        labels, {pair: f"|{count}|" for pair, count in sorted(edges.items(), key=lambda e: (-e[1], e))}
    )


def dependents_picture(graph: Graph, path: str, depth: int) -> str:
    levels = graph.reach([path], depth)
    order = sorted(levels, key=lambda each: (each != path and graph.roles[each] == "test", levels[each]))
    labels = {each: each + " (test)" * (graph.roles[each] == "test") for each in order}
    edges = [
        (a, b) for a in order for b in sorted(graph.imports.get(a, ())) if levels.get(b) == levels[a] - 1
    ]
    return _mermaid(labels, dict.fromkeys(edges, "")) + "\n  style n0 stroke-width:3px"


def _mermaid(labels: Mapping[str, str], edges: Mapping[tuple[str, str], str]) -> str:
    ids = {name: f"n{number}" for number, name in enumerate(list(labels)[:MAX_NODES])}
    arrows = [f"{ids[a]} -->{label} {ids[b]}" for (a, b), label in edges.items() if a in ids and b in ids]
    drawn = arrows[:MAX_EDGES]
    lines = [f'{node}["{_escaped(labels[name])}"]' for name, node in ids.items()] + drawn
    if len(ids) < len(labels) or len(drawn) < len(edges):
        lines.append(
            f'more["Not drawn: {len(labels) - len(ids)} nodes and {len(edges) - len(drawn)} arrows"]'
        )
    return "\n  ".join(["flowchart LR", *lines])


def _escaped(label: str) -> str:
    return re.sub(r'["#<>&`]', lambda found: f"#{ord(found[0])};", label)
