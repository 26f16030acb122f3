"""What a brief says of the files in focus: what they reach, their tests, and what must stay true."""

from collections.abc import Iterator

from kernel.kit.findings import Finding
from kernel.kit.fulltext import tokens
from kernel.kit.mentions import match, mentioned_paths
from kernel.kit.text import listed
from kernel_notes.analysis.impact import suspects
from kernel_notes.governance.file_rules import Governance
from kernel_notes.governance.locations import category_of
from kernel_notes.index.cache import FILES
from kernel_notes.integration.served import Served
from kernel_notes.search.tests import tests_to_run
from kernel_notes.source.syntax.base import one_line
from kernel_notes.source.tree import base, exists
from kernel_notes.storage.inferred import outdated

MAX_FILES = 20
MAX_FROM_FOLDERS = 5
_WITH_DOCUMENTS = 5
_DEPTH = 2
"""The default of `get_impact`, so that both give the same files."""


def about_files(served: Served, paths: list[str], share: float, is_direct: bool) -> Iterator[Finding]:
    """`share` scales every weight. `is_direct` says that the caller named or changed the files."""
    if not paths:
        return
    view, graph = served.view, served.view.graph

    def central_first(files: Iterator[str]) -> list[str]:
        return sorted(files, key=lambda path: -len(graph.dependents(path)))

    named = central_first(path for path in paths if view.listing.kinds.get(path) == "code")
    folders = tuple("" if path == "." else f"{path}/" for path in paths if path not in view.files)
    inside = (path for path in graph.noted if path.startswith(folders) and path not in named)
    below = central_first(filter(view.may_see, inside)) if folders else []
    weights = dict.fromkeys(named[:MAX_FILES], 0.9) | dict.fromkeys(below[:MAX_FROM_FOLDERS], 0.6)
    governance = Governance(view.tree.copy(), view.may_see)
    for path, weight in weights.items():
        yield from _reach(served, path, weight, share)
        yield from _invariants(served, governance, path, weight * share, is_direct)
    deleted = [path for path in paths if view.tree.is_source(path) and not exists(view.root / path)]
    for path in deleted[:MAX_FILES]:
        yield from _deleted(served, path, 0.9 * share)
    others = [
        path for path in paths if view.listing.kinds.get(path, "code") != "code" and served.is_ours(path)
    ]
    for path in others[: MAX_FROM_FOLDERS * is_direct]:
        yield from _other_file(served, path, 0.5 * share)
    yield from _documents(served, governance, named[:_WITH_DOCUMENTS], share)
    if rest := named[MAX_FILES:] + below[MAX_FROM_FOLDERS:]:
        text = f"{len(rest)} less central files are also in focus: {listed(rest, 3)}."
        yield _finding(served, rest[0], "notice", text=text, why="in focus", weight=0.6 * share)


def _finding(served: Served, path: str, kind: str, **rest: object) -> Finding:
    name, tool = (f"{path}#invariants", "get_file_note") if kind == "invariants" else (path, "get_impact")
    return served.finding(name, kind, tool, {"file_path": path}, section="impact", **rest)


def _reach(served: Served, path: str, weight: float, share: float) -> Iterator[Finding]:
    view, graph = served.view, served.view.graph
    code = [each for each in graph.reach([path], _DEPTH) if each == path or graph.roles[each] != "test"]
    reached = graph.tests_for(code) if path in graph.roles else []
    tests = tests_to_run(view, path, [*filter(view.may_see, reached)])
    partners = _partners(served, path)
    said, matters = _importers(served, path) if path in graph.roles else ([], False)
    said += [f"Tests to run: {listed(tests, 3)}" if tests else "No test imports it or is named after it"]
    folder = graph.test_folder(path)
    if folder and (not tests or ("/" in folder and not folder.startswith("src/"))):
        said.append(f"Its project's tests are in {folder}")
    said += [f"Often changes with {', '.join(partners[:3])}"] * bool(partners)
    matters = matters or bool(tests or partners)
    level = weight if matters else 0.4
    shown = {"text": ". ".join(said) + ".", "why": "in focus", "weight": level * share}
    if path in graph.roles and (matters or weight > 0.6):
        yield _finding(
            served, path, "file", source=str(view.root / path), symbols=served.defined_in(path), **shown
        )
    elif matters:
        arguments = {"query": base(path), "kind": "commit", "path": path}
        yield served.finding(path, "file", "code_search", arguments, section="impact", **shown)


