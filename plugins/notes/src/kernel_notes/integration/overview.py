"""For someone who has just arrived: what the project is, where its code is, how it is tested, what changed lately."""

import math
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import Any

from kernel.kit.findings import Finding
from kernel.kit.markdown import Markdown
from kernel.kit.text import listed
from kernel_notes.index.view import View
from kernel_notes.integration.served import Served
from kernel_notes.source.roles import family_of
from kernel_notes.source.syntax.base import one_line
from kernel_notes.source.tree import parent, upwards

_FOLDERS, _CENTRAL, _COMMITS = 8, 6, 5
# A file at the top, what it must hold, and the command that then runs the tests.
_TEST_COMMANDS = (
    ("package.json", r'"test"\s*:(?!\s*"echo )', "npm test"),
    ("Cargo.toml", "", "cargo test"),
    ("go.mod", "", "go test ./..."),
    ("pom.xml", "", "mvn test"),
    *((name, "", "gradle test") for name in ("build.gradle", "build.gradle.kts")),
    *(
        (name, "pytest", "pytest")
        for name in ("pyproject.toml", "setup.cfg", "setup.py", "tox.ini", "pytest.ini")
    ),
    (".rspec", "", "bundle exec rspec"),
    ("Rakefile", r"TestTask|:test\b", "bundle exec rake test"),
    *((name, "", "vendor/bin/phpunit") for name in ("phpunit.xml", "phpunit.xml.dist")),
    ("Package.swift", "", "swift test"),
    ("mix.exs", "", "mix test"),
    ("CMakeLists.txt", r"(?i)enable_testing|include\(CTest", "ctest"),
    ("Makefile", r"(?m)^test:", "make test"),
    ("Makefile", r"(?m)^check:", "make check"),
    *((name, r"(?m)^@?test\b.*:", "just test") for name in ("justfile", "Justfile")),
)
_RUNNERS = {"npm": {"pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn"}, "gradle": {"gradlew": "./gradlew"}}
_DEFINES = re.compile(r"^An? |^(?:\S+ ){1,4}(?:is an?|is the|provides) ")
_MARKUP = re.compile(r"!\[[^\]]*\]\([^)]*\)|<[^>]*>|\]\([^)]*\)|\]\[[^\]]*\]|[\[*]")


def overview(served: Served) -> Iterator[Finding]:
    view = served.view
    files = {path: kind for path, kind in view.listing.kinds.items() if view.may_see(path)}
    code = [path for path, kind in files.items() if kind == "code" and path[0] != "."]

    def item(name: str, text: str, tool: str, arguments: dict[str, Any]) -> Finding:
        return served.finding(name, "overview", tool, arguments, text=text, section="overview", weight=1)

    readmes = [path for path in files if path.lower().startswith("readme") and "/" not in path]
    if readmes and (text := _lead(view.text(readme := min(readmes, key=len)))):
        yield item(readme, text, "code_symbol", {"path": readme})
    if code:
        yield item("folders", _folders(code), "get_architecture_context", {})
        yield item("central files", _central(view, code), "search_by_criticality", {})
        tests = [path for path in files if path in view.runnable]
        yield item("tests", _testing(view, tests), "code_search", {"query": "test", "kind": "test"})
    history = zip(view.past.commits, view.past.files, strict=True)
    seen = (commit for commit, changed in history if changed and all(map(view.may_see, changed)))
    if latest := list(islice(seen, _COMMITS)):
        text = "\n".join(
            f"{each.date[:10]} {each.short_hash} {one_line(each.subject, 70)}" for each in latest
        )
        yield item("lately", text, "code_search", {"query": latest[0].short_hash, "kind": "commit"})


def _lead(text: str) -> str:
    """The first prose that says what something is, past the title, the badges and the news."""
    paragraphs = Markdown(text[:20_000]).paragraphs()
    plain = (
        " ".join(_MARKUP.sub("", each.text).split())
        for each in paragraphs
        if each.text[:1] not in ".:|" and not each.nested
    )
    prose = [each for each in islice(plain, 30) if len(each.split()) > 3]
    first = next((place for place, each in enumerate(prose[:12]) if _DEFINES.search(each[:160])), 0)
    lead = prose[first : first + 2]
    if cut := next((place + 1 for place, each in enumerate(lead) if each.endswith(":")), 0):
        # That sentence leads to a list or to code, which is not shown.
        whole, stop, _ = (text := " ".join(lead[:cut])).rpartition(". ")
        lead = [f"{whole}." if stop else f"{text[:-1]}…"]
    return one_line(" ".join(lead), 320)


def _folders(paths: list[str]) -> str:
    """The folders with the most files. A folder such as `src` is replaced by the folders inside it."""
    totals = Counter(folder for path in paths for folder in upwards(parent(path)))
    direct, chosen, pending = Counter(map(parent, paths)), Counter[str](), [""]
    for folder in pending:
        inner = [each for each in totals if each and parent(each) == folder]
        is_large = totals[folder] > len(paths) / 2 and direct[folder] < totals[folder] / 2
        if not folder or is_large or (len(inner) == 1 and not direct[folder]):
            pending += inner
            chosen[folder] += direct[folder]
        else:
            chosen[folder] = totals[folder]
    largest = (+chosen).most_common()
    return listed([f"{name or '.'}/ ({count} file{'s' * (count > 1)})" for name, count in largest], _FOLDERS)


def _central(view: View, code: list[str]) -> str:
    """The files that most others import, and that are most worked on."""
    importers = {path: sum(map(view.may_see, view.graph.dependents(path))) for path in code}

    def weight(path: str) -> float:
        return math.log1p(importers[path]) + 1.5 * math.log1p(view.past.activity.get(path, 0))

    return ", ".join(
        path + f" (imported by {importers[path]})" * bool(importers[path])
        for path in sorted(code, key=lambda path: -weight(path))[:_CENTRAL]
    )


def _testing(view: View, tests: list[str]) -> str:
    # Many projects in another language have a package.json for their pages or their tools.
    has_script_tests = sum(family_of(path) == "script" for path in tests) > len(tests) / 2
    known = sorted(_TEST_COMMANDS, key=lambda each: each[0] == "package.json" and not has_script_tests)
    commands = {}
    for name, pattern, command in known:
        if name in view.files and re.search(pattern, view.text(name)):
            runner, _, rest = command.partition(" ")
            preferred = (own for mark, own in _RUNNERS.get(runner, {}).items() if mark in view.files)
            commands[f"{next(preferred, runner)} {rest}".strip()] = name
    if solutions := [path for path in view.files if path.endswith((".sln", ".slnx")) and "/" not in path]:
        commands["dotnet test"] = solutions[0]
    choices = " or ".join(f"`{command}` (by {name})" for command, name in commands.items())
    said = [f"Run {choices}."] if choices else []
    inside = sum(map(view.may_see, view.graph.self_tested))
    said += [f"Test files: {_folders(tests)}."] * bool(tests)
    said += [f"Source files that hold tests of their own: {inside}."] * bool(inside)
    return " ".join(said) or "No tests were found."
