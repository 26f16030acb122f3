"""Tools for what governs the work: decisions, components and standards."""

from datetime import date
from typing import Annotated, Any, Literal

from kernel import current_call, tool
from kernel.kit.paging import Limit, Offset, without_unset
from kernel.kit.text import fold
from kernel_pyrite.api import Entry, KnowledgeBase, Library
from kernel_software import adrs
from kernel_software.entries import STANDARDS, adr_number, one_kb
from kernel_software.relations import covering, declared_paths, related
from kernel_software.serializers import Row, location, matching, paged, row
from kernel_software.tools.arguments import Filled, Kb, Paths, Texts

Category = Annotated[str | None, "Such as coding, testing, api or security."]


@tool(tier="read")
def sw_adrs(
    library: Library,
    kb_name: Kb = None,
    status: Annotated[str | None, "Such as proposed, accepted or superseded."] = None,
    limit: Limit = 50,
    offset: Offset = 0,
) -> Row:
    """List architecture decision records (ADRs) by number."""
    reader = library.read()

    def shape(adr: Entry) -> Row:
        links = related(reader, adr, "supersedes", "superseded_by")
        older = [link.id for link in links if link.relation == "supersedes"]
        newer = [link.id for link in links if link.relation == "superseded_by"]
        succession = without_unset({"supersedes": older, "superseded_by": ", ".join(newer)})
        edit = {} if adr.unmerged else reader.merge_status(adr)
        return row(adr, "adr_number", "status", "date", "kb_name") | succession | edit

    found = matching(
        [*reader.entries(kb_name, entry_type="adr"), *reader.unmerged(kb_name, entry_type="adr")],
        status=status,
    )
    found.sort(key=lambda adr: (adr.kb_name, adr_number(adr) is None, adr_number(adr) or 0))
    return paged("adrs", found, shape, limit, offset) | reader.skipped(kb_name)


@tool(tier="write", destructive=False, idempotent=False, aliases=["sw_create_adr"])
def sw_new_adr(
    library: Library,
    title: Filled,
    kb_name: Kb = None,
    context: str = "",
    decision: str = "",
    consequences: str = "",
    status: Literal["proposed", "accepted"] = "proposed",
    deciders: Texts = None,
    supersedes: Annotated[Texts, "Ids of the ADRs that it replaces."] = None,
    paths: Paths = None,
) -> Row:
    """Record a decision as the next numbered ADR."""
    from kernel_software import adr_folders

    if folder := adr_folders.folder_for(library.read(), kb_name):
        draft = adr_folders.Draft(title, status, context, decision, consequences, deciders or [], paths or [])
        adr, replaced = adr_folders.create(library, folder, draft, supersedes or [])
        return _created(folder, adr, replaced, deciders, adr.body)
    sections = {"Context": context, "Decision": decision, "Consequences": consequences}
    body = "\n\n".join(f"## {heading}\n\n{text.strip() or 'TODO'}" for heading, text in sections.items())
    fields: dict[str, Any] = {"status": status, "date": date.today().isoformat(), "deciders": deciders}
    with library.edit(one_kb(library.read(), kb_name).name) as edit:
        adr = adrs.create(edit, title, body, fields | {"paths": paths}, supersedes or [])
    replaced = [link["target"] for link in adr.fields.get("links", ())]
    return _created(edit.kb, adr, replaced, deciders, body)


def _created(kb: KnowledgeBase, adr: Entry, replaced: list[str], deciders: Texts, body: str) -> Row:
    if replaced and adr.status == "proposed":
        fix = "Accept it in its file." if kb.source == "project" else "kb_update accepts it."
        current_call().warn(f"{adr.id} replaces {', '.join(replaced)} but is only proposed. {fix}")
    about = {**location(kb, adr), "deciders": deciders, "supersedes": replaced, "body": body}
    return {"created": True, **row(adr, "adr_number", "status", "date"), **without_unset(about)}


@tool(tier="read", aliases=["sw_component"])
def sw_components(
    library: Library,
    kb_name: Kb = None,
    path: Annotated[str | None, "Part of its path, or a file in it."] = None,
    name: Annotated[str | None, "Part of its title."] = None,
    limit: Limit = 50,
    offset: Offset = 0,
) -> Row:
    """List the code's documented components, with their paths and owners."""
    reader = library.read()
    found = reader.entries(kb_name, entry_type="component")
    if path:
        part = path.replace("\\", "/").removeprefix("./")
        found = [
            each
            for each in found
            if part in each.text("path").replace("\\", "/") or covering(declared_paths(each), [part])
        ]
    if name:
        found = [each for each in found if fold(name) in fold(each.title)]
    return _listed("components", found, ("kind", "path", "owner"), limit, offset) | reader.skipped(kb_name)


@tool(tier="read")
def sw_standards(
    library: Library, kb_name: Kb = None, category: Category = None, limit: Limit = 50, offset: Offset = 0
) -> Row:
    """List the team's standards, validations and conventions."""
    reader, names = library.read(), ("type", "category", "enforced")
    found = matching(reader.entries(kb_name, entry_type=STANDARDS), category=category)
    return _listed("standards", found, names, limit, offset) | reader.skipped(kb_name)


@tool(tier="read")
def sw_validations(
    library: Library, kb_name: Kb = None, category: str | None = None, limit: Limit = 50, offset: Offset = 0
) -> Row:
    """List the checks to run before submitting, with their commands."""
    reader, names = library.read(), ("category", "check_command", "pass_criteria")
    found = matching(reader.entries(kb_name, entry_type="programmatic_validation"), category=category)
    return _listed("validations", found, names, limit, offset) | reader.skipped(kb_name)


@tool(tier="read")
def sw_conventions(
    library: Library, kb_name: Kb = None, category: str | None = None, limit: Limit = 50, offset: Offset = 0
) -> Row:
    """List the conventions that no command checks."""
    reader = library.read()
    found = matching(reader.entries(kb_name, entry_type="development_convention"), category=category)
    return _listed("conventions", found, ("category",), limit, offset) | reader.skipped(kb_name)


def _listed(key: str, found: list[Entry], names: tuple[str, ...], limit: int, offset: int) -> Row:
    by_title = sorted(found, key=lambda each: (each.kb_name, fold(each.title), each.id))
    return paged(key, by_title, lambda each: row(each, *names, "kb_name"), limit, offset)


TOOLS = [sw_adrs, sw_new_adr, sw_components, sw_standards, sw_validations, sw_conventions]
