"""An entry's fields against its knowledge base's schema."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from kernel import ValidationFailed
from kernel.kit.dates import parse_date
from kernel_pyrite.model.core_types import BOOKKEEPING
from kernel_pyrite.model.entry import Entry, flag, items_of, normal, number_of, text_of, texts_of
from kernel_pyrite.model.knowledge_base import lowered
from kernel_pyrite.model.schema import Schema
from kernel_pyrite.model.times import instant_of


@dataclass(frozen=True)
class Violation:
    field: str
    rule: str
    expected: Any
    got: Any
    severity: str
    """error, which refuses a write, or warning."""

    def __str__(self) -> str:
        if self.rule == "required":
            return f"{self.field} is required."
        expected = f"one of {', '.join(self.expected)}" if isinstance(self.expected, list) else self.expected
        return f"{self.field} is {self.got!r:.200}, and must be {expected}."


def violations(schema: Schema, entry: Entry) -> list[Violation]:
    stated = schema.type(entry.entry_type)
    usual = "error" if schema.enforce else "warning"
    own = {"title": entry.title, "body": entry.body, "status": entry.written_status}
    found = [
        Violation(name, "required", "a value", None, usual)
        for name in stated["required"]
        if own.get(name, _value(entry, name)) in (None, "", [])
    ]
    specs = [
        *stated["fields"].items(),
        *((text_of(rule.get("field")), _as_spec(rule)) for rule in schema.rules),
    ]
    for name, spec in specs:
        if (value := _value(entry, name)) not in (None, "", []):
            strict = schema.enforce_enums and not flag(spec.get("allow_other"))
            for rule, expected, got in _against(spec, value):
                severity = usual if rule != "enum" else "error" if strict else "warning"
                found.append(Violation(name, rule, expected, got, severity))
    least, sources = (
        number_of(schema.policies.get("minimum_sources")),
        len(items_of(_value(entry, "sources"))),
    )
    if least and sources < least and entry.entry_type not in BOOKKEEPING:
        found.append(Violation("sources", "minimum_sources", f"at least {least}", sources, usual))
    return found


def is_date(text: str) -> bool:
    try:
        return bool(parse_date(text))
    except ValidationFailed:
        return False


def _value(entry: Entry, name: str) -> Any:
    """kb.yaml and the entry may spell a field's name differently, as `Due-Date` and `due_date`."""
    return entry.fields.get(name if name in entry.fields else entry.field_name(normal(name)))


def _as_spec(rule: Mapping[str, Any]) -> dict[str, Any]:
    bounds = dict(zip(("min", "max"), items_of(rule.get("range")), strict=False))
    kind = "number" if bounds else "datetime" if text_of(rule.get("format")).upper() == "ISO8601" else ""
    return {"type": kind, "options": rule.get("enum"), **bounds}


def _against(spec: Mapping[str, Any], value: Any) -> Iterator[tuple[str, Any, Any]]:
    kind = text_of(spec.get("type")).lower()
    several = kind in ("multi-select", "list", "tags")
    inner = lowered(spec.get("items"))
    listed = spec.get("options") or spec.get("values") or inner.get("options") or inner.get("values")
    if options := texts_of(listed):
        allowed = {option.casefold() for option in options}
        for item in texts_of(value) if several or isinstance(value, list) else [text_of(value)]:
            if item.casefold() not in allowed:
                yield "enum", options, item
    if expected := _wrong_kind(kind, value):
        yield "type", expected, value
    elif (number := number_of(value)) is not None:
        low, high = number_of(spec.get("min")), number_of(spec.get("max"))
        if low is not None and number < low:
            yield "range", f"at least {low}", value
        if high is not None and number > high:
            yield "range", f"at most {high}", value


def _wrong_kind(kind: str, value: Any) -> str | None:
    text = text_of(value)
    match kind:
        case "number" if number_of(value) is None:
            return "a number"
        case "date" if not is_date(text):
            return "a date, as YYYY-MM-DD"
        case "datetime" if instant_of(text) is None:
            return "a date or time in ISO 8601"
        case "checkbox" if text.lower() not in ("true", "false", "yes", "no"):
            return "true or false"
        case "select" | "text" if isinstance(value, list | dict):
            return "one text"
        case "list" | "tags" | "multi-select" if isinstance(value, dict):
            return "a list"
    return None
