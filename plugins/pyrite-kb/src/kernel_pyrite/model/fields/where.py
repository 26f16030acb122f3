"""The `where` argument, as ranges of the values in `values`."""

import math
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from kernel import ValidationFailed
from kernel_pyrite.model.entry import WIKILINK, normal, text_of, unlinked
from kernel_pyrite.model.fields import values
from kernel_pyrite.model.fields.values import END, TEXT, TIME, Value
from kernel_pyrite.model.times import asked_day

MAX_FIELDS, MAX_VALUES = 20, 200
OPERATORS = ("gt", "gte", "lt", "lte", "in", "not", "exists")
Range = tuple[Value, Value]
"""From the first value up to the second, which is not included."""
NUMBERS, TIMES, TEXTS, ANY = (-math.inf, math.inf), (TIME, "e"), (TEXT, END), (-math.inf, END)
_NAMING = ("id", "title", "aliases", "tags")
"""Fields in which 2025 is a name, not a year."""
_YEAR_OR_MONTH = re.compile(r"[1-9][0-9]{3}(?:-(?:0[1-9]|1[0-2]))?")


class Condition(NamedTuple):
    """An entry meets it if the field has a value in one of the ranges. With `negated`, if it has none."""

    name: str
    ranges: tuple[Range, ...]
    negated: bool = False
    names: tuple[str, ...] = ()
    """Texts that may name an entry. A link to that entry counts as equal, whatever name it uses."""
    is_comparison: bool = False
    is_asked: bool = True
    """Whether the caller named the field, and so should hear if no entry has it."""


HAS_OPEN_ITEMS = Condition(values.OPEN_ITEMS, (NUMBERS,), is_asked=False)


def conditions_of(where: Mapping[str, Any] | None) -> list[Condition]:
    if len(where or ()) > MAX_FIELDS:
        raise _refusal(f"where names over {MAX_FIELDS} fields.", "Use fewer.")
    return [
        each for name, wanted in (where or {}).items() for each in _conditions(values.field_key(name), wanted)
    ]


def equal(name: str, wanted: str | None) -> list[Condition]:
    """For an argument that is short for one field, such as `tag`."""
    return [_among(name, [wanted])._replace(is_asked=False)] if wanted else []


def in_folder(folder: str | None) -> list[Condition]:
    """In the folder or below it, in any letter case."""
    parts = [part for part in (folder or "").strip().replace("\\", "/").split("/") if part not in ("", ".")]
    start = values.folder_value("/".join(parts))
    return [Condition(values.FOLDER, ((start, start[:-1] + "0"),), is_asked=False)] if parts else []


def _conditions(name: str, wanted: Any) -> list[Condition]:
    if wanted is None or wanted == "":
        return [Condition(name, (ANY,), negated=True)]
    if not isinstance(wanted, Mapping):
        return [_among(name, wanted)]
    if unknown := [str(key) for key in wanted or [""] if key not in OPERATORS]:
        raise _refusal(
            f"{unknown[0][:100]!r} under {name[:100]!r} is not an operator.",
            f"Use one of the choices. A field inside an object is named as in '{name[:100]}.key'.",
            choices=list(OPERATORS),
        )
    bounds = {key: bound for key, bound in wanted.items() if key in OPERATORS[:4]}
    found = [_between(name, bounds)] if bounds else []
    if "in" in wanted:
        found.append(_among(name, wanted["in"]))
    if "exists" in wanted:
        if (exists := text_of(wanted["exists"]).lower()) not in ("true", "false"):
            raise _refusal(f"exists under {name[:100]!r} is {exists[:100]!r}.", "Give true or false.")
        found.append(Condition(name, (ANY,), negated=exists == "false"))
    if "not" in wanted:
        inner = wanted["not"]
        is_nested = isinstance(inner, Mapping) and "not" in inner
        if is_nested or len(negated := _conditions(name, inner)) > 1:
            message = f"`not` under {name[:100]!r} has more than one condition."
            raise _refusal(message, "Give it a value, a list or one range.")
        found.append(negated[0]._replace(negated=not negated[0].negated))
    return found


