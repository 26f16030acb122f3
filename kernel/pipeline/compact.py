"""Compact mode: a short list of tools, through which all the others are found and called."""

from collections.abc import Callable, Mapping
from typing import Annotated, Any

from pydantic import Field

from kernel.declare import Tool, tool
from kernel.errors import ValidationFailed
from kernel.kit.text import coverage, query_words
from kernel.packs.registry import Registered, Registry
from kernel.pipeline.budget import to_json
from kernel.pipeline.calls import Caller

MAX_TOOLS = 12
_MOST_WORDS = 30
MAX_BYTES = 7_800
INSTRUCTIONS = "Only the commonest tools are listed. find_tools shows the others and how to call them."
Define = Callable[[Tool], dict[str, Any]]
Name = Annotated[str, "A name from find_tools."]
Arguments = Annotated[dict[str, Any] | None, "That tool's arguments."]


@tool(tier="read")
def find_tools(
    offered: tuple[list[Tool], Define],
    query: Annotated[str, "A tool's name, or words for what you want to do."] = "",
    limit: Annotated[int, Field(ge=1, le=20)] = 5,
) -> dict[str, Any]:
    """Find the tools that are not listed, with their argument schemas. With no query, all their names."""
    tools, define = offered
    words = query_words(query)[:_MOST_WORDS]
    if not words:
        by_wrapper: dict[str, Any] = {}
        for each in tools:
            by_wrapper.setdefault(_wrapper_for(each).name, []).append(each.name)
        return by_wrapper
    ranked = [each for each in tools if query.strip() in (each.name, *each.aliases)] or _rank(tools, words)
    found = [define(each) | {"call_with": _wrapper_for(each).name} for each in ranked[:limit]]
    return {"tools": found, "total": len(ranked), "also": [each.name for each in ranked[limit : limit + 20]]}


def _rank(tools: list[Tool], words: list[str]) -> list[Tool]:
    scores = dict.fromkeys(tools, 0.0)
    for word in words:
        hits = {t: 1.5 * coverage(word, t.name) or coverage(word, t.description) for t in tools}
        spread = sum(map(bool, hits.values()))
        for each, weight in hits.items():
            scores[each] += weight / (1 + spread) ** 0.5  # a word that few tools use says more
    return sorted((each for each in tools if scores[each]), key=lambda each: -scores[each])


@tool(tier="read")
def call_read_tool(_: None, name: Name, arguments: Arguments = None) -> tuple[str, dict[str, Any]]:
    """Call any tool that only reads."""
    return name, arguments or {}


@tool(tier="write", destructive=True, idempotent=False, open_world=True)
def call_write_tool(_: None, name: Name, arguments: Arguments = None) -> tuple[str, dict[str, Any]]:
    """Call any tool that changes something."""
    return name, arguments or {}


CALLERS = {each.name: each for each in (call_read_tool, call_write_tool)}


def _wrapper_for(target: Tool) -> Tool:
    return call_read_tool if target.tier == "read" else call_write_tool


def unwrap(
    name: str, arguments: Mapping[str, Any], registry: Registry, caller: Caller
) -> tuple[Registered[Tool], Mapping[str, Any]]:
    """The tool and arguments that a call to call_read_tool or call_write_tool stands for."""
    wrapper = CALLERS[name]
    if stray := sorted(arguments.keys() - wrapper.signature.parameters.keys()):
        raise ValidationFailed(
            f"{name} has no argument {stray[0][:200]!r}.",
            suggestion='Send {"name": TOOL, "arguments": {...}}, with the tool\'s own arguments inside.',
            field=stray[0][:200],
        )
    target, inner = wrapper.function(None, **wrapper.signature.bind(arguments))
    registered = registry.tool(target, caller)
    # A client approves by the wrapper's annotations, so the wrapper must match what runs.
    if (right := _wrapper_for(registered.item)) is not wrapper:
        raise ValidationFailed(
            f"{target} is a tool of the {registered.item.tier} tier.",
            suggestion=f"Call it with {right.name}.",
            field="name",
            value=target,
        )
    return registered, inner


def shortlist(tools: list[Tool], define: Define, essential: bool) -> list[dict[str, Any]]:
    always_listed = [define(each) for each in (find_tools, *dict.fromkeys(map(_wrapper_for, tools)))]
    listed: list[dict[str, Any]] = []
    for definition in (define(each) for each in tools if (each.essential if essential else each.common)):
        longer = [*listed, definition, *always_listed]
        if len(longer) <= MAX_TOOLS and len(to_json(longer).encode()) <= MAX_BYTES:
            listed.append(definition)
    return listed + always_listed
