"""`kernel init`: set a repository up for agents, in one command."""

import sys
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import click

from kernel.builtin.render import brief_as_text
from kernel.cli.clients.entries import set_up
from kernel.cli.clients.job import Job, Report
from kernel.cli.clients.known import NAMES, Client, chosen, clients
from kernel.cli.clients.launch import USER_FOLDERS, Launch, plan_launch
from kernel.cli.console import Console, json_option, open_console, wants_json
from kernel.cli.options import HostCommand, build_host
from kernel.cli.streams import for_terminal
from kernel.declare import InitStep
from kernel.errors import KernelError, ValidationFailed
from kernel.kit.git import Checkout, git, status
from kernel.pipeline.host import Host

_CHANGED = ("created", "changed")


@dataclass
class _Outcome:
    found: list[str] = field(default_factory=list)
    changes: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    todo: list[str] = field(default_factory=list)
    clients: list[Report] = field(default_factory=list)


@click.command("init", cls=HostCommand)
@click.option("--yes", "-y", is_flag=True, help="Make the changes without asking.")
@click.option("--dry-run", is_flag=True, help="Say what would change, and write nothing.")
@click.option(
    "--client",
    "names",
    multiple=True,
    metavar="NAME",
    help="As for mcp-setup. Default: those found that read a project's file.",
)
@click.option("--no-hooks", is_flag=True, help="Add no hooks to the clients.")
@json_option
@click.pass_context
def command(context: click.Context, yes: bool, dry_run: bool, names: tuple[str, ...], no_hooks: bool) -> None:
    """Set this repository up: a place for what agents learn, the clients' entries and hooks, and a first brief."""
    host, as_json = build_host(context, verify=True), wants_json(context)
    root, launch = host.sources.project.root, plan_launch(host, project=True)
    if root == Path.home().resolve():  # the project's files would be the user's own
        raise ValidationFailed(f"{root} is your home folder.", suggestion="Run this in a project.")
    launch.options += ["--essential"] * ("--essential" not in launch.options)
    job = Job(host, launch, project=True, dry_run=True, add_hooks=not no_hooks, keep_options=True)
    wanted = chosen(names, root, project=True)
    with open_console(context, host) as console:
        steps, problems = console.run(lambda _: _ask_packs(host), name="init")
        outcome = plan = _outcome(job, wanted, steps, problems)
        if not as_json:
            _print("Found", plan.found)
        if plan.changes and not (yes or dry_run):
            _confirm(plan.changes)
        # Before the changes, or the brief would be about the files that they write.
        brief = {} if dry_run else _first_brief(console, problems)
        if not dry_run:
            steps = [step for step in steps if _applied(step, console, problems)]
            outcome = _outcome(replace(job, dry_run=False), wanted, steps, problems)
        if not as_json:
            _print("Would change" if dry_run else "Changed", outcome.changes or ["Nothing."])
        outcome.todo += [] if dry_run else _what_git_needs(root, outcome, launch)
        if as_json:
            console.show({"ok": not outcome.problems, "dry_run": dry_run, **vars(outcome), "brief": brief})
        else:
            _print_end(outcome, brief, dry_run)
    context.exit(1 if outcome.problems else 0)


def _ask_packs(host: Host) -> tuple[list[InitStep], list[str]]:
    steps, problems = list[InitStep](), [str(problem) for problem in host.problems]
    for answer in host.lifecycle.ask("kernel_init", {}, None):
        given = answer.value or []
        is_valid = isinstance(given, list | tuple) and all(isinstance(each, InitStep) for each in given)
        if answer.error or not is_valid:
            problems.append(f"{answer.pack}: {answer.error or 'kernel_init must give InitSteps.'}")
        else:
            steps += given
    return steps, problems


