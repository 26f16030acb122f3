"""beads' export, `issues.jsonl`. Each line is given to the index as a markdown file named `issues.jsonl#ID`."""

import json
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

from kernel import Unreadable
from kernel.kit.files import MAX_FILE_BYTES, decode, read_bytes
from kernel.kit.paging import without_unset
from kernel.kit.text import printable
from kernel.kit.watch import signature_of
from kernel_pyrite.model.entry import items_of, normal, number_of, text_of
from kernel_pyrite.model.knowledge_base import lowered

FORMAT, TYPE, FILE = "beads", "bead", "issues.jsonl"
_MAX_BYTES, _MOST_LINES = 100_000_000, 200_000
_BLOCKING = ("blocks", "blocked_by", "conditional_blocks", "waits_for")
_PRIORITIES = {0: "critical", 1: "high", 2: "medium", 3: "low", 4: "lowest"}
_SECTIONS = ("design", "acceptance_criteria", "notes", "close_reason")
_NAMES = {"issue_type": "kind", "labels": "tags", "due_at": "due_date"}
_KEPT = ("title", "status", "assignee", "owner", "created_at", "updated_at", "closed_at", "external_ref")
Files = Mapping[str, bytes | Unreadable]


def files(folder: Path) -> Files:
    """By path, each issue as markdown, or why its line cannot be read. Deleted issues are left out."""
    return _files(folder, signature_of(folder / FILE))


@lru_cache(maxsize=2)
def _files(folder: Path, _signature: int | None) -> Files:
    try:
        text = decode(read_bytes(folder / FILE, _MAX_BYTES, within=folder)).text
    except FileNotFoundError:
        return {}
    except Unreadable as error:
        return {FILE: error}
    if text.count("\n") > _MOST_LINES:
        return {FILE: Unreadable(f"It has over {_MOST_LINES:,} lines.", suggestion="Export fewer issues.")}
    found: dict[str, bytes | Unreadable] = {}
    for number, line in enumerate(text.split("\n"), 1):
        if len(line) > MAX_FILE_BYTES:
            message = f"Line {number} has over {MAX_FILE_BYTES:,} characters."
            found[f"{FILE}#line-{number}"] = Unreadable(message, suggestion="Shorten it.", line=number)
            continue
        try:
            issue = lowered(json.loads(line)) if line.strip() else None
        except (ValueError, RecursionError):
            issue = {}
        if issue is None or issue.get("_type", "issue") not in ("issue", "memory"):
            continue
        if not (name := printable(text_of(issue.get("id") or issue.get("key"))).strip()):
            message = f"Line {number} is not a JSON object with an id."
            found[f"{FILE}#line-{number}"] = Unreadable(message, suggestion="Export it again.", line=number)
        elif normal(text_of(issue.get("status"))) == "tombstone" or issue.get("is_template"):
            found.pop(f"{FILE}#{name}", None)
        else:
            found[f"{FILE}#{name}"] = _markdown(name, issue)
    return found


def _markdown(name: str, issue: Mapping[str, Any]) -> bytes:
    if issue.get("_type") == "memory":
        fields, parts = {"id": name, "title": name, "type": "memory"}, [text_of(issue.get("value"))]
    else:
        fields, parts = _fields(name, issue), [text_of(issue.get("description"))]
        parts += [
            f"## {key.replace('_', ' ').capitalize()}\n\n{text_of(issue[key])}"
            for key in _SECTIONS
            if issue.get(key)
        ]
        for comment in map(lowered, items_of(issue.get("comments"))):
            author, date, text = (text_of(comment.get(key)) for key in ("author", "created_at", "text"))
            parts.append(f"## Comment by {author}, {date[:10]}\n\n{text}")
    head = "".join(f"{key}: {json.dumps(value, ensure_ascii=False)}\n" for key, value in fields.items())
    escaped = "".join(each if each.isprintable() or each == "\n" else _escaped(each) for each in head)
    return printable("\n\n".join([f"---\n{escaped}---", *filter(None, parts)])).encode()


def _escaped(character: str) -> str:
    return "\ufffd" if "\ud800" <= character <= "\udfff" else f"\\U{ord(character):08x}"


def _fields(name: str, issue: Mapping[str, Any]) -> dict[str, Any]:
    links = [
        (normal(text_of(each.get("type")) or "blocks"), target)
        for each in map(lowered, items_of(issue.get("dependencies")))
        if (target := text_of(each.get("depends_on_id")))
    ]
    level = number_of(issue.get("priority"))
    fields = {"id": name, "type": TYPE} | {_NAMES.get(key, key): issue.get(key) for key in (*_KEPT, *_NAMES)}
    fields |= {
        "title": text_of(issue.get("title")).strip() or name,
        "priority": None if level is None else _PRIORITIES.get(int(level) if 0 <= level < 5 else 4),
        "dependencies": [target for kind, target in links if kind in _BLOCKING],
        "parent": [target for kind, target in links if kind == "parent_child"],
        "links": [
            {"target": target, "relation": "related_to", "note": kind}
            for kind, target in links
            if kind not in (*_BLOCKING, "parent_child")
        ],
    }
    return without_unset(fields)
