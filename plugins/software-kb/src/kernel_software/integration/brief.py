"""What this pack adds to project_brief: entries that match a file by a pattern, and the successors of ADRs.

pyrite-kb gives the entries that name a file. The brief shows each entry once, whichever packs give it.
"""

from collections.abc import Iterator, Sequence

from kernel.kit.findings import Finding
from kernel.kit.mentions import mentioned_paths
from kernel_pyrite.api import Entry, Reader
from kernel_software.adrs import in_force
from kernel_software.entries import ITEM, type_of, word
from kernel_software.related_entries import GOVERNING, gist
from kernel_software.relations import covering, declared_paths, is_pattern, related
from kernel_software.workflow import BACKLOG, is_settled

_OPEN = BACKLOG.words_for([status for status in BACKLOG.moves if status not in BACKLOG.settled])


def findings(reader: Reader, paths: Sequence[str]) -> list[Finding]:
    found: dict[tuple[str, str], Finding] = {}
    for entry, weight, why in sorted(_matches(reader, paths) if paths else (), key=lambda each: -each[1]):
        if _is_current(entry):
            found.setdefault((entry.kb_name, entry.id), _finding(reader, entry, weight, why))
    return list(found.values())


def _matches(reader: Reader, paths: Sequence[str]) -> Iterator[tuple[Entry, float, str]]:
    # Most of an old backlog is settled, and reading it all would slow every brief.
    work = reader.entries(entry_type=ITEM, status=_OPEN)
    for entry in (*reader.entries(entry_type=GOVERNING), *work):
        if type_of(entry) == "adr" and entry.status == "superseded":
            if why := _relevance(reader, entry, paths):
                yield from (
                    (new, 0.55, f"replaces {entry.id}, which {why}") for new in in_force(reader, entry)
                )
        elif covered := covering(filter(is_pattern, declared_paths(entry)), paths):
            why, entry = f"covers {covered[0]}, with {covered[1]}", reader.standing([entry])[0]
            yield entry, 0.7, why
            for link in related(reader, entry) if _is_current(entry) else ():
                if link.entry and type_of(link.entry) in (ITEM, *GOVERNING):
                    yield link.entry, 0.49, f"linked to {entry.id}, which {why}"


def _relevance(reader: Reader, adr: Entry, paths: Sequence[str]) -> str | None:
    if covered := covering(declared_paths(adr), paths):
        return f"covers {covered[1]}"
    if named := set(paths).intersection(mentioned_paths(adr.body)):
        return f"names {min(named)}"
    for link in related(reader, adr):
        if link.entry and type_of(link.entry) == "component" and covering(declared_paths(link.entry), paths):
            return f"is linked to {link.id}"
    return None


def _is_current(entry: Entry) -> bool:
    return not is_settled(entry) and entry.status != "deprecated" and word(entry, "lifecycle") != "archived"


def _finding(reader: Reader, entry: Entry, weight: float, why: str) -> Finding:
    facts = (
        entry.status,
        entry.holder and f"held by {entry.holder}",
        entry.worktree and f"in {entry.worktree}",
    )
    state = ", ".join(filter(None, facts))
    is_item = type_of(entry) == ITEM
    if is_item:  # its log and diff are not in its file
        tool, arguments = "work_list", {"id": f"{entry.kb_name}:{entry.id}"}
    else:
        tool, arguments = "kb_get", {"entry_id": entry.id, "kb_name": entry.kb_name}
    return Finding(
        id=entry.id,
        title=entry.title,
        kind=entry.entry_type,
        tool=tool,
        arguments=arguments,
        text=f"{state and f'[{state}]'} {gist(entry, 200)}".strip(),
        why=why,
        section="work" if is_item else "rules",
        weight=weight,
        source=str(reader.kb(entry.kb_name).path / entry.path),
    )
