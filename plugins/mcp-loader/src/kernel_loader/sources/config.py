"""The `config` of one source: where its server is, and where the parts of a call and of a reply live."""

import copy
import re
from collections.abc import Iterator, Mapping
from itertools import permutations
from typing import Annotated, Any, ClassVar, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator
from pydantic.alias_generators import to_camel

from kernel import near
from kernel.kit.frontmatter import as_list, as_text
from kernel_loader.sources import json_path

CANONICAL = ("id", "title", "updatedAt")


def squashed(key: str) -> str:
    """One spelling for `maxPages`, `max_pages` and `Max-Pages`."""
    return re.sub(r"[-_ ]", "", key).lower()


def _text(value: Any) -> Any:
    return as_text(value).strip() if isinstance(value, str | int | float) else value


def _whole_steps(path: str) -> str:
    if not all(json_path.steps(path)):
        raise ValueError("a path needs a name on both sides of each dot")
    return path


def _not_a_switch(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("it should be a number")
    return value


Text = Annotated[str, BeforeValidator(_text)]
Dotted = Annotated[Text, AfterValidator(_whole_steps)]
Count = Annotated[int, BeforeValidator(_not_a_switch)]


class Group(BaseModel):
    """Keys match in any letter case, and one with no value takes its default."""

    model_config = ConfigDict(frozen=True, extra="allow", alias_generator=to_camel, defer_build=True)
    keeps_null: ClassVar[bool] = False

    @model_validator(mode="before")
    @classmethod
    def _respell(cls, given: Any) -> Any:
        if not isinstance(given, Mapping):
            raise ValueError("it should be a set of `key: value` lines")
        known = {squashed(name): to_camel(name) for name in cls.model_fields}
        values: dict[str, Any] = {}
        for key, value in given.items():
            name = known.get(squashed(key)) or str(key)
            if name in values:
                raise ValueError(f"{name} is given twice")
            if value is not None or cls.keeps_null:
                values[name] = value
        return values

    def unknown_keys(self, prefix: str = "") -> Iterator[str]:
        """A sentence for each key that means nothing here."""
        names = type(self).model_fields
        for key in self.model_extra or ():
            hint = "".join(f" Did you mean {name}?" for name in near(key, map(to_camel, names))[:1])
            yield f"The key {prefix}{key[:100]} is unknown and was ignored.{hint}"
        for name in names:
            if isinstance(inner := getattr(self, name), Group):
                yield from inner.unknown_keys(f"{prefix}{name}.")

    def known(self) -> dict[str, Any]:
        """The values that differ from their defaults, so that a key added in a later release changes nothing."""
        return self.model_dump(include=set(type(self).model_fields), exclude_defaults=True)


class Arguments(Group):
    """The names that the tool takes. null leaves one out."""

    keeps_null = True
    since: Dotted | None = "since"
    cursor: Dotted | None = "cursor"
    limit: Dotted | None = "limit"

    @model_validator(mode="after")
    def _apart(self) -> Self:
        routes = [json_path.steps(path) for path in (self.since, self.cursor, self.limit) if path]
        if any(first == second[: len(first)] for first, second in permutations(routes, 2)):
            raise ValueError("since, cursor and limit each need a place of their own")
        return self


class Response(Group):
    items: Dotted = "items"
    cursor: Dotted = "nextCursor"


class ItemPaths(Group):
    id: Dotted = "id"
    title: Dotted = "title"
    body: Dotted = "body"
    updated_at: Dotted = "updatedAt"
    fields: dict[str, Dotted] = {}
    sections: dict[str, Dotted] = {}

    @model_validator(mode="after")
    def _leaves_the_canonical_names(self) -> Self:
        for name in CANONICAL:
            if name in self.fields:
                raise ValueError(f"fields may not set {name}; use item.{name}")
        return self


class Config(Group):
    url: Annotated[Text, Field(min_length=1)]
    headers: dict[str, Text] = {}
    tool: Annotated[Text, Field(min_length=1)] = "list_items"
    limit: Annotated[Count, Field(ge=1, le=1000)] = 100
    max_pages: Annotated[Count, Field(ge=1, le=10_000)] = 200
    arguments: Arguments = Field(default_factory=Arguments)
    response: Response = Field(default_factory=Response)
    item: ItemPaths = Field(default_factory=ItemPaths)
    extra_arguments: dict[str, Any] = {}
    timeout: Annotated[float, BeforeValidator(_not_a_switch), Field(gt=0, le=600)] = 60
    retries: Annotated[Count, Field(ge=0, le=10)] = 3
    prune: bool = False
    closed_statuses: Annotated[list[str], BeforeValidator(as_list)] = []

    @model_validator(mode="after")
    def _arguments_fit(self) -> Self:
        self.call_arguments("since", "cursor")
        return self

    def call_arguments(self, since: Any, cursor: Any) -> dict[str, Any]:
        """The arguments of one call. What is absent is left out, not null."""
        arguments, names = copy.deepcopy(self.extra_arguments), self.arguments
        for path, value in ((names.limit, self.limit), (names.since, since), (names.cursor, cursor)):
            if path and value is not None:
                json_path.place(arguments, path, value)
        return arguments
