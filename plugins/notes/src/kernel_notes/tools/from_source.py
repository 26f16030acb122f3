"""The replies that come straight from the files, and so need no notes."""

from typing import Any

from kernel import NotFound, Unreadable, ValidationFailed, current_call
from kernel.kit.paging import page
from kernel_notes.governance.rulings import Governance
from kernel_notes.repo import Repo
from kernel_notes.source.tree import Tree, exists, read_source

_IN_OVERVIEW = 15


def business_rules(repo: Repo, given: str, limit: int, offset: int) -> dict[str, Any]:
    from kernel_notes.source.business_rules import find_rules

    path = repo.relative(given)
    if not (repo.may_see(path) and exists(repo.root / path)):
        raise repo.no_such_file(path, sorted(filter(repo.tree().is_source, repo.tree().files)))
    if not (language := repo.languages.of(path)):
        raise ValidationFailed(f"{path} is not source in a language that is parsed.", field="path")
    text, source = read_source(repo.root, path)
    if source.problem and not text:
        raise (Unreadable if source.hash else NotFound)(f"{path}: {source.problem}")
    rules, error_line = find_rules(language, path, text)
    if source.problem or error_line:
        current_call().warn(source.problem or f"Line {error_line} cannot be parsed, so rules may be missing.")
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
        "documents": governance.describe(shown),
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
        "documents": [{"path": each.path, "category": each.category, "title": each.title} for each in shown],
        "summary": governance.summary(shown),
    }
    return {"governance": overview}


def _governance(repo: Repo) -> Governance:
    tree = Tree(repo.root, repo.languages.suffixes, repo.config.output)
    unlisted = set(tree.problems)
    governance = Governance(tree)
    governance.documents = [each for each in governance.documents if repo.may_see(each.path)]
    for path in sorted(filter(repo.may_see, tree.problems.keys() - unlisted)):
        current_call().warn(f"{path} was skipped. {tree.problems[path]}")
    return governance
