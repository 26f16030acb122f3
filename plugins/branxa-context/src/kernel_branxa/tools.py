"""The three tools and the resource, under Branxa's names."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from kernel import Alias, resource, tool

if TYPE_CHECKING:
    from kernel_branxa.workspace import Workspace

Items = str | list[str]


@tool(tier="read", common=True)
def branxa_resume(
    workspace: Workspace,
    branch: Annotated[str, "Default: the current one."] = "",
    entry: Annotated[str, "An id from a search: show that save alone."] = "",
) -> str:
    """Where work on a git branch left off: goal, decisions, next steps, handoff and the commits since."""
    return workspace.recall(entry.strip()) if entry.strip() else workspace.resume(branch.strip())


@tool(tier="write", destructive=False, idempotent=False)
def branxa_save(
    workspace: Workspace,
    message: Annotated[str, "What was done.", Alias("task")],
    goal: str = "",
    state: Annotated[str, "The current state.", Alias("currentState")] = "",
    nextSteps: Annotated[Items, Alias("next_steps")] = "",
    approaches: Items = "",
    decisions: Items = "",
    blockers: Items = "",
    auto: Annotated[bool, "Fill gaps from Claude's or Antigravity's files."] = False,
) -> str:
    """Save this branch's context for whoever comes next. Separate list items with ;;. Resume keeps the
    last goal, decisions and nextSteps until you give new ones; repeat blockers that still hold."""
    from kernel_branxa.entries import Notes, split_items

    notes = Notes(
        task=message.strip(),
        goal=goal.strip(),
        state=state.strip(),
        approaches=split_items(approaches),
        decisions=split_items(decisions),
        next_steps=split_items(nextSteps),
        blockers=split_items(blockers),
    )
    return workspace.save(notes, auto=auto)


@tool(tier="read")
def branxa_log(
    workspace: Workspace,
    count: Annotated[int | None, "Default 10, at most 100.", Alias("limit")] = None,
    all: Annotated[bool, "Every branch."] = False,
    offset: Annotated[int, Field(ge=0)] = 0,
) -> str:
    """This branch's saves, newest first."""
    return workspace.log(count, offset, every_branch=all)


@resource("branxa://context", mime_type="text/plain")
def branxa_context(workspace: Workspace) -> str:
    """Where work on the current branch left off."""
    return workspace.resume("")
