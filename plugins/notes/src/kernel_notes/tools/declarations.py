"""The tools. Each imports its engine when it is called, so that declaring them costs nothing."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import Field

from kernel import Alias, KernelError, ValidationFailed, current_call, tool
from kernel.kit.paging import Limit, Offset

if TYPE_CHECKING:
    from kernel_notes.repos import Repos
    from kernel_notes.tools.from_notes import Answers

Reply = dict[str, Any]
RepoName = Annotated[str, "Alias, if list_repos has several"]
FilePath = Annotated[str, Alias("path"), "From the repo's root"]
Section = Literal[
    "purpose",
    "invariants",
    "sensitiveDependencies",
    "importantDecisions",
    "knownPitfalls",
    "impactValidation",
]
DivergenceType = Literal["missing_file", "undeclared_domain", "forbidden_dependency", "undocumented_hotspot"]


def _answers(repos: Repos, repo: str) -> Answers:
    from kernel_notes.tools.from_notes import Answers

    return Answers(repos.pick(repo))


@tool(tier="read")
def code_search(
    repos: Repos,
    query: Annotated[str, Field(max_length=200_000), "Words, identifiers or an error message"],
    kind: Annotated[
        Literal["code", "test", "document", "other", "commit"] | None, "Default: any file"
    ] = None,
    path: Annotated[str, "Only this file or folder"] = "",
    limit: Limit = 10,
    offset: Offset = 0,
    repo: RepoName = "",
) -> Reply:
    """Search the source, tests, documents or commits. Each hit has its path, line, symbol and a few lines."""
    from kernel_notes.tools import from_index

    chosen = repos.pick(repo)
    if kind == "commit":
        return chosen.index.read(
            lambda view: from_index.search_commits(chosen, view, query, path, limit, offset)
        )
    return chosen.index.read(lambda view: from_index.search(chosen, view, query, kind, path, limit, offset))


@tool(tier="read", essential=True)
def code_symbol(
    repos: Repos,
    name: Annotated[str, Field(max_length=200), "Such as charge, or Card.charge"] = "",
    path: Annotated[str, "Where it is defined. Alone: that file's outline"] = "",
    limit: Annotated[int | None, Field(ge=1), "Default 30, or 100 for an outline"] = None,
    offset: Offset = 0,
    repo: RepoName = "",
    body_offset: Annotated[int | None, Field(ge=0), "With path alone: its text from here"] = None,
) -> Reply:
    """A name's definitions, with signature and doc, and its references. It goes by syntax, not types."""
    from kernel_notes.tools import from_index

    chosen = repos.pick(repo)
    if name.strip():
        return chosen.index.read(
            lambda view: from_index.symbol(chosen, view, name, path, limit or 30, offset)
        )
    if not path.strip():
        raise ValidationFailed("Give a name to look up, or a path for its outline.", field="name")
    if body_offset is not None:
        return from_index.text(chosen, path, body_offset)
    return chosen.index.read(lambda view: from_index.outline(chosen, view, path, limit or 100, offset))


@tool(tier="read")
def list_repos(repos: Repos) -> Reply:
    """List the repositories whose code notes are served."""
    found = []
    for repo in repos.all.values():
        try:
            place = {"outputDir": repo.config.output}
        except KernelError as error:
            place = {"error": str(error)}
        found.append({"alias": repo.alias, "root": str(repo.root), **place})
    return {"count": len(found), "repos": found}


@tool(tier="read")
def get_file_note(repos: Repos, file_path: FilePath, repo: RepoName = "") -> Reply:
    """A source file's note: purpose, invariants, decisions, pitfalls, tests and recent commits."""
    return _answers(repos, repo).file_note(file_path)


@tool(tier="read")
def get_index(repos: Repos, limit: Limit = 50, offset: Offset = 0, repo: RepoName = "") -> Reply:
    """List all source files that have notes, the most critical first."""
    return _answers(repos, repo).index(limit, offset)


@tool(tier="read")
def search_by_criticality(
    repos: Repos,
    threshold: Annotated[float, Field(ge=0, le=1)] = 0.5,
    limit: Limit = 20,
    offset: Offset = 0,
    repo: RepoName = "",
) -> list[Reply]:
    """List source files whose criticality is at least threshold, the highest first."""
    return _answers(repos, repo).critical(threshold, limit, offset)


