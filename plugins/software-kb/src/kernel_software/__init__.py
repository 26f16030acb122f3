"""A team's ADRs, backlog and standards. Built on `kernel_pyrite.api`, as any other pack could be."""

from collections.abc import Iterable, Iterator
from typing import Any

import click

from kernel import Context, KernelError, Tool, hookimpl
from kernel.kit.findings import Finding, Focus
from kernel_pyrite.api import (
    Checker,
    Edit,
    Entry,
    EntryType,
    KnowledgeBase,
    Library,
    Reader,
    Relation,
    Template,
)
from kernel_software import gates, vocabulary
from kernel_software.board import TEMPLATE
from kernel_software.integration import brief, commands, doctor, orient
from kernel_software.tools import adrs_standards, backlog_edits, backlog_views, next_item, transitions

_SIGNS = (
    *(".adr-dir", ".log4brains.yml", "board.yaml", "adr", "adrs", "decisions"),
    *("*/board.yaml", "*/adr", "*/adrs", "*/ADR", "*/decisions", "*/backlog", "*/standards"),
    *("*/architecture/adr*", "*/architecture/decisions"),
)
"""A project with any of these has something for this pack to serve."""


@hookimpl
def kernel_requires() -> list[str]:
    return ["pyrite-kb"]


@hookimpl
def kernel_open(context: Context) -> Iterator[Library]:
    yield context.require("pyrite-kb")


@hookimpl
def kernel_tools() -> list[Tool]:
    return [
        tool
        for module in (adrs_standards, backlog_views, next_item, backlog_edits, transitions)
        for tool in module.TOOLS
    ]


@hookimpl
def kernel_instructions(context: Context) -> str | None:
    if not any(next(context.root.glob(pattern), None) for pattern in _SIGNS):
        return None
    return "sw_adrs lists the project's decisions, and sw_new_adr records one."


@hookimpl
def kernel_commands() -> list[click.Command]:
    return [commands.sw]


@hookimpl
def kernel_doctor(state: Library) -> Iterable[KernelError]:
    return doctor.problems(state.read())


@hookimpl
def kernel_brief(state: Library, focus: Focus) -> Iterable[Finding]:
    return brief.findings(state.read(), focus.paths)


@hookimpl
def pyrite_entry_types() -> list[EntryType]:
    return vocabulary.TYPES


@hookimpl
def pyrite_relations() -> list[Relation]:
    return vocabulary.RELATIONS


@hookimpl
def pyrite_checkers() -> list[Checker]:
    return vocabulary.CHECKERS


@hookimpl
def pyrite_templates() -> list[Template]:
    return [Template("software", TEMPLATE)]


@hookimpl
def pyrite_before_save(edit: Edit, before: Entry | None, after: Entry | None, override: bool) -> None:
    if before and after:
        gates.check_change(edit, before, after, override=override)


@hookimpl
def pyrite_orient(reader: Reader, kb: KnowledgeBase) -> dict[str, Any] | None:
    return {"software": orient.software_block(reader, kb)} if kb.kb_type == "software" else None
