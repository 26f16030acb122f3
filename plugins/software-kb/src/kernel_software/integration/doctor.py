"""What `kernel doctor` should say of a team's files."""

from collections import defaultdict
from collections.abc import Iterator

from kernel import KernelError, ValidationFailed
from kernel_pyrite.api import Entry, KnowledgeBase, Reader
from kernel_software.board import board_of
from kernel_software.entries import ITEM, adr_number, backlog
from kernel_software.relations import related
from kernel_software.workflow import is_settled


def problems(reader: Reader) -> Iterator[KernelError]:
    for kb in reader.chosen():
        if kb.path.is_dir() and (
            kb.kb_type == "software" or reader.entries(kb.name, entry_type=(ITEM, "adr"))
        ):
            for check in (_board, _adr_numbers, _blockers):
                yield from check(reader, kb)


def _board(reader: Reader, kb: KnowledgeBase) -> Iterator[KernelError]:
    try:
        board = board_of(kb)
    except ValidationFailed as error:
        yield error
        return
    blank = Entry("", kb.name, ITEM, "", "", "", "", "", {})
    for status, gate in board.gates.items():
        for criterion in (each for each in gate.criteria if each.checker):
            try:
                reader.check(criterion.checker, blank, criterion.params)
            except ValidationFailed as error:
                choices = ", ".join(error.details.get("choices", ()))
                yield KernelError(
                    f"{kb.name}: the check {criterion.checker!r} of the gate {status} cannot run. {error.message}",
                    suggestion=f"Fix board.yaml.{choices and f' The checkers are {choices}.'}",
                )


def _adr_numbers(reader: Reader, kb: KnowledgeBase) -> Iterator[KernelError]:
    files = defaultdict(list)
    for adr in reader.entries(kb.name, entry_type="adr"):
        files[adr_number(adr)].append(adr.path)
    for number, paths in files.items():
        if number and len(paths) > 1:
            yield KernelError(
                f"{kb.name}: {' and '.join(sorted(paths))} are each ADR {number}.",
                suggestion="Give the later one a new adr_number, id and file name.",
            )


def _blockers(reader: Reader, kb: KnowledgeBase) -> Iterator[KernelError]:
    for item in (each for each in backlog(reader, kb.name) if not is_settled(each)):
        for link in (each for each in reader.work.blockers(item) if not each.entry):
            yield KernelError(
                f"{kb.name}: {item.id} cannot be claimed, since its blocker {link.id!r} is missing.",
                suggestion=f"Correct or remove that link in {item.path}.",
            )
        stated = item.ids("blocks")
        if stated and set(stated) - {link.id for link in related(reader, item, "blocks")}:
            yield KernelError(
                f"{kb.name}: the field `blocks` of {item.id} blocks nothing.",
                suggestion="Make it a link with kb_link, or give the other item a `blocked_by`.",
            )
