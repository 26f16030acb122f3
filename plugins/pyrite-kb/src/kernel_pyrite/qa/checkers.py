"""The built-in checks that rubrics can name."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from kernel import ValidationFailed
from kernel_pyrite.model.entry import Entry, text_of, texts_of
from kernel_pyrite.model.vocabulary import Checker

if TYPE_CHECKING:
    from kernel_pyrite.api import Reader

_Params = Mapping[str, Any]
_VAGUE = re.compile(
    r"(untitled|todo|notes?|draft|test|update|misc|temp|tbd|new (entry|note))[ \d]*", re.IGNORECASE
)


def _param(params: _Params, name: str) -> str:
    if not (value := text_of(params.get(name))):
        raise ValidationFailed(f"It needs `{name}` under `params`.")
    return value


def _has(entry: Entry, name: str) -> bool:
    return entry.fields.get(name) not in (None, "", [], {})


def descriptive_title(reader: Reader, entry: Entry, params: _Params) -> str | None:
    return (
        f"The title {entry.title!r} does not say what it is about." if _VAGUE.fullmatch(entry.title) else None
    )


def has_tags(reader: Reader, entry: Entry, params: _Params) -> str | None:
    return None if entry.tags else "It has no tags."


def has_outlinks(reader: Reader, entry: Entry, params: _Params) -> str | None:
    from kernel_pyrite.model.links import body_links

    linked = _has(entry, "links") or _has(entry, "references") or any(body_links(entry.body, entry.path))
    return (
        None if linked or re.search(r"\bstub\b", entry.body, re.IGNORECASE) else "It links to no other entry."
    )


def has_field(reader: Reader, entry: Entry, params: _Params) -> str | None:
    name = _param(params, "field")
    return None if _has(entry, name) else f"It has no {name}."


def has_any_field(reader: Reader, entry: Entry, params: _Params) -> str | None:
    _param(params, "fields")
    names = texts_of(params["fields"])
    return None if any(_has(entry, name) for name in names) else f"It has none of {', '.join(names)}."


def status_present(reader: Reader, entry: Entry, params: _Params) -> str | None:
    return has_field(reader, entry, {"field": "status"})


def priority_present(reader: Reader, entry: Entry, params: _Params) -> str | None:
    return has_field(reader, entry, {"field": "priority"})


def body_has_section(reader: Reader, entry: Entry, params: _Params) -> str | None:
    heading = _param(params, "heading").lstrip("# ")
    found = re.search(rf"^#{{1,6}}[ \t]+{re.escape(heading)}(?!\w)", entry.body, re.IGNORECASE | re.MULTILINE)
    return None if found else f"It has no section {heading!r}."


def body_has_pattern(reader: Reader, entry: Entry, params: _Params) -> str | None:
    # A pattern comes with a clone. pydantic's engine runs in linear time, so none can hang the server.
    from pydantic_core import SchemaError, SchemaValidator, core_schema

    pattern = _param(params, "pattern")
    try:
        matcher = SchemaValidator(core_schema.str_schema(pattern=f"(?m){pattern}"))
    except SchemaError:
        raise ValidationFailed(f"{pattern!r} is no regular expression, or uses look-around.") from None
    return None if matcher.isinstance_python(entry.body) else f"Nothing in its body matches {pattern!r}."


def body_has_code_block(reader: Reader, entry: Entry, params: _Params) -> str | None:
    return None if "```" in entry.body or "~~~" in entry.body else "It has no code block."


CORE_CHECKERS = tuple(
    Checker(check.__name__, check)
    for check in (
        *(descriptive_title, has_tags, has_outlinks, has_field, has_any_field, status_present),
        *(priority_present, body_has_section, body_has_pattern, body_has_code_block),
    )
)
