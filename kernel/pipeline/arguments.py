"""A function's parameters as a schema, and a caller's arguments checked against them."""

import inspect
import json
import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Annotated, Any, Generic, TypeVar, get_args, get_origin, get_type_hints

from pydantic import TypeAdapter, ValidationError

from kernel.errors import KernelError, ValidationFailed, near
from kernel.pipeline.budget import BODY_MARKS, refuse_truncated, to_json
from kernel.pipeline.schemas import Schema, simplify, worth_stating

MAX_DEPTH = 32
_JSON_TYPES: dict[str, Any] = {
    "array": list,
    "object": dict,
    "integer": int | float,
    "number": int | float,
    "boolean": bool,
}
_Item = TypeVar("_Item")


@dataclass(frozen=True)
class Alias:
    """Another name that an argument is accepted under. It is not listed."""

    name: str


@dataclass(frozen=True)
class Complete:
    """Completes an argument of a prompt or resource: `values(state, typed)` gives the candidates."""

    values: Callable[[Any, str], Iterable[str]]


@dataclass(frozen=True)
class Choices:
    """Lists `values(settings)` as a tool argument's enum. The tool still checks what it is given."""

    values: Callable[[Any], Iterable[str]]


class Bulk(list[_Item | KernelError], Generic[_Item]):
    """A list argument checked item by item. A refused item arrives as its `KernelError`, in place."""


@lru_cache(maxsize=1024)
def _compiled(annotation: Any, _type_text: str) -> tuple[TypeAdapter[Any], Schema]:
    # Most parameters share a few types, so this cache is what keeps start-up short. The type's text
    # is in the key because unions and literals compare equal whatever their order.
    adapter = TypeAdapter(annotation)
    return adapter, simplify(adapter.json_schema())


def _compile(base: Any, constraints: tuple[Any, ...] = ()) -> tuple[TypeAdapter[Any], Schema]:
    return _compiled(Annotated[base, *constraints] if constraints else base, repr(base))


class Parameter:
    def __init__(self, name: str, annotation: Any, default: Any) -> None:
        base, *notes = get_args(annotation) if get_origin(annotation) is Annotated else (annotation,)
        self.name = name
        self.default = default
        self.required = default is inspect.Parameter.empty
        self.aliases = [note.name for note in notes if isinstance(note, Alias)]
        self.complete = next((note.values for note in notes if isinstance(note, Complete)), None)
        self.choices = next((note.values for note in notes if isinstance(note, Choices)), None)
        self.item = get_args(base)[0] if get_origin(base) is Bulk else None
        self._base = list[Any] if self.item else base
        self._description = next((note for note in reversed(notes) if isinstance(note, str)), None)
        self._constraints = tuple(
            note for note in notes if not isinstance(note, str | Alias | Choices | Complete)
        )

    @cached_property
    def _adapter(self) -> TypeAdapter[Any]:
        return _compile(self._base, self._constraints)[0]

    @cached_property
    def schema(self) -> Schema:
        schema = dict(_compile(self._base, self._constraints)[1])
        if self.item:
            schema["items"] = _compile(self.item)[1]
        if self._description:
            schema["description"] = self._description
        if worth_stating(self.default):
            schema["default"] = self.default
        return schema

    def check(self, value: Any, writes: bool) -> Any:
        if not self.item:
            return _validate(self._adapter, self.schema, value, self.name, writes)
        items = _validate(self._adapter, self.schema | {"items": {}}, value, self.name, writes=False)
        checked: Bulk[Any] = Bulk()
        for index, item in enumerate(items):
            try:
                checked.append(_validate(*_compile(self.item), item, f"{self.name}[{index}]", writes))
            except ValidationFailed as refusal:
                checked.append(refusal)
        return checked


class Signature:
    """The parameters of a declared function, after the first, which receives the pack's state."""

    def __init__(self, function: Callable[..., Any]) -> None:
        declared = list(inspect.signature(function).parameters.values())
        if not declared:
            raise TypeError(f"{function.__name__} needs a first parameter, which receives the pack's state")
        state, *rest = declared
        self.open = any(each.kind is each.VAR_KEYWORD for each in rest)
        if self.open and state.kind is not state.POSITIONAL_ONLY:
            raise TypeError(f"{function.__name__} takes open fields, so put `/` after its first parameter")
        named = [each for each in rest if each.kind is not each.VAR_KEYWORD]
        if untyped := [each.name for each in named if each.annotation is each.empty]:
            raise TypeError(f"{function.__name__} has no type for {', '.join(untyped)}")
        hints = _hints(function, named)
        self.parameters = {each.name: Parameter(each.name, hints[each.name], each.default) for each in named}
        self.by_any_name = {n: p for p in self.parameters.values() for n in (*p.aliases, p.name)}

    @cached_property
    def schema(self) -> Schema:
        schema: Schema = {"type": "object", "properties": {n: p.schema for n, p in self.parameters.items()}}
        if required := [name for name, parameter in self.parameters.items() if parameter.required]:
            schema["required"] = required
        if self.open:
            schema["additionalProperties"] = True
        return schema

    def bind(self, arguments: Mapping[str, Any], *, writes: bool = False) -> dict[str, Any]:
        """The keyword arguments for the function. With `writes`, a body marked as cut is refused."""
        _check_plain(arguments, "arguments", 0)
        if writes:
            later = self.by_any_name.keys() - {"body", *BODY_MARKS}  # checked below, once they are decoded
            refuse_truncated({name: value for name, value in arguments.items() if name not in later})
        bound: dict[str, Any] = {}
        for name, value in arguments.items():
            if parameter := self.by_any_name.get(name):
                if value is None:  # several clients send null for an argument that they leave out
                    continue
                checked = parameter.check(value, writes)
                if bound.setdefault(parameter.name, checked) != checked:
                    raise ValidationFailed(
                        f"{parameter.name} was given twice, under two names. Give one.", field=name
                    )
            elif writes and name in BODY_MARKS:
                continue
            elif self.open:
                bound[name] = value
            else:
                raise _unknown(name, name, self.parameters)
        for name, parameter in self.parameters.items():
            if parameter.required and name not in bound:
                choices = parameter.schema.get("enum")
                raise ValidationFailed(f"{name} is required.", field=name, choices=choices)
        return bound


