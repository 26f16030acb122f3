"""The entries around a backlog item, sorted by what they are to it."""

import re
from dataclasses import replace

from kernel.kit.paging import without_unset
from kernel.kit.text import excerpt
from kernel_pyrite.api import Entry, Reader
from kernel_software.adrs import in_force
from kernel_software.entries import STANDARDS, of_type, text, type_of
from kernel_software.shapes import Row, row
from kernel_software.ties import Tie, covering, declared_paths, ties

GOVERNING = ("adr", "component", *STANDARDS)
_LISTS = {
    "adr": "adrs",
    "component": "components",
    "standard": "standards",
    "programmatic_validation": "validations",
    "development_convention": "conventions",
    "milestone": "milestones",
    "work_log": "work_logs",
}


def surroundings(reader: Reader, item: Entry) -> dict[str, list[Tie]]:
    """What is linked to the item or covers its paths, then the rules of its components and its epic."""
    found = [tie for tie in ties(reader, item) if tie.relation not in ("blocks", "blocked_by")]
    paths = declared_paths(item)
    for entry in of_type(reader, item.kb_name, *GOVERNING) if paths else ():
        if covered := covering(declared_paths(entry), paths):
            found.append(Tie(f"covers {covered[1]}", entry.id, entry))
    for tie in list(found):
        if tie.entry and (type_of(tie.entry) == "component" or tie.relation == "subtask_of"):
            rules = [
                t for t in ties(reader, tie.entry) if t.entry and type_of(t.entry) in ("adr", *STANDARDS)
            ]
            found += [replace(rule, relation=f"through {tie.id}") for rule in rules]
    for tie in list(found):
        if tie.entry and type_of(tie.entry) == "adr":
            found += [Tie(f"replaces {tie.id}", newer.id, newer) for newer in in_force(reader, tie.entry)]
    lists: dict[str, list[Tie]] = {name: [] for name in (*_LISTS.values(), "related")}
    seen = {(item.kb_name, item.id)}
    for tie in found:
        if (place := (tie.entry.kb_name if tie.entry else "", tie.id)) not in seen:
            seen.add(place)
            lists[_LISTS.get(type_of(tie.entry) if tie.entry else "", "related")].append(tie)
    lists["work_logs"].sort(key=lambda tie: tie.entry.created_at if tie.entry else "", reverse=True)
    return lists


def preview(tie: Tie) -> Row:
    if not (entry := tie.entry):
        return {"id": tie.id, "relation": tie.relation, "missing": True}
    # A log is short, and is what the next holder resumes from.
    length = 1000 if type_of(entry) == "work_log" else 300
    about = {
        "entry_type": entry.entry_type,
        "relation": tie.relation,
        "body_preview": gist(entry, length),
    }
    return row(entry, "status", "kb_name", "check_command") | without_unset(about)


def gist(entry: Entry, length: int) -> str:
    """An ADR opens with its context, but what binds the reader is the decision."""
    parts = re.split(r"(?im)^#+ *Decision *\r?$", entry.body, maxsplit=1)
    passage = re.split(r"(?m)^## ", parts[1])[0] if len(parts) > 1 else entry.body
    return excerpt(text(entry, "summary") or passage[:4000], length=length)
