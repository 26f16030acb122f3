"""What an entry is related to: its links, the members of an epic or a milestone, and files."""

import fnmatch
import posixpath
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from kernel import current_call
from kernel.kit.paging import without_unset
from kernel_pyrite.api import Entry, Reader, Ref, Related, normal
from kernel_software.entries import ITEM, backlog, type_of
from kernel_software.workflow import is_settled

_POINTERS = {"blocked_by": "blocked_by", "epic": "subtask_of", "superseded_by": "superseded_by"}
"""Fields that count as links, each with its relation."""


@dataclass(frozen=True)
class Linked:
    relation: str
    """As seen from the entry that was asked about."""
    id: str
    entry: Entry | None
    """None if the other end is missing, unreadable or outside the caller's token."""


def related(reader: Reader, entry: Entry, *relations: str) -> list[Linked]:
    """The links of these relations, or of all, whichever end states them."""
    ends = [(normal(link.relation), link.target) for link in reader.outlinks(entry)]
    for link in reader.backlinks(entry):
        ends.append((reader.inverse(normal(link.relation)) or "related_to", link.source))
    for name, relation in _POINTERS.items():
        ends += [(relation, Ref(each, entry.kb_name, path="?")) for each in entry.ids(name)]
    wanted = {(r, end.kb_name, end.id): end for r, end in ends if not relations or r in relations}
    found = {place: reader.find(end.id, end.kb_name) if end.path else None for place, end in wanted.items()}
    readable = {place: other for place, other in found.items() if other}
    found.update(zip(readable, reader.standing(list(readable.values())), strict=True))
    return [Linked(relation, other_id, other) for (relation, _, other_id), other in found.items()]


def described(link: Linked | Related) -> dict[str, Any]:
    about: dict[str, Any] = (
        {"title": link.entry.title, "status": link.entry.status} if link.entry else {"missing": True}
    )
    if link.entry and link.entry.elsewhere and is_settled(link.entry):
        about |= {"unmerged": True, "worktree": link.entry.worktree, "branch": link.entry.branch}
    return without_unset({"id": link.id, **about})


def members(reader: Reader, whole: Entry) -> list[Entry]:
    """The items of an epic or a milestone: those linked to it, and those whose field names it."""
    if type_of(whole) == "milestone":
        linked = [link for link in related(reader, whole) if link.entry and type_of(link.entry) == ITEM]
        names = {normal(whole.id), normal(whole.title)}
        items = backlog(reader, whole.kb_name)
        naming = [item for item in items if not names.isdisjoint(map(normal, item.ids("milestone")))]
    else:
        linked, naming = related(reader, whole, "has_subtask"), reader.work.children(whole)
    if missing := ", ".join([link.id for link in linked if not link.entry][:10]):
        current_call().warn(f"{whole.id} has subtasks that are missing, and not counted: {missing}.")
    found = [*(link.entry for link in linked if link.entry), *naming]
    return list({(each.kb_name, each.id): each for each in found}.values())


def declared_paths(entry: Entry) -> list[str]:
    named = (each for name in ("path", "paths", "file", "files") for each in entry.texts(name))
    return [posixpath.normpath(each.replace("\\", "/")) for each in named]


def is_pattern(path: str) -> bool:
    return "*" in path


def covering(declared: Iterable[str], paths: Sequence[str]) -> tuple[str, str] | None:
    """The first declared file, folder or pattern that covers one of `paths`, with that path."""
    return next(((each, path) for each in declared for path in paths if _covers(each, path)), None)


def _covers(declared: str, path: str) -> bool:
    if is_pattern(declared):
        # `*` crosses folders here. Brackets are literal, as in the routes of web frameworks.
        pattern = f"/{declared}".replace("[", "[[]").replace("/", "//")
        # With each slash doubled, `/*/` matches any number of whole folders, or none, as `/**/` should.
        return fnmatch.fnmatchcase(f"/{path}".replace("/", "//"), re.sub(r"/(/\*\*/)+/", "/*/", pattern))
    return declared == "." or f"{path}/".startswith(f"{declared}/") or declared.startswith(f"{path}/")
