"""Call a server's tool once, and propose a source for it."""

import json
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import yaml
from mcp_types import Tool

from kernel import NotFound, ValidationFailed, near
from kernel_loader.client.connection import connect
from kernel_loader.mirror.items import check_depth
from kernel_loader.probe import guesses
from kernel_loader.sources.catalog import Source, parse_config
from kernel_loader.sources.config import ToolCall
from kernel_loader.sources.endpoint import is_secret, resolve
from kernel_loader.sources.trust import Trust

_SAMPLE_SIZE = 5
"""Small, so that the reply shows how the next page is asked for."""


@dataclass(frozen=True)
class Request:
    server: dict[str, Any]
    """The keys of a config that say how to reach it."""
    tool: str | None
    arguments: dict[str, str]

    @classmethod
    def typed(cls, server: tuple[str, ...], tool: str | None, **pairs: tuple[str, ...]) -> Self:
        place: dict[str, Any] = {"command": list(server) if server[1:] else server[0]}
        if len(server) == 1 and re.match(r"https?://", server[0], re.IGNORECASE):
            place = {"url": server[0]}
        env = tuple(each if "=" in each else f"{each}=${{{each}}}" for each in pairs["env"])
        more = {"headers": _split(pairs["headers"], ":", "--header"), "env": _split(env, "=", "--env")}
        place |= {key: value for key, value in more.items() if value}
        return cls(place, tool, _split(pairs["arguments"], "=", "--argument"))


def propose(request: Request, trust: Trust) -> str:
    """A sources file, with comments on what the user should check."""
    config = parse_config(request.server)
    source = Source(
        "probe", trust.root, config, Path.cwd() / "sources.yaml", replace(trust, allowed_commands=None)
    )
    endpoint = resolve(source)
    with connect(endpoint, config) as connection:
        tool = _choose(connection.tools(), request)
        takes = tool.input_schema.get("properties") or {}
        fixed = {name: _typed(text, takes.get(name)) for name, text in request.arguments.items()}
        size = guesses.limit_argument(takes)
        sample = fixed | ({size: _SAMPLE_SIZE} if size else {})
        payload = connection.fetch(ToolCall.model_validate({"tool": tool.name}), sample)
    check_depth(payload)
    notes: list[str] = []
    mapping = guesses.mapping(takes, endpoint.clean_data(payload), notes)
    proposed = {
        "path": f"./{re.sub(r'[^A-Za-z0-9_-]+', '-', tool.name)}",
        **request.server,
        "tool": tool.name,
    }
    proposed |= {"extraArguments": fixed} if fixed else {}
    for group in ("headers", "env"):
        for name, value in proposed.get(group, {}).items():
            if is_secret(name) and "${" not in value:
                proposed[group][name] = re.sub(r"\S+$", "***", value)
    cleaned = endpoint.clean_data(proposed | mapping)
    if "***" in str(cleaned):
        notes.append(
            "A secret that you typed is shown as ***. Put ${VARIABLE} there, in url, headers or env."
        )
    comments = "".join(f"# {' '.join(note.split())}\n" for note in notes)
    return comments + yaml.safe_dump(cleaned, sort_keys=False, default_flow_style=False, width=200).rstrip()


def _split(pairs: tuple[str, ...], sign: str, option: str) -> dict[str, str]:
    if not all(sign in pair for pair in pairs):
        raise ValidationFailed(
            f"A value of {option} has no {sign!r}.", suggestion=f"Write it as NAME{sign}VALUE."
        )
    return {name.strip(): value.strip() for name, _, value in (pair.partition(sign) for pair in pairs)}


def _typed(text: str, schema: Any) -> Any:
    """Parse an argument as JSON if the tool wants something other than text."""
    options = [schema, *schema.get("anyOf", ())] if isinstance(schema, dict) else []
    kinds = [str(option["type"]) for option in options if isinstance(option, dict) and "type" in option]
    try:
        return json.loads(text) if kinds and not any("string" in kind for kind in kinds) else text
    except (ValueError, RecursionError):
        return text


def _choose(tools: list[Tool], request: Request) -> Tool:
    """The tool that was named, or else the only one that lists items and does not seem to write."""
    by_name = {tool.name: tool for tool in tools}
    listing = [tool.name for tool in tools if guesses.lists(tool)]
    if request.tool is None and len(listing) != 1:
        raise ValidationFailed(
            f"{len(listing)} of the server's {len(tools)} tools look as if they list items.",
            suggestion="Name one with --tool.",
            choices=listing or list(by_name),
        )
    name = request.tool or listing[0]
    if name not in by_name:
        choices = near(name, by_name) or listing or list(by_name)
        raise NotFound(f"The server has no tool {name[:200]!r}.", suggestion="Name another.", choices=choices)
    schema = by_name[name].input_schema
    given = (*request.arguments, guesses.limit_argument(schema.get("properties") or {}))
    if missing := [str(each) for each in schema.get("required") or () if each not in given]:
        raise ValidationFailed(
            f"{name} needs {', '.join(missing)}.", suggestion=f"Add --argument {missing[0]}=VALUE."
        )
    return by_name[name]
