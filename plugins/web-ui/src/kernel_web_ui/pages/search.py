"""One box over everything, and a plain page for a hit that has none of its own."""

import json
import re
from textwrap import dedent
from typing import Any

from kernel import ValidationFailed
from kernel_web_ui.api import Page, Visit, url
from kernel_web_ui.pages import links
from kernel_web_ui.render import addresses
from kernel_web_ui.render.templates import TEMPLATES

_SCOPES = {
    "": ("Everything", "search_all"),
    "entries": ("Entries", "kb_search"),
    "code": ("Code", "code_search"),
    "test": ("Tests", "code_search"),
    "document": ("Documents", "code_search"),
    "commit": ("Commits", "code_search"),
}
_PLAIN = re.compile(r"[\w\s-]{0,900}\w\w")
_LAST_OFFSET = 140
"""Of the last page that search_all gives."""
_Found = tuple[dict[str, Any], list[dict[str, Any]]]


def _search(visit: Visit) -> dict[str, Any]:
    scopes = {name: title for name, (title, tool) in _SCOPES.items() if visit.can(tool)}
    scope, query = visit.text("scope") if visit.text("scope") in scopes else "", visit.text("q")
    shown: dict[str, Any] = {
        "scopes": scopes,
        "scope": scope,
        "title": f"{query} · Search" if query else "Search",
    }
    if scope == "entries":
        types = visit.call("kb_list_entries", kb_name=visit.text("kb") or None, count_by="type", limit=200)
        shown |= {"kbs": links.knowledge_bases(visit), "types": types["counts"]}
    if not query:
        return shown
    find = {"": _everything, "entries": _entries}.get(scope, _code)
    try:
        listed, hits = find(visit, {"query": query, "limit": 20, "offset": visit.number("offset")})
    except ValidationFailed as error:  # half-typed queries are usual here
        return shown | {"hint": str(error)}
    if not (listed["has_more"] or listed["offset"]) and scope in ("", "entries") and _PLAIN.fullmatch(query):
        # The last word may be half typed.
        wider, more = find(visit, {"query": f"{query}*", "limit": 20, "offset": 0})
        hits += [hit for hit in more if all(hit["address"] != each["address"] for each in hits)]
        listed["total"] = None if wider["has_more"] else len(hits)
        shown["has_wider"] = wider["has_more"]
    return shown | {"listed": listed, "hits": hits}


def _everything(visit: Visit, asked: dict[str, Any]) -> _Found:
    listed = visit.call("search_all", **asked)
    hits = [
        {
            "address": addresses.of_finding(hit),
            "title": hit.get("title", hit["id"]),
            "kind": hit["kind"],
            "place": hit["more"]["arguments"].get("kb_name", ""),
            "text": hit.get("text", ""),
        }
        for hit in listed["results"]
    ]
    if listed["has_more"] and asked["offset"] >= _LAST_OFFSET:
        visit.warnings.append("There are more matches than can be listed here. Add a word, or choose a tab.")
        listed["has_more"] = False
    return listed | {"total": None}, hits  # its total counts only as far as it has looked


def _entries(visit: Visit, asked: dict[str, Any]) -> _Found:
    names = {"kb_name": "kb", "entry_type": "type", "status": "status", "date_from": "from", "date_to": "to"}
    filters = {argument: visit.text(name) or None for argument, name in names.items()}
    listed = visit.call(
        "kb_search", **asked, **filters, tags=[visit.text("tag")] if visit.text("tag") else None
    )
    return listed, [
        hit | {"address": addresses.of_entry(hit), "kind": hit["entry_type"], "place": hit["kb_name"]}
        for hit in [*listed["results"], *listed.get("unmerged", ())]
    ]


def _code(visit: Visit, asked: dict[str, Any]) -> _Found:
    repo = visit.text("repo") or None
    listed = visit.call("code_search", **asked, kind=visit.text("scope"), path=visit.text("path"), repo=repo)

    def shown(hit: dict[str, Any]) -> dict[str, Any]:
        if "commit" in hit:
            place = f"{hit.get('author', '')} · {hit['date']}"
            address = url("search", q=hit["commit"], scope="commit", repo=repo)
            return hit | {
                "address": address,
                "title": hit.get("subject"),
                "kind": hit["commit"],
                "place": place,
            }
        place = " · ".join(filter(None, [hit.get("symbol"), hit.get("line") and f"line {hit['line']}"]))
        address = url("source", path=hit["path"], repo=repo)
        return {"address": address, "title": hit["path"], "place": place, "code": dedent(hit.get("text", ""))}

    return listed, [*map(shown, listed["results"])]


def _reply(visit: Visit) -> dict[str, Any]:
    try:
        arguments = dict(json.loads(visit.text("arguments", "{}")))
    except (ValueError, TypeError):
        raise ValidationFailed("The address is damaged: its arguments are not a JSON object.") from None
    reply = visit.call(visit.text("tool"), **arguments)
    if not isinstance(reply, dict):
        reply = {"body" if isinstance(reply, str) else "items": reply}
    if reply.get("body_truncated"):
        visit.warnings.append(f"This is the start of a text of {reply['body_length']:,} characters.")
    fields = {name: value for name, value in reply.items() if not name.startswith(("body", "warnings"))}
    return {
        "title": str(reply.get("title") or visit.text("tool")),
        "body": reply.get("body"),
        "fields": fields,
    }


PAGES = [
    Page("search", "Search", TEMPLATES / "search.html", _search, needs="search_all"),
    Page("reply", "Details", TEMPLATES / "reply.html", _reply, under="search"),
]
