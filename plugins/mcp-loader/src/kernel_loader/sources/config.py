"""The `config` of one source: where its server is, and where the parts of a call and of a reply live."""

import copy
import re
import shlex
from functools import cache
from itertools import permutations
from typing import Annotated, Any, Literal, Self
from zoneinfo import available_timezones

from pydantic import AfterValidator, BeforeValidator, Discriminator, Field, Tag, model_validator

from kernel.kit.frontmatter import as_list
from kernel_loader.sources import json_path
from kernel_loader.sources.keys import Choice, Count, Dotted, Group, Number, Text
from kernel_loader.sources.query import checked

CANONICAL = ("id", "title", "updatedAt")
AUTO = "auto"
"""As a path: look for the value under its usual names."""
NAMED_FORMATS = ("iso", "seconds", "milliseconds")
MAX_DETAILS = 10


def _words(value: Any) -> Any:
    """As a shell would split it, except that a backslash is kept, for the paths of Windows."""
    return shlex.split(value.replace("\\", "\\\\")) if isinstance(value, str) else value


def named_variables(value: Any) -> Any:
    """`[TOKEN]` is short for `{TOKEN: "${TOKEN}"}`."""
    return {name: f"${{{name}}}" for name in as_list(value)} if isinstance(value, list | str) else value


def _one_line(text: str) -> str:
    if not text.isprintable():
        raise ValueError("it holds a line break or a control character")
    return text


