"""The entries related to a backlog item, grouped by kind."""

from dataclasses import replace

from kernel.kit.paging import without_unset
from kernel.kit.text import excerpt
from kernel_pyrite.api import Entry, Reader
from kernel_software.adrs import in_force
from kernel_software.entries import STANDARDS, type_of
from kernel_software.relations import Linked, covering, declared_paths, related
from kernel_software.serializers import Row, row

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


def related_entries(reader: Reader, item: Entry) -> dict[str, list[Linked]]:
    """What is linked to the item or covers its paths, then the rules of its components and its epic."""
    found = [link for link in related(reader, item) if link.relation not in ("blocks", "blocked_by")]
    logs = reader.unmerged(item.kb_name, entry_type="work_log")
    found += [Linked("has_session", log.id, log) for log in logs if item.id in log.ids("item_id")]
    paths = declared_paths(item)
    for entry in _governing(reader, item) if paths else ():
        if covered := covering(declared_paths(entry), paths):
            found.append(Linked(f"covers {covered[1]}", entry.id, entry))
    for link in list(found):
        if link.entry and (type_of(link.entry) == "component" or link.relation == "subtask_of"):
            linked = related(reader, link.entry)
            rules = [each for each in linked if each.entry and type_of(each.entry) in ("adr", *STANDARDS)]
            found += [replace(rule, relation=f"through {link.id}") for rule in rules]
    for link in list(found):
        if link.entry and type_of(link.entry) == "adr":
            found += [
                Linked(f"replaces {link.id}", newer.id, newer) for newer in in_force(reader, link.entry)
            ]
    lists: dict[str, list[Linked]] = {name: [] for name in (*_LISTS.values(), "related")}
    seen = {(item.kb_name, item.id)}
    for link in found:
        if (place := (link.entry.kb_name if link.entry else "", link.id)) not in seen:
            seen.add(place)
            lists[_LISTS.get(type_of(link.entry) if link.entry else "", "related")].append(link)
    lists["work_logs"].sort(key=lambda link: link.entry.created_at if link.entry else "", reverse=True)
    return lists


def _governing(reader: Reader, item: Entry) -> list[Entry]:
    names = [kb.name for kb in reader.chosen() if kb.name == item.kb_name or kb.source == "project"]
    here = [entry for name in names for entry in reader.entries(name, entry_type=GOVERNING)]
    return [*here, *(entry for name in names for entry in reader.unmerged(name, entry_type=GOVERNING))]


def preview(link: Linked) -> Row:
    if not (entry := link.entry):
        return {"id": link.id, "relation": link.relation, "missing": True}
    # A log is short, and is what the next holder resumes from.
    length = 1000 if type_of(entry) == "work_log" else 300
    about = {
        "entry_type": entry.entry_type,
        "relation": link.relation,
        "body_preview": gist(entry, length),
    }
    return row(entry, "status", "kb_name", "check_command") | without_unset(about)


def gist(entry: Entry, length: int) -> str:
    """The summary, else an ADR's decision, else the start of the body."""
    return excerpt(entry.text("summary") or (entry.decision or entry.body)[:4000], length=length)
