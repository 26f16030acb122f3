"""What a generation did, and what is wrong with a repository's notes."""

from collections.abc import Iterator
from typing import Any

from kernel import KernelError, current_call
from kernel.kit.paging import without_unset
from kernel_notes.repo import Repo
from kernel_notes.source.selection import matcher
from kernel_notes.storage.store import DIVERGENCES, REGENERATE


def generate(
    repo: Repo,
    *,
    glob: str = "",
    force: bool = False,
    dry_run: bool = False,
    diff: bool = False,
    most: int | None = None,
) -> dict[str, Any]:
    """Generate, and report. At most `most` problems are listed, beside their full count."""
    only = matcher([glob]) if glob else None
    analysis, outcome = repo.generate(current_call().progress, only=only, force=force, dry_run=dry_run)
    warnings = list(analysis.warnings)
    if not any(only is None or only(path) for path in analysis.graph.noted):
        warnings.append(
            f"No source file under {repo.root} {f'fits {glob!r}' if glob else 'is eligible for a note'}."
        )
    problems = [
        {"path": path, "problem": problem}
        for path, problem in sorted(outcome.problems.items())
        if repo.may_see(path)
    ]
    counts = {
        "repo": repo.alias,
        "output": str(repo.store.folder),
        "notes": outcome.notes,
        "written": len(outcome.written),
        "removed": len(outcome.removed),
        "tests": sum(role == "test" for role in analysis.roles.values()),
        "edges": sum(len(links.files) for links in analysis.links.values()),
        "unresolvedImports": sum(
            len({each.spec for each in links.unresolved}) for links in analysis.links.values()
        ),
        "divergences": len(analysis.divergences),
    }
    return counts | without_unset(
        {
            "dryRun": dry_run or None,
            "totalProblems": len(problems) or None,
            "problems": problems[:most],
            "keptForInferredText": list(filter(repo.may_see, outcome.kept)),
            "diff": outcome.differences() if diff else None,
            "warnings": warnings,
        }
    )


def problems(repo: Repo) -> Iterator[KernelError]:
    """What `kernel doctor` reports. Missing or stale notes are not listed, because the tools warn of those."""
    try:
        config, store = repo.config, repo.store
        snapshot = store.snapshot()
    except KernelError as error:
        yield error
        return
    if repo.failure:
        yield repo.failure
    for line in config.unread:
        yield KernelError(
            f"{repo.alias}: {line}", suggestion="Write the setting out as a literal, or remove it."
        )
    if snapshot is None:
        return
    damage = list(snapshot.damage)
    store.read_or_report(DIVERGENCES, damage)
    for path in snapshot.entries:
        before = len(damage)
        if store.read_or_report(f"{path}.json", damage) is None and len(damage) == before:
            damage.append(KernelError(f"The note of {path} is missing.", suggestion=REGENERATE))
    yield from damage
    for path, record in snapshot.records.items():
        # A source file's syntax may only be newer than the grammar, which its author cannot fix.
        if "problem" in record and "role" not in record:
            yield KernelError(
                f"{repo.alias}: {path}: {record['problem']}", suggestion=f"Fix it. {REGENERATE}"
            )
