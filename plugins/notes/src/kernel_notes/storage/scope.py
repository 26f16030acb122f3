"""The notes as a limited token may see them: without the files of folders that another pack hides from it."""

import re
from collections.abc import Callable
from typing import Any

from kernel_notes.storage.store import Snapshot

_MaySee = Callable[[str], bool]
_PATH = re.compile(r"(?<![\w.@+-])[\w.@+-]+(?:/[\w.@+-]+)+")
_FROM_DOCUMENTS = ("Doc constraint: ", "Doc decision: ")


def without_hidden(snapshot: Snapshot, may_see: _MaySee) -> Snapshot:
    index, graph = (scrubbed(each, may_see) for each in (snapshot.index, snapshot.stored_graph))
    records = {path: record for path, record in snapshot.records.items() if may_see(path)}
    return Snapshot(index, graph, records, snapshot.damage, snapshot.is_live)


def scrubbed(value: Any, may_see: _MaySee) -> Any:
    """`value` without each item of its lists that names a hidden path, or quotes a hidden document."""
    if isinstance(value, dict):
        return {key: scrubbed(item, may_see) for key, item in value.items()}
    if isinstance(value, list):
        return [scrubbed(item, may_see) for item in value if not _names_hidden(item, may_see)]
    return value


def scrubbed_note(note: dict[str, Any], may_see: _MaySee) -> dict[str, Any]:
    lines = note.get("purpose", {}).get("observed", ())
    if any(line.startswith("Governed by: ") and _names_hidden(line, may_see) for line in lines):
        note = {name: _without_documents(section) for name, section in note.items()}
    return dict(scrubbed(note, may_see))


def _without_documents(section: Any) -> Any:
    if not (isinstance(section, dict) and "observed" in section):
        return section
    observed = [line for line in section["observed"] if not line.startswith(_FROM_DOCUMENTS)]
    evidence = [each for each in section.get("evidence", ()) if each["type"] != "doc"]
    return section | {"observed": observed, "evidence": evidence}


def _names_hidden(item: Any, may_see: _MaySee) -> bool:
    texts = [each for each in (item.values() if isinstance(item, dict) else [item]) if isinstance(each, str)]
    return any(
        not may_see(path) for text in texts for path in (text, *_PATH.findall(text)) if len(path) < 500
    )
