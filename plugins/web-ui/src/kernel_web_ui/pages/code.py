"""The project's files: what each defines, what depends on it, its tests and what is known about it."""

from typing import Any

from kernel import KernelError, NotFound
from kernel_web_ui.api import Page, Visit, url
from kernel_web_ui.render import graphs
from kernel_web_ui.render.graphs import Node
from kernel_web_ui.render.templates import TEMPLATES

_IN_A_COLUMN = 12
_NOTE_PARTS = {
    "invariants": "Invariants",
    "importantDecisions": "Decisions",
    "knownPitfalls": "Pitfalls",
}


def _repo(visit: Visit) -> str | None:
    return visit.text("repo") or None


def _files(visit: Visit) -> dict[str, Any]:
    repos = [each["alias"] for each in visit.call("list_repos")["repos"]]
    repo = _repo(visit) or (repos[0] if len(repos) > 1 else None)
    listed = visit.call("get_index", limit=50, offset=visit.number("offset"), repo=repo)
    return {"listed": listed, "repos": repos, "repo": repo}


def _source(visit: Visit) -> dict[str, Any]:
    path, repo = visit.text("path"), _repo(visit)
    outline = _unless_missing(visit, "code_symbol", path=path, limit=200, offset=visit.number("offset"))
    brief = visit.call("project_brief", paths=[path]) if visit.can("project_brief") and not repo else {}
    known = [each for part in ("rules", "work", "related") for each in brief.get(part, ())]
    shown = {"title": path, "repo": repo, "outline": outline, "known": known, "cut": brief.get("cut")}
    if "missing" in outline:
        return shown
    impact = _unless_missing(visit, "get_impact", file_path=path, limit=200)
    note = _unless_missing(visit, "get_file_note", file_path=path)
    notes = {
        title: [*note.get(part, {}).get("observed", ()), *note.get(part, {}).get("inferred", ())]
        for part, title in _NOTE_PARTS.items()
    }
    picture = _dependents(visit, path, impact["dependents"]) if impact.get("dependents") else None
    return shown | {"impact": impact, "notes": notes, "picture": picture}


def _unless_missing(visit: Visit, tool: str, **arguments: Any) -> dict[str, Any]:
    """A document has no dependents, and a file that is gone may still be remembered."""
    try:
        return dict(visit.call(tool, **arguments, repo=_repo(visit))) if visit.can(tool) else {}
    except NotFound as error:
        return {"missing": error}
    except KernelError as error:
        visit.warnings.append(str(error))
        return {}


def _dependents(visit: Visit, path: str, dependents: list[dict[str, Any]]) -> graphs.Picture:
    def node(name: str) -> Node:
        return Node(url("source", path=name, repo=_repo(visit)), name, name == path)

    direct = [each["relativePath"] for each in dependents if each["level"] == 1][:_IN_A_COLUMN]
    further = [
        (each["relativePath"], name) for name in direct for each in dependents if each.get("via") == name
    ]
    reached = [name for name, _ in further[:_IN_A_COLUMN]]
    edges = [*((name, path) for name in direct), *further]
    columns = [("", [path]), ("Import it", direct), ("Import those", reached)]
    return graphs.lay_out(
        [(heading, [*map(node, names)]) for heading, names in columns],
        [(node(start).address, node(end).address) for start, end in edges],
    )


def _symbol(visit: Visit) -> dict[str, Any]:
    asked = {"name": visit.text("name"), "path": visit.text("path"), "repo": _repo(visit)}
    listed = visit.call("code_symbol", **asked, limit=50, offset=visit.number("offset"))
    return {"title": asked["name"], "listed": listed, "repo": asked["repo"]}


PAGES = [
    Page("code", "Code", TEMPLATES / "code.html", _files, needs="get_index"),
    Page("source", "File", TEMPLATES / "source.html", _source, needs="code_symbol", under="code"),
    Page("symbol", "Symbol", TEMPLATES / "symbol.html", _symbol, needs="code_symbol", under="code"),
]