def _outcome(job: Job, wanted: list[Client], steps: list[InitStep], problems: list[str]) -> _Outcome:
    """Set the clients up, or in a dry run see what that would do, and put it beside the packs' steps."""
    found, changes, todo = ([s.text for s in steps if s.kind == k] for k in ("found", "change", "todo"))
    outcome = _Outcome(found, changes, [*problems], todo)
    if Checkout.find(job.root):
        found.insert(0, f"A git repository: {job.root}")
    else:
        todo.insert(0, f"Run `git init` in {job.root}: branches, worktrees and history need it.")
    if installed := [each for each in clients().values() if each.marker.exists()]:
        found.append(f"Clients: {', '.join(each.name for each in installed)}")
    for client in wanted:
        reports = set_up(client, job)
        outcome.clients += reports
        for report in reports:
            where = Path(report.get("location", job.root)).relative_to(job.root).as_posix()
            what = f"{client.name}'s {report.get('part', 'entry')} in {where}"
            changes += [f"Write {what}"] * (report["status"] in _CHANGED)
            outcome.problems += [f"{what}: {report['error']}"] if "error" in report else []
            todo += [f"{client.name}: {note}" for note in report.get("notes", ())]
        if reports[0]["status"] != "failed":
            todo.append(f"{client.name}: {client.first_use}, if you have not yet.")
    for client in (each for each in installed if not each.project_file and each not in wanted):
        todo.append(f"{client.name} reads no project's file. Run `kernel mcp-setup --client {client.name}`.")
    if not wanted:
        names = ", ".join(name for name in NAMES if clients()[name].project_file)
        todo.append(f"No client was set up. Run this again with --client and one of: {names}.")
    return outcome


def _confirm(changes: list[str]) -> None:
    _print("To change", changes, err=True)
    try:
        if click.confirm("Go on?", default=sys.stdin.isatty(), err=True):
            return
    except click.Abort:
        click.echo(err=True)
    raise ValidationFailed(
        "Nothing was written.", suggestion="Give --yes to make these changes without asking."
    )


def _applied(step: InitStep, console: Console, problems: list[str]) -> bool:
    try:
        if apply := step.apply:
            console.run(lambda _: apply(), tier="write", name="init")
    except KernelError as error:
        problems.append(f"{step.text}: {error}")
        return False
    return True


def _first_brief(console: Console, problems: list[str]) -> dict[str, Any]:
    """It also builds the indexes, which a hook never waits for."""
    try:
        return dict(console.call("project_brief"))
    except KernelError as error:
        problems.append(f"There is no brief. {error}")
        return {}


def _what_git_needs(root: Path, outcome: _Outcome, launch: Launch) -> list[str]:
    """A new worktree has only the files that are committed."""
    if not (checkout := Checkout.find(root)):
        return []
    files = {Path(each["location"]) for each in outcome.clients if each["status"] != "failed"}
    try:
        changed = {checkout.top / path for _, path in status(root)}
        names = {path: path.relative_to(root).as_posix() for path in sorted(files)}
        listing = ("ls-files", "--others", "--ignored", "--exclude-standard", "--", *names.values())
        ignored = git(root, *listing).splitlines() if names else []
    except KernelError as error:
        return [f"See that git keeps the clients' files: it could not be asked. {error}"]
    todo = []
    if pending := [name for path, name in names.items() if path in changed]:
        todo.append(
            f"Commit {', '.join(pending)}, so that every worktree has {'them' if pending[1:] else 'it'}."
        )
    if ignored:
        todo.append(f"git ignores {', '.join(ignored)}. Use `git add -f`, or run this in each worktree.")
    if pending and (launch.program != ["kernel"] or launch.env.keys() & USER_FOLDERS):
        todo.append("Those files name paths on this machine. On another, run `kernel init` again.")
    return todo


def _print(heading: str, lines: list[str], *, err: bool = False) -> None:
    if lines:
        click.echo(for_terminal("\n  ".join([f"{heading}:", *lines])), err=err)


def _print_end(outcome: _Outcome, brief: dict[str, Any], dry_run: bool) -> None:
    if brief:
        click.echo(for_terminal(f"\nThe brief that an agent gets first:\n{brief_as_text(brief)}\n"))
    _print("Problems", outcome.problems)
    _print("Left for you", outcome.todo)
    if dry_run:
        click.echo("This was a dry run: nothing was written.")
