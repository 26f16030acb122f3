"""The built-in tools and prompt."""

from typing import Annotated, Any

from pydantic import Field

from kernel import Context, prompt, tool
from kernel.builtin.render import brief_as_text
from kernel.kit.paging import Limit, Offset

Paths = list[str] | str
Topic = Annotated[str, Field(max_length=200_000)]


@tool(tier="read", common=True, essential=True)
def project_brief(
    context: Context,
    paths: Annotated[Paths | None, "Files or folders. Default: those changed on this branch."] = None,
    topic: Annotated[Topic, "Your task: a phrase, or a whole bug report."] = "",
    budget: Annotated[int, Field(ge=500, le=40_000), "Characters."] = 8000,
) -> dict[str, Any]:
    """Call this first: where to work, which tests to run, the rules to respect, the open work, and where the
    branch left off."""
    from kernel.builtin.brief import make_brief

    return make_brief(context, [paths] if isinstance(paths, str) else paths or [], topic, budget)


@tool(tier="read", common=True, essential=True)
def search_all(
    context: Context,
    query: Annotated[str, Field(min_length=1, max_length=1000)],
    limit: Limit = 10,
    offset: Annotated[int, Field(ge=0, le=150)] = 0,
) -> dict[str, Any]:
    """Search everything that this server knows, in one ranked list. Each hit has the call that reads it."""
    from kernel.builtin.search import search

    return search(context, query, limit, offset)


@tool(tier="read")
def history(
    _: Context,
    id: Annotated[str | None, "One call, to get its diff."] = None,
    limit: Limit = 20,
    offset: Offset = 0,
    body_offset: Offset = 0,
) -> dict[str, Any]:
    """List the write calls of all worktrees, newest first: when, who, which tool and which files."""
    from kernel.builtin.history import list_calls, show_call

    return show_call(id, body_offset) if id else list_calls(limit, offset)


@tool(tier="write", destructive=True, idempotent=False)
def undo(
    _: Context, id: Annotated[str | None, "From history. Default: your latest."] = None
) -> dict[str, Any]:
    """Restore every file that one of your write calls changed. Refused if a file has changed since.
    An undo is itself a write, so a second one without an id redoes."""
    from kernel.builtin.undo import undo_call

    return undo_call(id, own_only=True)


@prompt(name="project_brief")
def brief_prompt(
    context: Context,
    paths: Annotated[str, "Files or folders, separated by commas."] = "",
    topic: Annotated[Topic, "What you are about to work on."] = "",
) -> str:
    """Begin with what this project remembers about the work in hand."""
    from kernel.builtin.brief import make_brief

    brief = make_brief(context, [path.strip() for path in paths.split(",") if path.strip()], topic, 8000)
    return f"Read this brief before you begin. Each item names the call that reads more.\n\n{brief_as_text(brief)}"
