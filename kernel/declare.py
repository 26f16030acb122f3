"""Declare an operation once, as a typed function. Its schema, command line and reference derive from it."""

import inspect
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, Protocol
from urllib.parse import unquote

from kernel.pipeline.arguments import Signature
from kernel.pipeline.calls import TIERS, Tier

Function = Callable[..., Any]


@dataclass(frozen=True, eq=False)
class Declared:
    function: Function
    name: str

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[a-z][a-z0-9_]{0,39}", self.name):
            raise ValueError(f"{self.name!r} must be at most 40 characters of a-z, 0-9 and _")
        if not self.function.__doc__:
            raise ValueError(f"{self.name} needs a docstring: it is the description that an agent reads")

    @cached_property
    def description(self) -> str:
        paragraphs = (inspect.getdoc(self.function) or "").split("\n\n")
        return "\n".join(" ".join(paragraph.split()) for paragraph in paragraphs)

    @cached_property
    def signature(self) -> Signature:
        return Signature(self.function)


@dataclass(frozen=True, eq=False)
class Tool(Declared):
    """What `@tool` makes of a function. `function` is the function itself."""

    tier: Tier
    destructive: bool
    idempotent: bool
    open_world: bool
    aliases: tuple[str, ...]
    common: bool
    essential: bool = False

    @property
    def annotations(self) -> dict[str, bool]:
        hints = {"readOnlyHint": self.tier == "read", "openWorldHint": self.open_world}
        if self.tier != "read":
            hints |= {"destructiveHint": self.destructive, "idempotentHint": self.idempotent}
        return hints


@dataclass(frozen=True, eq=False)
class Prompt(Declared):
    """What `@prompt` makes of a function."""


@dataclass(frozen=True, eq=False)
class Resource(Declared):
    """What `@resource` makes of a function."""

    uri: str
    mime_type: str

    @property
    def is_template(self) -> bool:
        return "{" in self.uri

    def match(self, uri: str) -> dict[str, str] | None:
        pattern = re.sub(r"\\\{(\w+)\\\}", r"(?P<\1>[^/]+)", re.escape(self.uri))
        found = re.fullmatch(pattern, uri)
        return {name: unquote(value) for name, value in found.groupdict().items()} if found else None


@dataclass(frozen=True)
class Route:
    """An HTTP route. `function(state, request)` gets a Starlette request, and returns a response or data for JSON.

    It runs as a call of `tier`. A `public` one needs no token, and so is no call and gets None for its state.
    `request.state.session` is a `Session` that calls tools as the route's caller.

    One for a `browser` is served only where pages were asked for. It takes a cookie in place of a token.
    """

    path: str
    function: Function
    method: str = "GET"
    tier: Tier = "read"
    public: bool = False
    browser: bool = False

    def __post_init__(self) -> None:
        if not self.path.startswith("/") or re.match(r"/(?:mcp|\.well-known)(?:/|$)", self.path):
            raise ValueError(
                f"a route's path must begin with /, and cannot be the server's own: {self.path!r}"
            )
        if self.tier not in TIERS or (self.public and self.tier != "read"):
            raise ValueError(f"tier must be one of {', '.join(TIERS)}, and read for a public route")


@dataclass(frozen=True)
class InitStep:
    """A line of `kernel init`: what was `found`, a `change` that `apply` makes, or a `todo` for the user."""

    kind: Literal["found", "change", "todo"]
    text: str
    apply: Callable[[], object] | None = None

    def __post_init__(self) -> None:
        if self.kind not in ("found", "change", "todo") or (self.kind == "change") != bool(self.apply):
            raise ValueError("kind must be found, change or todo, and only a change has apply")


@dataclass(frozen=True)
class ClientEvent:
    """What an agent's client told `kernel hook`."""

    kind: Literal["start", "edit", "compact", "stop"]
    conversation: str = ""
    """The client's id for it."""
    paths: tuple[str, ...] = ()
    """The files of an edit, from the project's root."""
    summary: str = ""
    """What the model wrote at a compaction or a stop, if the client hands it over."""


def tool(
    *,
    tier: Tier,
    destructive: bool | None = None,
    idempotent: bool | None = None,
    open_world: bool = False,
    name: str | None = None,
    aliases: Sequence[str] = (),
    common: bool = False,
    essential: bool = False,
) -> Callable[[Function], Tool]:
    """Declare a tool. One that writes must state `destructive` and `idempotent`.

    `open_world` says that it reaches another machine. `aliases` are names that work but are not
    listed. `common` asks for a place in the short list of compact mode, and `essential` for one in
    the list of `--essential`, which `kernel init` sets up.
    """
    if tier not in TIERS:
        raise ValueError(f"tier must be one of {', '.join(TIERS)}, not {tier!r}")
    if tier != "read" and (destructive is None or idempotent is None):
        raise ValueError("a tool that writes must state destructive= and idempotent=")
    if tier == "read" and destructive:
        raise ValueError("a tool of the read tier cannot be destructive")

    def declare(function: Function) -> Tool:
        hints = bool(destructive), bool(idempotent), open_world
        return Tool(function, name or function.__name__, tier, *hints, tuple(aliases), common, essential)

    return declare


def prompt(*, name: str | None = None) -> Callable[[Function], Prompt]:
    """Declare a prompt. It returns text, or a tuple of text, data, `Media` and `Embedded`."""
    return lambda function: Prompt(function, name or function.__name__)


def resource(
    uri: str, *, mime_type: str = "application/json", name: str | None = None
) -> Callable[[Function], Resource]:
    """Declare a resource. Each `{name}` in the URI is a parameter. It returns data, text or bytes."""
    return lambda function: Resource(function, name or function.__name__, uri, mime_type)


class TeamStore(Protocol):
    """What all the replicas of a team server must agree on. Any thread may call it, and a method may block.

    While the storage cannot be reached, raise a `KernelError`. The server then uses what its own machine knows.
    """

    def count_call(self, caller: str, calls_a_minute: int) -> float:
        """Count one call and return 0, or count nothing and return the seconds until the caller may call again."""

    def revoke(self, token_id: str) -> None:
        """Store the id permanently. It may be there already."""

    def revoked(self) -> Iterable[str]:
        """Every id that was revoked."""

    def close(self) -> None:
        """Close the connection to the storage."""
