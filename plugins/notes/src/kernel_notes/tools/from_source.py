"""The replies that come straight from the files, and so need no notes."""

from typing import Any

from kernel import NotFound, Unreadable, ValidationFailed, current_call
from kernel.kit.paging import page
from kernel_notes.governance.file_rules import Document, Governance
from kernel_notes.repo import Repo
from kernel_notes.source.syntax.business_rules import find_rules
from kernel_notes.source.tree import exists, read_source

_IN_OVERVIEW = 15


def business_rules(repo: Repo, given: str, limit: int, offset: int) -> dict[str, Any]:
    path = repo.relative(given)
    if not (repo.may_see(path) and exists(repo.root / path)):
        raise repo.no_such_file(path, sorted(filter(repo.tree().is_source, repo.tree().files)))
    if not (language := repo.languages.of(path)):
        raise ValidationFailed(f"{path} is not source in a language that is parsed.", field="path")
    text, source = read_source(repo.root, path)
    if source.problem:
        raise (Unreadable if source.hash else NotFound)(f"{path}: {source.problem}")
    rules, error_line = find_rules(language, path, text)
    if error_line:
        current_call().warn(f"Line {error_line} cannot be parsed, so rules may be missing.")
    return {"path": path, "ruleCount": len(rules)} | page("rules", rules, limit, offset)


def governance_context(repo: Repo, limit: int, offset: int) -> dict[str, Any]:
    governance = _governance(repo)
    if not governance.documents:
        homes = "ARCHITECTURE.md, docs/architecture.md, docs/adr/, AGENTS.md, CLAUDE.md or CONTRIBUTING.md"
        return {"detected": False, "message": f"There is no governance document, such as {homes}."}
    listed = page("documents", governance.documents, limit, offset)
    shown = listed["documents"]
    paths = {each.path for each in shown}
    return {
        "detected": True,
        "style": governance.style,
        "documentCount": len(governance.documents),
        **listed,
        "documents": [_described(each) | {"sectionCount": each.content.sections} for each in shown],
        "domainMappings": [
            {"pattern": name, "docPath": doc} for name, doc in governance.mappings if doc in paths
        ],
        "promptSummary": governance.summary(shown),
    }


def governance_overview(repo: Repo) -> dict[str, Any]:
    governance = _governance(repo)
    if not (shown := governance.documents[:_IN_OVERVIEW]):
        return {}
    if len(shown) < len(governance.documents):
        current_call().warn(
            f"The first {len(shown)} documents are listed. get_governance_context has them all."
        )
    overview = {
        "style": governance.style,
        "documentCount": len(governance.documents),
        "documents": list(map(_described, shown)),
        "summary": governance.summary(shown),
    }
    return {"governance": overview}


def _described(document: Document) -> dict[str, Any]:
    return {"path": document.path, "category": document.category, "title": document.title}


def _governance(repo: Repo) -> Governance:
    tree = repo.tree().copy()
    unlisted = set(tree.problems)
    governance = Governance(tree, repo.may_see)
    for path in sorted(tree.problems.keys() - unlisted):
        current_call().warn(f"{path} was skipped. {tree.problems[path]}")
    return governance
