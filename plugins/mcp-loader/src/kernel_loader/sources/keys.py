"""How the keys and values of a sources file are read, however they are spelled."""

import re
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, ClassVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, model_validator
from pydantic.alias_generators import to_camel

from kernel import near
from kernel.kit.frontmatter import as_text
from kernel.kit.text import split_identifiers
from kernel_loader.sources import json_path


def squashed(key: str) -> str:
    """One spelling for `maxPages`, `max_pages` and `Max-Pages`."""
    return re.sub(r"[-_ ]", "", key).lower()


def by_squashed_key(value: Any) -> dict[str, Any]:
    """A mapping with each key squashed. Anything else gives an empty one."""
    return {squashed(key): item for key, item in value.items()} if isinstance(value, Mapping) else {}


def name_words(name: str) -> set[str]:
    """The lower-case words of `API_TOKEN` or `listIssues`."""
    return set(re.findall(r"[a-z]+", split_identifiers(name).lower()))


def _text(value: Any) -> Any:
    return as_text(value).strip() if isinstance(value, str | int | float) else value


def _checked_path(path: str) -> str:
    if not all(json_path.steps(path)):
        raise ValueError("a path needs a name on both sides of each dot")
    return path


def _not_a_bool(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("it should be a number")
    return value


Text = Annotated[str, BeforeValidator(_text)]
Dotted = Annotated[Text, AfterValidator(_checked_path)]
Count = Annotated[int, BeforeValidator(_not_a_bool)]
Number = Annotated[float, BeforeValidator(_not_a_bool)]
Choice = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)


class Group(BaseModel):
    """Keys match in any letter case, and one with no value takes its default."""

    model_config = ConfigDict(frozen=True, extra="allow", alias_generator=to_camel, defer_build=True)
    nullable: ClassVar[tuple[str, ...]] = ()
    """The keys for which null turns the setting off, instead of giving its default."""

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
            if value is not None or name in cls.nullable:
                values[name] = value
        return values

    def unknown_keys(self, prefix: str = "") -> Iterator[str]:
        """A sentence for each key that means nothing here."""
        names = type(self).model_fields
        for key in self.model_extra or ():
            hint = "".join(f" Did you mean {name}?" for name in near(key, map(to_camel, names))[:1])
            yield f"The key {prefix}{key[:100]} is unknown and was ignored.{hint}"
        for name in names:
            value = getattr(self, name)
            members = value.items() if isinstance(value, dict) else [("", value)]
            for key, inner in members:
                if isinstance(inner, Group):
                    yield from inner.unknown_keys(f"{prefix}{name}.{key and f'{key}.'}")

    def known(self) -> dict[str, Any]:
        """The values that differ from their defaults, so that a key added in a later release changes nothing."""
        return self.model_dump(include=set(type(self).model_fields), exclude_defaults=True)