def _among(name: str, wanted: Any) -> Condition:
    items = list(wanted) if isinstance(wanted, list | tuple | set) else [wanted]
    if len(items) > MAX_VALUES:
        raise _refusal(f"{name[:100]!r} has over {MAX_VALUES} values.", "Use fewer.")
    if any(item is None or isinstance(item, list | dict) for item in items):
        raise _refusal(f"A value of {name[:100]!r} is null, a list or an object.", "List texts and numbers.")
    ranges = [each for item in items for each in _equal_to(name, item)]
    texts = [item for item in items if isinstance(item, str)]
    names = [link[1] if (link := WIKILINK.fullmatch(text.strip())) else text for text in texts]
    return Condition(name, tuple(dict.fromkeys(ranges)), names=tuple(names))


def _equal_to(name: str, item: Any) -> list[Range]:
    text = text_of(item).strip()
    text = unlinked(text) if WIKILINK.fullmatch(text) else WIKILINK.sub(r"\1", text)
    text = normal(text) if name == "status" else text.removeprefix("#") if name == "tags" else text
    ranges = [exactly(values.text_value(text))]
    if isinstance(item, bool):
        return [*ranges, exactly(values.text_value("yes" if item else "no"))]
    number = values.number_value(text if isinstance(item, str) else item)
    if number is not None and not (isinstance(item, str) and "." in text):
        ranges.append(exactly(number))
    if name in _NAMING and _YEAR_OR_MONTH.fullmatch(text):
        return ranges
    return [*ranges, period] if (period := _period(text)) else ranges


def exactly(value: Value) -> Range:
    return value, value + "\1" if isinstance(value, str) else math.nextafter(value, math.inf)


def _period(text: str) -> Range | None:
    """The times that a year, a month, a day or a time covers."""
    if _YEAR_OR_MONTH.fullmatch(text):
        return TIME + text, f"{TIME}{text}~"
    if not (value := values.time_value(text)):
        return None
    return exactly(value) if ":" in text else (value, value.partition("T")[0] + "~")


def _between(name: str, bounds: Mapping[str, Any]) -> Condition:
    """A year such as 1982 bounds both numbers and dates."""
    numbers: list[Any] | None = list(NUMBERS)
    times: list[Any] | None = list(TIMES)
    for operator, bound in bounds.items():
        text = text_of(bound).strip()
        number, period = values.number_value(text if isinstance(bound, str) else bound), _period(text)
        if number is None and not period:
            raise _bad_bound(name, operator, text)
        numbers = _narrowed(numbers, operator, None if number is None else exactly(number))
        times = _narrowed(times, operator, period)
    if not (ranges := tuple((each[0], each[1]) for each in (numbers, times) if each)):
        raise _refusal(f"The bounds of {name[:100]!r} are a number and a date.", "Give two of one kind.")
    return Condition(name, ranges, is_comparison=True)


def _narrowed(ends: list[Any] | None, operator: str, bound: Range | None) -> list[Any] | None:
    if not ends or not bound:
        return None
    edge = bound[1] if operator in ("gt", "lte") else bound[0]
    return [max(ends[0], edge), ends[1]] if operator in ("gt", "gte") else [ends[0], min(ends[1], edge)]


def _bad_bound(name: str, operator: str, text: str) -> ValidationFailed:
    try:
        asked_day(text, "where")
    except ValidationFailed as error:
        if "ambiguous" in error.message:
            return error
    return _refusal(
        f"{operator} under {name[:100]!r} is {text[:100]!r}.", "Give a number, or a date as YYYY-MM-DD."
    )


def _refusal(message: str, suggestion: str, **details: Any) -> ValidationFailed:
    return ValidationFailed(message, suggestion=suggestion, field="where", **details)