def _variable(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
        raise ValueError("a variable's name has only letters, digits and _; give a value as `NAME: value`")
    return name


@cache
def _zones() -> dict[str, str]:
    return {name.lower(): name for name in available_timezones()}


def _zone(name: str) -> str:
    if name.lower() not in _zones():
        raise ValueError("it should be a zone's name, such as UTC or Europe/Berlin")
    return _zones()[name.lower()]


def _time_format(text: str) -> str:
    if text.lower() in NAMED_FORMATS:
        return text.lower()
    used = re.findall("%(.?)", text)
    if not set("Ymd") <= set(used) <= set("YmdHMSfz") or len(set(used)) < len(used) or not text.isprintable():
        raise ValueError(
            f"use {', '.join(NAMED_FORMATS)}, or a pattern of %Y, %m and %d with any of %H, %M, %S, %f and %z"
        )
    return text


Line = Annotated[Text, AfterValidator(_one_line)]
Variables = Annotated[dict[Annotated[str, AfterValidator(_variable)], Line], BeforeValidator(named_variables)]
Words = Annotated[list[Line], BeforeValidator(_words)]


class Arguments(Group):
    """The names that the tool takes. null leaves one out."""

    nullable = ("since", "cursor", "limit")
    since: Dotted | None = "since"
    cursor: Dotted | None = "cursor"
    limit: Dotted | None = "limit"

    @model_validator(mode="after")
    def _check_no_overlap(self) -> Self:
        routes = [json_path.steps(path) for name in type(self).model_fields if (path := getattr(self, name))]
        if any(first == second[: len(first)] for first, second in permutations(routes, 2)):
            raise ValueError("each argument needs a place of its own")
        return self


class DetailArguments(Arguments):
    id: Dotted = "id"
    since: None = None
    cursor: Dotted | None = None
    limit: Dotted | None = None


class Response(Group):
    nullable = ("total", "hasMore", "truncated")
    items: Dotted = "items"
    cursor: Dotted = "nextCursor"
    total: Dotted | None = AUTO
    has_more: Dotted | None = AUTO
    truncated: Dotted | None = AUTO
    error: Dotted | None = None


class Since(Group):
    """How the mark, which is the time of the newest item synced, is sent to the server."""

    query: Annotated[Text, AfterValidator(checked)] | None = None
    format: Annotated[Text, AfterValidator(_time_format)] | None = None
    zone: Annotated[Text, AfterValidator(_zone)] | None = None
    overlap: Annotated[Number, Field(ge=0, le=31 * 86_400)] = 0
    newest_first: bool = False


class Section(Group):
    """A list of entries, such as comments. `heading` and `body` are paths in one entry."""

    path: Dotted
    heading: Annotated[list[Dotted], BeforeValidator(as_list)] = Field(default=[])
    body: Dotted = "body"
    count: Dotted | None = None
    cap: Annotated[Count, Field(ge=1)] | None = None


AnySection = Annotated[
    Annotated[Section, Tag("[entries]")] | Annotated[Dotted, Tag("[path]")],
    Discriminator(lambda value: "[entries]" if isinstance(value, dict | Section) else "[path]"),
]


class ItemPaths(Group):
    id: Dotted = "id"
    title: Dotted = "title"
    body: Dotted = "body"
    updated_at: Dotted = "updatedAt"
    fields: dict[str, Dotted | None] = Field(default={})
    sections: dict[str, AnySection] = Field(default={})
    format: Annotated[Literal["auto", "text", "html", "entities", "notion"], Choice] = "auto"

    @model_validator(mode="after")
    def _check_field_names(self) -> Self:
        for name in CANONICAL:
            if name in self.fields:
                raise ValueError(f"fields may not set {name}; use item.{name}")
        return self


class ToolCall(Group):
    """A tool, and how to page through its replies."""

    tool: Annotated[Line, Field(min_length=1)] = "list_items"
    paging: Annotated[Literal["cursor", "offset", "page", "time"], Choice] = "cursor"
    limit: Annotated[Count, Field(ge=1, le=1000)] = 100
    first_page: Annotated[Count, Field(ge=0, le=1)] | None = None
    full_pages: bool = False
    arguments: Arguments = Field(default_factory=Arguments)
    response: Response = Field(default_factory=Response)
    extra_arguments: dict[str, Any] = Field(default={})

    @model_validator(mode="after")
    def _arguments_fit(self) -> Self:
        if self.paging in ("offset", "page") and not self.arguments.cursor:
            raise ValueError(f"paging by {self.paging} needs arguments.cursor, the name of the counter")
        self.call_arguments(**dict.fromkeys(type(self.arguments).model_fields, "value"))
        return self

    def call_arguments(self, **values: Any) -> dict[str, Any]:
        """The arguments of one call, from a value for each key of `arguments`. None is left out, not null."""
        arguments = copy.deepcopy(self.extra_arguments)
        if self.paging == "page" and values.get("cursor") is None:
            values["cursor"] = self.first_page
        for name, value in ({"limit": self.limit} | values).items():
            if (path := getattr(self.arguments, name)) and value is not None:
                json_path.place(arguments, path, value)
        return arguments


class Detail(ToolCall):
    """A further call for each new or changed item."""

    tool: Annotated[Line, Field(min_length=1)]
    paging: Annotated[Literal["cursor", "offset", "page"], Choice] = "cursor"
    arguments: DetailArguments = Field(default_factory=DetailArguments)
    id: Dotted | None = None
    only_if: Dotted | None = None

    @property
    def takes_whole_reply(self) -> bool:
        """Whether the whole reply is the value: neither a cursor nor response.items is set."""
        return not (self.arguments.cursor or "items" in self.response.model_fields_set)


class Config(ToolCall):
    preset: str | None = None
    url: Text = ""
    headers: dict[str, Text] = Field(default={})
    command: Words = Field(default=[])
    args: Words = Field(default=[])
    env: Variables = Field(default={})
    max_pages: Annotated[Count, Field(ge=1, le=10_000)] = 200
    since: Since = Field(default_factory=Since)
    item: ItemPaths = Field(default_factory=ItemPaths)
    details: Annotated[dict[str, Detail], Field(max_length=MAX_DETAILS)] = Field(default={})
    concurrency: Annotated[Count, Field(ge=1, le=16)] = 4
    calls_per_minute: Annotated[Number, Field(ge=1)] | None = None
    timeout: Annotated[Number, Field(gt=0, le=600)] = 60
    retries: Annotated[Count, Field(ge=0, le=10)] = 3
    prune: bool = False
    closed_statuses: Annotated[list[str], BeforeValidator(as_list)] = Field(default=[])

    @property
    def command_line(self) -> list[str]:
        return [*self.command, *self.args] if self.command else []

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        text = self.since.query or ""
        faults = {
            "give either url or command": bool(self.url) == bool(self.command),
            "headers go with url; give a command its secrets in env": self.command and self.headers,
            "env and args go with command": self.url and (self.env or self.args),
            "since.query needs arguments.since, the name of the query": text and not self.arguments.since,
            "since.zone needs since.format": self.since.zone and not self.since.format,
            "since.overlap needs since.format": self.since.overlap
            and self.arguments.since
            and not self.since.format,
            "paging by time needs since.format, and {seen} in since.query": self.paging == "time"
            and not (self.since.format and "{seen}" in text),
        }
        if fault := next((message for message, holds in faults.items() if holds), None):
            raise ValueError(fault)
        return self
