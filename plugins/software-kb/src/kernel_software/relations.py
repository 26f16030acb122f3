"""What an entry is tied to: blockers, an epic's members, successors, and files."""

import fnmatch
import posixpath
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from kernel import current_call
from kernel.kit.paging import without_unset
from kernel_pyrite.api import Entry, Reader, Ref, normal
from kernel_software.entries import ITEM, ids_in, texts, type_of
from kernel_software.workflow import is_settled

_POINTERS = {"blocked_by": "blocked_by", "epic": "subtask_of", "superseded_by": "superseded_by"}
"""Fields that say what a link would, with that link's relation."""


@dataclass(frozen=True)
class Related:
    relation: str
    """As seen from the entry that was asked about."""
    id: str
    entry: Entry | None
    """None if the other end is missing, unreadable or outside the caller's token."""


def related(reader: Reader, entry: Entry, *relations: str) -> list[Related]:
    """The links of these relations, or of all, whichever end states them."""
    ends = [(normal(link.relation), link.target) for link in reader.outlinks(entry)]
    for link in reader.backlinks(entry):
        ends.append((reader.inverse(normal(link.relation)) or "related_to", link.source))
    for name, relation in _POINTERS.items():
        ends += [(relation, Ref(each, entry.kb_name, path="?")) for each in ids_in(entry, name)]
    wanted = {(r, end.kb_name, end.id): end for r, end in ends if not relations or r in relations}
    found = {place: reader.find(end.id, end.kb_name) if end.path else None for place, end in wanted.items()}
    readable = {place: other for place, other in found.items() if other}
    found.update(zip(readable, reader.standing(list(readable.values())), strict=True))
    return [Related(relation, other_id, other) for (relation, _, other_id), other in found.items()]


def is_resolved(blocker: Entry | None) -> bool:
    """A blocker that cannot be read may well be open, so it still blocks."""
    if blocker is None:
        return False
    if type_of(blocker) in (ITEM, "task"):
        return is_settled(blocker)
    return is_settled(blocker) or blocker.status in ("", "accepted", "approved", "deprecated")


def described(link: Related) -> dict[str, Any]:
    about = {"title": link.entry.title, "status": link.entry.status} if link.entry else {"missing": True}
    return without_unset({"id": link.id, **about})


def open_blockers(reader: Reader, item: Entry) -> list[Related]:
    return [link for link in related(reader, item, "blocked_by") if not is_resolved(link.entry)]


class Members:
    """The backlog items of epics and milestones: those linked to one, and those of `items` whose field names it."""

    def __init__(self, reader: Reader, items: Sequence[Entry]) -> None:
        self._reader = reader
        self._naming: dict[tuple[str, str, str], list[Entry]] = defaultdict(list)
        for item in items:
            for field in ("epic", "milestone"):
                for name in ids_in(item, field):
                    self._naming[item.kb_name, field, normal(name)].append(item)

    def of(self, whole: Entry) -> list[Entry]:
        if type_of(whole) == "milestone":
            field = "milestone"
            linked = [
                link for link in related(self._reader, whole) if link.entry and type_of(link.entry) == ITEM
            ]
        else:
            field, linked = "epic", related(self._reader, whole, "has_subtask")
        if missing := ", ".join([link.id for link in linked if not link.entry][:10]):
            current_call().warn(f"{whole.id} has subtasks that are missing, and not counted: {missing}.")
        found = [link.entry for link in linked if link.entry]
        for name in (whole.id, whole.title):
            found += self._naming.get((whole.kb_name, field, normal(name)), [])
        return list({(each.kb_name, each.id): each for each in found}.values())


def declared_paths(entry: Entry) -> list[str]:
    named = (each for name in ("path", "paths", "file", "files") for each in texts(entry, name))
    return [posixpath.normpath(each.replace("\\", "/")) for each in named]


def is_pattern(path: str) -> bool:
    return "*" in path


def covering(declared: Iterable[str], paths: Sequence[str]) -> tuple[str, str] | None:
    """The first declared file, folder or pattern that takes in one of `paths`, with that path."""
    return next(((each, path) for each in declared for path in paths if _covers(each, path)), None)


def _covers(declared: str, path: str) -> bool:
    if is_pattern(declared):
        # `*` crosses folders here. Brackets are literal, as in the routes of web frameworks.
        return fnmatch.fnmatchcase(path, declared.replace("[", "[[]").replace("**/", "*"))
    return declared == "." or f"{path}/".startswith(f"{declared}/") or declared.startswith(f"{path}/")
