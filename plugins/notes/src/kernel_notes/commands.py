"""`kernel notes`, for people."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING, Any

import click

from kernel import Console, current_call, pass_console

if TYPE_CHECKING:
    from kernel_notes.repo import Repo
    from kernel_notes.repos import Repos

_repo = click.option("--repo", default="", metavar="ALIAS", help="One of --roots.")


@click.group()
def notes() -> None:
    """Generate notes on source files, and see what depends on what."""


def _chosen(repos: Repos, alias: str) -> list[Repo]:
    return [repos.pick(alias)] if alias else list(repos.all.values())


@notes.command()
@click.option("--force", is_flag=True, help="Parse every file and read the history again.")
@click.option("--filter", "glob", default="", metavar="GLOB", help="Renew only these files' notes.")
@click.option("--dry-run", is_flag=True, help="Report, and write no notes.")
@click.option("--diff", is_flag=True, help="List the lines that each note gains and loses.")
@click.option("--silent", is_flag=True, hidden=True)  # braito's scripts pass it
@_repo
@pass_console
def generate(console: Console, repo: str, silent: bool, **options: Any) -> None:
    """Write .ai-notes/ from the source and git history. Only what changed is rewritten."""

    def work(repos: Repos) -> list[dict[str, Any]]:
        from kernel_notes.tools import reports

        return [reports.generate(each, **options) for each in _chosen(repos, repo)]

    done = console.run(work, tier="read" if options["dry_run"] else "write", name="notes generate")
    if console.as_json and not silent:
        console.show(done[0] if len(done) == 1 else done)
        return
    for report in done:
        problems = [f"{each['path']}: {each['problem']}" for each in report.get("problems", ())]
        for line in (*problems, *report.get("warnings", ())):
            click.echo(line, err=True)
        if not silent:
            click.echo(_in_words(report))


def _in_words(report: dict[str, Any]) -> str:
    lines = ["\n  ".join([path, *changes]) for path, changes in report.get("diff", {}).items()]
    lines += [
        f"{path} is gone. Its note stays on disk, for its inferred text."
        for path in report.get("keptForInferredText", ())
    ]
    summary = (
        "{notes} notes in {output}: {written} written, {removed} removed.\n"
        "{edges} import edges, {unresolvedImports} imports unresolved, {tests} test files, {divergences} divergences."
    )
    return "\n".join([*lines, "Dry run. " * ("dryRun" in report) + summary.format_map(report)])


@notes.command()
@_repo
@pass_console
def watch(console: Console, repo: str) -> None:
    """Keep the notes up with the source until interrupted."""

    def work(repos: Repos) -> None:
        for each in _chosen(repos, repo):
            repos.follow(each, click.echo)

    console.run(work, tier="write", name="notes watch")
    while True:
        time.sleep(3600)


@notes.command()
@_repo
@pass_console
def scan(console: Console, repo: str) -> None:
    """List the files that are read: noted ones get a note, and tests and linked ones are only in the graph."""

    def work(repos: Repos) -> list[dict[str, Any]]:
        from kernel_notes.source.selection import select
        from kernel_notes.source.tree import exists

        chosen = repos.pick(repo)
        for line in chosen.config.unread:
            current_call().warn(line)
        return [
            {
                "path": path,
                "extension": f".{path.rpartition('.')[2]}",
                "size": (chosen.root / path).stat().st_size,
                "role": role,
            }
            for path, role in select(chosen.tree(), chosen.config).items()
            if exists(chosen.root / path)
        ]

    console.show(console.run(work, name="notes scan"))


@notes.command()
@click.argument("path", default="")
@click.option("--depth", type=click.IntRange(1, 10), default=2, help="Levels of importers to draw for PATH.")
@_repo
@pass_console
def graph(console: Console, path: str, depth: int, repo: str) -> None:
    """Print a Mermaid picture of the domains, or of the files that depend on PATH."""

    def work(repos: Repos) -> str:
        from kernel_notes.storage.render import dependents_picture, domains_picture
        from kernel_notes.tools.from_notes import Answers

        answers = Answers(repos.pick(repo))
        answers.warn_if_stale()
        if not path:
            return domains_picture(answers.snapshot.graph)
        return dependents_picture(answers.snapshot.graph, answers.repo.locate(answers.snapshot, path), depth)

    console.show(console.run(work, name="notes graph"))