@tool(tier="read", common=True)
def get_impact(
    repos: Repos,
    file_path: FilePath,
    depth: Annotated[int, "Levels of importers, 1-10"] = 2,
    include_notes: bool = False,
    limit: Annotated[int | None, Field(ge=1), "Default 50, or 5 with notes"] = None,
    offset: Offset = 0,
    tests_offset: Offset = 0,
    repo: RepoName = "",
) -> Reply:
    """Before changing a source file: the files that depend on it, and the tests to run."""
    limit = limit or (5 if include_notes else 50)
    return _answers(repos, repo).impact(file_path, depth, include_notes, limit, offset, tests_offset)


@tool(tier="read")
def search(repos: Repos, query: str, limit: Limit = 20, offset: Offset = 0, repo: RepoName = "") -> Reply:
    """Search the code notes (not the source) by words, identifiers, prefixes or near spellings."""
    return _answers(repos, repo).search(query, limit, offset)


@tool(tier="read")
def get_domain(
    repos: Repos,
    domain: Annotated[str, "A top folder, or any part of a path"],
    limit: Limit = 50,
    offset: Offset = 0,
    repo: RepoName = "",
) -> Reply:
    """List one domain's source files, the most critical first."""
    return _answers(repos, repo).domain(domain, limit, offset)


@tool(tier="read")
def get_architecture_context(repos: Repos, top_n: Offset = 10, repo: RepoName = "") -> Reply:
    """An overview of the code: domains, the top_n critical files with their invariants, and governance."""
    from kernel_notes.tools.from_source import governance_overview

    return _answers(repos, repo).architecture(top_n) | governance_overview(repos.pick(repo))


@tool(tier="read")
def get_business_rules(
    repos: Repos,
    path: Annotated[str, Alias("file_path"), "From the repo's root"],
    limit: Limit = 50,
    offset: Offset = 0,
    repo: RepoName = "",
) -> Reply:
    """Find a source file's limits, permission checks, validation, constants and guards that throw."""
    from kernel_notes.tools.from_source import business_rules

    return business_rules(repos.pick(repo), path, limit, offset)


@tool(tier="read")
def get_governance_context(repos: Repos, limit: Limit = 30, offset: Offset = 0, repo: RepoName = "") -> Reply:
    """The architecture documents, ADRs and guides that govern the code, with their constraints."""
    from kernel_notes.tools.from_source import governance_context

    return governance_context(repos.pick(repo), limit, offset)


@tool(tier="read")
def get_divergences(
    repos: Repos,
    severity: Literal["error", "warn", "info"] | None = None,
    type: DivergenceType | None = None,
    limit: Limit = 50,
    offset: Offset = 0,
    repo: RepoName = "",
) -> Reply:
    """List where the code and its governance documents disagree."""
    return _answers(repos, repo).divergences(severity, type, limit, offset)


@tool(tier="write", destructive=True, idempotent=True)
def notes_annotate(
    repos: Repos,
    file_path: FilePath,
    section: Section = "purpose",
    text: Annotated[str, "One finding"] = "",
    remove: Annotated[list[str] | None, "Inferred lines to drop"] = None,
    repo: RepoName = "",
) -> Reply:
    """Store what you learned about a source file in its note. Readers are told once the code has changed."""
    from kernel_notes.storage.inferred import annotate, annotate_unstored, changes_of

    answers = _answers(repos, repo)
    path = answers.noted(file_path)
    source = answers.repo.hashes(path)
    if not source.hash and text:
        raise answers.repo.no_such_file(path, [each for each in answers.snapshot.entries if each != path])
    if answers.repo.is_stale(answers.snapshot, path):
        current_call().warn("The rest of this note is stale. notes_generate renews it and keeps your text.")
    changes = changes_of(text, remove or [], source.hash)
    if answers.snapshot.is_live:
        lines = annotate_unstored(answers.notes, answers.repo.annotations, path, section, changes)
    else:
        lines = annotate(answers.repo.store, path, section, changes)
    return {"file": path, "section": section, "inferred": lines, "sourceHash": source.hash}


@tool(tier="write", destructive=False, idempotent=True)
def notes_generate(repos: Repos, repo: RepoName = "") -> Reply:
    """Write or renew the code notes from the source and git history. Inferred text is kept."""
    from kernel_notes.tools.reports import generate

    return generate(repos.pick(repo), most=20)


TOOLS = [
    code_search,
    code_symbol,
    list_repos,
    get_file_note,
    get_index,
    search_by_criticality,
    get_impact,
    search,
    get_domain,
    get_architecture_context,
    get_business_rules,
    get_governance_context,
    get_divergences,
    notes_annotate,
    notes_generate,
]
