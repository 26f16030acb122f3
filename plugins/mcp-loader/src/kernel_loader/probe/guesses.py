"""A mapping guessed from a tool's schema and one reply, by the names that servers usually use."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from mcp_types import Tool

from kernel_loader.client import pages
from kernel_loader.client.failures import SourceFailed
from kernel_loader.mirror import adf, timestamps
from kernel_loader.sources import json_path
from kernel_loader.sources.config import CANONICAL
from kernel_loader.sources.keys import name_words, squashed

# Each is a list of patterns for squashed names, the likeliest first.
_LIMIT = "limit perpage pagesize maxresults maxitems first count size top take"
_PAGING = {
    "cursor": "cursor after .*cursor .*pagetoken nexttoken continuation.*",
    "offset": "offset startat start skip startindex",
    "page": "page page(number|num|no|index)",
}
_SINCE = "since (updated|modified|changed|edited)(at)?(after|since|from|gte?|min)"
_QUERY = "jql cql query q filter"
_NEXT = "nextcursor endcursor next.*token cursor after continuation.* next"
_ID = "key identifier number iid id uuid gid"
_TITLE = "title summary subject name"
_BODY = "body description content text markdown notes details"
_UPDATED = "(last)?(updated|modified|edited|changed)(at|on|time|date|datetime)? date(updated|modified)"
_CREATED = "created(at|on|time|date)?"
_NAME = "displayname name login username title key"
_AUTHOR = "author user createdby"
_WRAPPERS = ("fields", "attributes", "properties", "node")
_WRITES = {"create", "add", "update", "delete", "remove", "set", "clear", "move", "replace", "run", "execute"}


def lists(tool: Tool) -> bool:
    words = name_words(tool.name)
    may_write = words & _WRITES or (tool.annotations and tool.annotations.read_only_hint is False)
    return bool(words & {"list", "search"}) and not may_write


def limit_argument(takes: Iterable[str]) -> str | None:
    return _named(_LIMIT, takes)


def mapping(takes: dict[str, Any], payload: Any, notes: list[str]) -> dict[str, Any]:
    """`takes` are the schemas of the tool's arguments. What the user should check is added to `notes`."""
    path, items = max(_lists_in(payload, ()), key=lambda found: len(found[1]), default=("", []))
    if not items:
        raise SourceFailed(
            "The reply holds no list of items to learn from.",
            suggestion="Name a tool that lists, and give it arguments that find something.",
        )
    return _paging(takes, payload, path, notes) | {"item": _item(items, notes)}


def _named(patterns: str, paths: Iterable[str], fits: Callable[[str], object] = bool) -> str | None:
    names = {path: squashed(json_path.steps(path)[-1]) for path in paths}
    found = (path for each in patterns.split() for path, name in names.items() if re.fullmatch(each, name))
    return next(filter(fits, found), None)


def _lists_in(value: Any, route: tuple[str, ...]) -> Iterator[tuple[str, list[Any]]]:
    if isinstance(value, list) and all(isinstance(member, dict) for member in value):
        yield json_path.joined(route), value
    elif isinstance(value, dict):
        for key, member in value.items():
            yield from _lists_in(member, (*route, key))


def _paging(takes: dict[str, Any], payload: Any, items: str, notes: list[str]) -> dict[str, Any]:
    beside = [path for path, _, value in pages.paging_values(payload, items) if type(value) is not bool]
    next_cursor = _named(_NEXT, beside, lambda path: not isinstance(json_path.read(payload, path), dict))
    offered = {kind: name for kind, patterns in _PAGING.items() if (name := _named(patterns, takes))}
    ways = [kind for kind in offered if kind != "cursor" or next_cursor] or ["cursor"]
    size, since = limit_argument(takes), _named(_SINCE, takes)
    if not offered:
        notes.append("The tool takes no cursor, offset or page, so only one page can be read.")
    elif ways == ["cursor"] and not next_cursor:
        notes.append("The reply shows no cursor. If there can be more pages, set response.cursor.")
    if not since:
        query = _named(_QUERY, takes)
        advice = f" To filter in {query}, set arguments.since to it, and since.query." if query else ""
        notes.append(f"The tool takes no time to start from, so every sync lists everything.{advice}")
    response = {"items": items, "cursor": next_cursor if ways[0] == "cursor" else None}
    response |= {"total": pages.usual_total(payload, items), "hasMore": pages.usual_more(payload, items)}
    most = takes[size].get("maximum") if size and isinstance(takes[size], dict) else None
    found = {
        "paging": ways[0],
        "limit": int(most) if isinstance(most, int | float) and 1 <= most < 100 else 100,
        "arguments": {"since": since, "cursor": offered.get(ways[0]), "limit": size},
        "response": {key: path for key, path in response.items() if path},
    }
    return {key: value for key, value in found.items() if value}


def _item(items: list[Any], notes: list[str]) -> dict[str, Any]:
    values: dict[str, list[Any]] = {}
    for item in items:
        for path, value in _members(item, ()):
            values.setdefault(path, []).append(value)

    def all_are(test: Callable[[Any], object]) -> Callable[[str], bool]:
        return lambda path: all(map(test, values[path]))

    found = {
        "id": _named(
            _ID, values, lambda path: len({v for v in values[path] if type(v) in (str, int)}) == len(items)
        ),
        "title": _named(_TITLE, values, all_are(lambda value: isinstance(value, str))),
        "body": _named(
            _BODY, values, all_are(lambda value: isinstance(value, str) or adf.is_document(value))
        ),
        "updatedAt": _named(_UPDATED, values, all_are(lambda value: timestamps.position(value) is not None)),
    }
    for name in (name for name, path in found.items() if not path):
        advice = " If another tool gives it, add that under details." if name == "body" else ""
        notes.append(
            f"Nothing in the items looks like item.{name}. They have {', '.join(values)[:300]}.{advice}"
        )
    fields, sections = {}, {}
    for path in (path for path in values if path not in found.values()):
        name, samples = json_path.steps(path)[-1], values[path]
        if section := _section(path, samples):
            sections[name.capitalize()] = section
        elif len(json_path.steps(path)) > 1 or any(isinstance(each, dict | list) for each in samples):
            fields[f"{name}_" if name in CANONICAL else name] = path + _name_in(samples)
    return {key: value for key, value in (found | {"fields": fields, "sections": sections}).items() if value}


def _members(item: dict[str, Any], route: tuple[str, ...]) -> Iterator[tuple[str, Any]]:
    for key, value in item.items():
        if key in _WRAPPERS and isinstance(value, dict):
            yield from _members(value, (*route, key))
        elif key and value is not None:
            yield json_path.joined((*route, key)), value


def _keys_of(samples: list[Any]) -> dict[str, Any]:
    return {
        key: value
        for each in json_path.flattened(samples)
        if type(each) is dict
        for key, value in each.items()
    }


def _name_in(samples: list[Any]) -> str:
    """The rest of the path to the name of a person, a status or each label."""
    name = _named(_NAME, _keys_of(samples))
    return "" if not name else f".*.{name}" if isinstance(samples[0], list) else f".{name}"


def _section(path: str, samples: list[Any]) -> dict[str, Any] | None:
    keys = _keys_of(samples)
    if not isinstance(samples[0], list):  # Jira keeps them one step further in, beside their count
        inner = _named("comments", keys)
        return _section(f"{path}.{inner}", [keys[inner]]) if inner else None
    if not (body := _named("body text content", keys)):
        return None
    author = _named(_AUTHOR, keys)
    heading = [author and author + _name_in([keys[author]]), _named(_CREATED, keys)]
    return {"path": path, "heading": list(filter(None, heading)), "body": body}