def _partners(served: Served, path: str) -> list[str]:
    view, past = served.view, served.view.history(path)
    return [
        f"{each} ({count} times)"
        for each, count in past.partners.most_common(30)
        if count > 1 and count >= len(past.commits) / 10 and each not in view.runnable and view.may_see(each)
    ]


def _other_file(served: Served, path: str, weight: float) -> Iterator[Finding]:
    """For a test, document or other file that is not code: what it imports, and what often changes with it."""
    graph = served.view.graph
    used = sorted(
        each
        for each in graph.imports.get(path, ())
        if graph.roles[each] != "test" and served.view.may_see(each)
    )
    used.sort(key=lambda each: path not in graph.named_after(each))
    said = [f"Tests {listed(used, 3)}."] * bool(used)
    if partners := _partners(served, path):
        said.append(f"Often changes with {', '.join(partners[:3])}.")
    if said:
        yield served.file(path, text=" ".join(said), why="in focus", section="impact", weight=weight)


def _importers(served: Served, path: str) -> tuple[list[str], bool]:
    """What is known of the files that depend on this one, and whether there may be any."""
    view, graph = served.view, served.view.graph
    levels = graph.reach([path], _DEPTH)
    code = [
        each for each, level in levels.items() if level and graph.roles[each] != "test" and view.may_see(each)
    ]
    direct = sorted(
        (each for each in code if levels[each] == 1), key=lambda each: -len(graph.dependents(each))
    )
    said = [f"Imported by {listed(direct, 3)}" if direct else "Nothing imports it"]
    said += [f"{len(code) - len(direct)} more one step further"] * (len(code) > len(direct))
    if package := graph.same_package(path):
        said.append(f"Its package uses it with no import, in {listed(sorted(package), 2)}")
    if doubtful := [each for each, _ in suspects(view.linked.unresolved, path) if view.may_see(each)]:
        said.append(f"An unresolved import in {listed(doubtful, 2)} may mean it too")
    return said, bool(direct or doubtful or package)


def _deleted(served: Served, path: str, weight: float) -> Iterator[Finding]:
    view = served.view
    if importers := [each for each, _ in suspects(view.linked.unresolved, path) if view.may_see(each)]:
        text, why = f"Imported by {listed(importers, 3)}.", "deleted, so its importers must change"
        arguments = {"path": importers[0]}
        yield served.finding(
            path, "file", "code_symbol", arguments, text=text, why=why, section="impact", weight=weight
        )


def _invariants(
    served: Served, governance: Governance, path: str, weight: float, with_checks: bool
) -> Iterator[Finding]:
    """The invariants in comments, annotations and documents, the most specific first."""
    if served.view.graph.roles.get(path) != "noted":
        return
    facts, note = served.view.facts[path], served.written_about(path)
    old = {each["text"] for each in outdated(note, served.view.files[path].hash)}
    inferred = [
        line for name in ("invariants", "knownPitfalls") for line in note.get(name, {}).get("inferred", ())
    ]
    stated = [
        *(text for kind, text in facts.remarks if kind == "invariants"),
        *(line + " (written before the code last changed)" * (line in old) for line in inferred),
        *(f"Doc constraint: {line}" for line in governance.rules_for(path).constraints),
    ]
    checks = [*facts.checks[:2], *["more checks are in the note"] * (len(facts.checks) > 2)]
    if lines := stated + checks * with_checks:
        level = weight if stated else weight * 0.6
        yield _finding(served, path, "invariants", text=" | ".join(lines), why="in focus", weight=level)


def _documents(served: Served, governance: Governance, paths: list[str], share: float) -> Iterator[Finding]:
    """The documents that name the files. A decision record or a guide is a rule."""
    view, seen = served.view, set[str]()
    retired = {each.path for each in governance.documents if each.content.retired}
    for path in paths:
        naming = view.search(FILES.phrase("text", tokens(base(path))), 200)
        found = (each for each in naming if view.listing.kinds[each] == "document")
        for document in [each for each in found if view.may_see(each) and served.is_ours(each)][:3]:
            lines = (line for line in view.text(document).split("\n") if base(path) in line)
            named = ((line, match(each, path, view.root)) for line in lines for each in mentioned_paths(line))
            line, how = next(((line, how) for line, how in named if how), ("", None))
            if how and document not in seen:
                seen.add(document)
                is_rule = bool(category_of(document)) and document not in retired
                yield served.file(
                    document,
                    text="No longer in force. " * (document in retired) + one_line(line, 200),
                    why=how.why,
                    section="rules" if is_rule else "related",
                    weight=how.weight * share * (0.9 if is_rule else 0.5),
                )
