"""The built-in checks that rubrics can name."""

import re
from collections.abc import Mapping
from typing import Any

from kernel import ValidationFailed
from kernel.kit.markdown import Markdown
from kernel_pyrite.model.entry import Entry, text_of, texts_of
from kernel_pyrite.model.links import body_links
from kernel_pyrite.model.patterns import safe_search
from kernel_pyrite.model.protocols import Reader
from kernel_pyrite.model.vocabulary import Checker

_Params = Mapping[str, Any]
_VAGUE = re.compile(
    r"(untitled|todo|notes?|draft|test|update|misc|temp|tbd|new (entry|note))[ \d]*", re.IGNORECASE
)


def _param(params: _Params, name: str) -> str:
    if not (value := text_of(params.get(name))):
        raise ValidationFailed(f"It needs `{name}` under `params`.")
    return value


def _has(entry: Entry, name: str) -> bool:
    return entry.fields.get(entry.field_name(name)) not in (None, "", [], {})


def descriptive_title(reader: Reader, entry: Entry, params: _Params) -> str | None:
    is_vague = _VAGUE.fullmatch(entry.title)
    return f"The title {entry.title!r} does not say what it is about." if is_vague else None


def has_tags(reader: Reader, entry: Entry, params: _Params) -> str | None:
    return None if entry.tags else "It has no tags."


def has_outlinks(reader: Reader, entry: Entry, params: _Params) -> str | None:
    linked = _has(entry, "links") or _has(entry, "references") or any(body_links(entry.body, entry.path))
    is_stub = re.search(r"\bstub\b", entry.body, re.IGNORECASE)
    return None if linked or is_stub else "It links to no other entry."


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
    found = any(
        re.match(rf"{re.escape(heading)}(?!\w)", each.text, re.IGNORECASE)
        for each in Markdown(entry.body).headings
    )
    return None if found else f"It has no section {heading!r}."


def body_has_pattern(reader: Reader, entry: Entry, params: _Params) -> str | None:
    pattern = _param(params, "pattern")
    if not (search := safe_search(f"(?m){pattern}")):
        raise ValidationFailed(f"{pattern!r} is not a valid regular expression, or uses look-around.")
    return None if search(entry.body) else f"Nothing in its body matches {pattern!r}."


def body_has_code_block(reader: Reader, entry: Entry, params: _Params) -> str | None:
    return None if Markdown(entry.body).code_blocks else "It has no code block."


CORE_CHECKERS = tuple(
    Checker(check.__name__, check)
    for check in (
        *(descriptive_title, has_tags, has_outlinks, has_field, has_any_field, status_present),
        *(priority_present, body_has_section, body_has_pattern, body_has_code_block),
    )
)
