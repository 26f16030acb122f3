"""Number, write and supersede architecture decision records."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from kernel import Conflict, NotFound, ValidationFailed
from kernel.kit.paging import without_unset
from kernel_pyrite.api import Edit, Entry, Reader, slug
from kernel_software.entries import adr_number, number_in, number_in_name, type_of
from kernel_software.relations import related


def successors(reader: Reader, adr: Entry) -> list[Entry]:
    """The ADRs that supersede this one, whichever of the two says so."""
    return [link.entry for link in related(reader, adr, "superseded_by") if link.entry]


def in_force(reader: Reader, adr: Entry) -> list[Entry]:
    """The ADRs that now apply in place of this one: its successors, or theirs if they are superseded too."""
    seen, waiting, last = {(adr.kb_name, adr.id)}, successors(reader, adr), []
    while waiting:
        each = waiting.pop()
        if (each.kb_name, each.id) not in seen:
            seen.add((each.kb_name, each.id))
            newer = successors(reader, each)
            waiting += newer
            if not newer:
                last.append(each)
    return last


def create(edit: Edit, title: str, body: str, fields: Mapping[str, Any], supersedes: Sequence[str]) -> Entry:
    adrs = edit.entries("adr")
    replaced = replaceable(edit.get, adrs, supersedes)
    number = _next_number(edit, adrs)
    links = [{"target": old.id, "relation": "supersedes"} for old in replaced]
    adr = edit.create(
        "adr",
        title,
        body=body,
        fields=without_unset({"adr_number": number, **fields, "links": links}),
        entry_id=f"adr-{number:04}",
        file_name=f"{number:04}-{slug(title)}.md",
        allow_undeclared=True,
    )
    for old in replaced:
        edit.update(old.id, {"status": "superseded", old.field_name("superseded_by"): adr.id})
    return adr


def _next_number(edit: Edit, adrs: Sequence[Entry]) -> int:
    """One more than the highest in use. Unreadable files and other worktrees' files count too."""
    unreadable = [each for each in edit.unreadable().values() if each.lower().startswith("adr")]
    taken = [*map(adr_number, adrs), *map(number_in_name, (*edit.file_names("adr"), *unreadable))]
    number = max(filter(None, taken), default=0) + 1
    while edit.reader.find(f"adr-{number:04}", edit.kb.name):
        number += 1
    return number


def replaceable(get: Callable[[str], Entry], adrs: Sequence[Entry], names: Sequence[str]) -> list[Entry]:
    """The ADRs with these ids or numbers, each once."""
    return list({old.id: old for old in (_replaceable(get, adrs, name) for name in names)}.values())


def _replaceable(get: Callable[[str], Entry], adrs: Sequence[Entry], name: str) -> Entry:
    try:
        old = get(name)
    except NotFound:
        digits = name.lower().removeprefix("adr").lstrip("-# ")
        numbered = [adr for adr in adrs if digits.isdecimal() and (adr_number(adr) or 0) == number_in(digits)]
        if len(numbered) != 1:
            raise
        old = get(numbered[0].id)
    if type_of(old) != "adr":
        raise ValidationFailed(
            f"{old.id} has the type {old.entry_type}, and is not an ADR.", field="supersedes"
        )
    if successor := old.text("superseded_by"):
        raise Conflict(
            f"{old.id} is already superseded by {successor}.",
            suggestion="Supersede that one instead.",
            superseded_by=successor,
        )
    return old
