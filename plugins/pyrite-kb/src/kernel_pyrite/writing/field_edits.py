"""Set an entry's fields where its file keeps them, and check the new values."""

from collections.abc import Collection, Mapping
from typing import Any

from kernel import ValidationFailed
from kernel.kit.frontmatter import Document
from kernel_pyrite.model.entry import Entry, items_of, mapping_of, normal
from kernel_pyrite.model.errors import SchemaViolation
from kernel_pyrite.model.parsing import MAX_TITLE, lifted, usual_name
from kernel_pyrite.model.schema import Schema
from kernel_pyrite.model.times import day_of
from kernel_pyrite.model.validation import Violation, is_date, violations
from kernel_pyrite.model.vault import inline
from kernel_pyrite.model.vocabulary import BASE_KEYS


def with_values(document: Document, values: Mapping[str, Any], remove: Collection[str] = ()) -> Document:
    """Set each field as the file spells it and where it keeps it: at the top, under `metadata` or in the body."""
    document, values = _in_body(document, values, remove)
    top = {usual_name(key, document.fields): key for key in document.fields}
    nested = dict(mapping_of(document.fields.get(top.get("metadata", ""))))
    inner = {usual_name(key, nested): key for key in nested if key.lower() not in BASE_KEYS}
    before, changes = dict(nested), {}
    for name, value in values.items():
        if name == "metadata":
            nested |= value
            continue
        if name in inner:
            nested[inner[name]] = value
        if name in top or name not in inner:
            changes[top.get(name, name)] = value
    nested = {key: value for key, value in nested.items() if key not in {inner.get(name) for name in remove}}
    if nested != before:
        if not isinstance(document.fields.get(top.get("metadata", "")) or {}, dict):
            raise ValidationFailed(
                "The file's `metadata` is not a set of `key: value` lines.", field="metadata"
            )
        changes[top.get("metadata", "metadata")] = nested
    return document.with_fields(changes, remove=[top[name] for name in remove if name in top])


def _in_body(
    document: Document, values: Mapping[str, Any], remove: Collection[str]
) -> tuple[Document, Mapping[str, Any]]:
    """Set the fields that are `key:: value` lines, and return the others. A page that opens so gets new ones there."""
    if not (lines := inline.by_name(document.body)):
        return document, values
    body, stated, left = document.body, set(map(normal, lifted(document.fields))), dict(values)
    is_page = not stated and any(each[0].opening for each in lines.values())
    for name, value in values.items():
        belongs = normal(name) not in stated and (is_page or normal(name) in lines)
        is_plain = value is not None and not any(isinstance(item, dict) for item in items_of(value))
        if belongs and is_plain and (edited := inline.with_property(body, name, value)) is not None:
            body = edited
            del left[name]
    for name in remove:
        body = edited if (edited := inline.with_property(body, name, None)) is not None else body
    return document.with_body(body), left


def check_changes(schema: Schema, old: Entry | None, entry: Entry) -> list[Violation]:
    """Refuse new errors, and return new warnings. What was wrong before is left to QA."""

    def changed(name: str) -> bool:
        return not old or old.fields.get(name) != entry.fields.get(name)

    if (
        changed("importance")
        and entry.text("importance")
        and not 1 <= (entry.number("importance") or 0) <= 10
    ):
        raise ValidationFailed("importance must be from 1 to 10.", field="importance")
    if changed("lifecycle") and entry.text("lifecycle").lower() not in ("", "active", "archived"):
        raise ValidationFailed("lifecycle is wrong.", field="lifecycle", choices=["active", "archived"])
    if (
        entry.entry_type == "event"
        and (changed("date") or changed("type"))
        and not day_of(entry.text("date"))
    ):
        raise ValidationFailed(
            "An event needs a real date.", suggestion="Give it as YYYY-MM-DD.", field="date"
        )
    before = violations(schema, old) if old else []
    found = [each for each in violations(schema, entry) if each not in before]
    found += [
        Violation(name, "type", "a date, as YYYY-MM-DD", entry.text(name), "warning")
        for name in ("date", "due_date")
        if changed(name) and entry.text(name) and not is_date(entry.text(name))
        if all(each.field != name for each in found)
    ]
    if errors := [each for each in found if each.severity == "error"]:
        raise SchemaViolation(
            " ".join(map(str, errors[:10])),
            suggestion=f"kb_schema has the rules of {entry.kb_name}.",
            field=errors[0].field,
            choices=errors[0].expected if errors[0].rule == "enum" else None,
            violations=errors[:10],
        )
    return found


def checked_title(title: str) -> str:
    if not title.strip() or len(title) > MAX_TITLE:
        raise ValidationFailed(f"A title must have from 1 to {MAX_TITLE:,} characters.", field="title")
    return title.strip()