def _hints(function: Callable[..., Any], parameters: list[inspect.Parameter]) -> dict[str, Any]:
    # The state's type is left out: packs import it for the type checker alone, to start quickly.
    def stand_in() -> None: ...

    stand_in.__annotations__ = {each.name: each.annotation for each in parameters}
    return get_type_hints(stand_in, inspect.unwrap(function).__globals__, include_extras=True)


def _validate(adapter: TypeAdapter[Any], schema: Schema, value: Any, field: str, writes: bool) -> Any:
    value = _conform(value, schema, field, writes)
    if writes:
        refuse_truncated(value)
    try:
        checked = adapter.validate_python(value)
    except ValidationError as error:
        first = error.errors()[0]
    else:
        if isinstance(checked, float):  # pydantic reads the texts "nan" and "inf" as numbers
            _check_plain(checked, field, 1)
        return checked
    for step in first["loc"]:
        if isinstance(step, int):
            field, schema = f"{field}[{step}]", schema.get("items", {})
        elif schema.get("type") == "object":  # any other step names a member of a union
            field, schema = f"{field}.{step}", schema.get("properties", {}).get(step, {})
    if first["type"] == "missing":
        raise ValidationFailed(f"{field} is required.", field=field, choices=schema.get("enum"))
    raise _invalid(field, first["input"], first["msg"].removeprefix("Value error, "), schema.get("enum"))


def _conform(value: Any, schema: Schema, field: str, writes: bool) -> Any:
    """Correct the types and letter case that clients get wrong, where the schema leaves no doubt."""
    kind = schema.get("type")
    if isinstance(value, str) and kind in _JSON_TYPES:
        value = _from_json(value, _JSON_TYPES[kind], field)
    if isinstance(value, bool) and kind in ("integer", "number"):
        raise _invalid(field, value, "Input should be a number")
    if kind == "string" and type(value) is int:
        value = str(value)
    if isinstance(value, str) and value not in schema.get("enum", [value]):
        return next((each for each in schema["enum"] if str(each).casefold() == value.casefold()), value)
    if isinstance(value, list) and schema.get("items"):
        return [_conform(item, schema["items"], f"{field}[{i}]", writes) for i, item in enumerate(value)]
    if isinstance(value, dict) and "properties" in schema:
        known = schema["properties"]
        if writes:
            refuse_truncated(value)
            value = {key: item for key, item in value.items() if key in known or key not in BODY_MARKS}
        if not schema.get("additionalProperties") and (extra := sorted(value.keys() - known.keys())):
            raise _unknown(extra[0], f"{field}.{extra[0]}", known)
        return {
            key: _conform(item, known.get(key, {}), f"{field}.{key}", writes) for key, item in value.items()
        }
    return value


def _from_json(text: str, wanted: Any, field: str) -> Any:
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return text
    if not isinstance(value, wanted):
        return text
    _check_plain(value, field, 1)
    return value


def _check_plain(value: Any, field: str, depth: int) -> None:
    """Refuse what JSON can express but no file or database can hold."""
    if depth > MAX_DEPTH:
        raise ValidationFailed(
            f"{field} is nested more than {MAX_DEPTH} levels deep. Flatten it.", field=field
        )
    if isinstance(value, str) and value.isascii():
        return
    if isinstance(value, Mapping):
        for key, item in value.items():
            _check_plain(key, field, depth)
            _check_plain(item, field if depth else key, depth + 1)
    elif isinstance(value, list):
        for item in value:
            _check_plain(item, field, depth + 1)
    elif isinstance(value, str):
        try:
            value.encode()
        except UnicodeEncodeError:
            raise ValidationFailed(f"{field} is not valid Unicode. Send it as UTF-8.", field=field) from None
    elif isinstance(value, int) and abs(value) >= 2**63:
        raise ValidationFailed(f"{field} holds a number past 2^63. Send it as text.", field=field)
    elif isinstance(value, float) and not math.isfinite(value):
        raise ValidationFailed(f"{field} holds {value}, which is not a number that JSON has.", field=field)


def _invalid(field: str, value: Any, reason: str, choices: list[str] | None = None) -> ValidationFailed:
    shown = to_json(value)
    if len(shown) > 200:
        value = shown = f"{shown[:200]}… ({len(shown):,} characters)"
    return ValidationFailed(
        f"{field} cannot be {shown}. {reason.rstrip('.')}.", field=field, value=value, choices=choices
    )


def _unknown(name: str, field: str, known: Iterable[str]) -> ValidationFailed:
    close = near(name, known)
    return ValidationFailed(
        f"There is no argument {field[:200]!r}.",
        suggestion=f"Did you mean {close[0]!r}?" if close else "Use one of the listed choices.",
        field=field[:200],
        choices=list(known),
    )
