"""One entry: read it, see its neighbourhood, rename it or delete it."""

from collections.abc import Mapping
from typing import Any

from kernel_web_ui.api import Page, Redirect, Visit, url
from kernel_web_ui.pages import links
from kernel_web_ui.render import addresses, graphs, markdown
from kernel_web_ui.render.graphs import Node
from kernel_web_ui.render.templates import TEMPLATES, plain

_SHOWN_AT_FIRST = 60_000
_IN_A_COLUMN = 25
_NOT_FIELDS = {
    *("id", "kb_name", "entry_type", "entry_types", "title", "tags", "metadata", "file_path", "version"),
    *("links", "outlinks", "backlinks", "backlink_count", "created_at", "updated_at"),
    *("code_moved", "unmerged", "unmerged_edit", "worktree", "file_status"),
    *("body", "body_truncated", "body_length", "body_offset", "body_chunk_size"),
}
_DEFAULTS: tuple[tuple[str, Any], ...] = (("importance", 5), ("lifecycle", "active"), ("sources", []))


def read(visit: Visit, most: int = 10**9) -> dict[str, Any]:
    """The entry that the address names, with at least `most` characters of its body, or all of it."""
    chunk = {"body_limit": 10**6}
    reply = visit.call("kb_get", entry_id=visit.text("id"), kb_name=visit.text("kb") or None, **chunk)
    entry = reply["entry"]
    body = visit.whole_body(
        "kb_read_body", entry, most, entry_id=entry["id"], kb_name=entry["kb_name"], **chunk
    )
    return {**entry, "body": body, "body_length": entry.get("body_length", len(body))}


def fields_of(entry: Mapping[str, Any]) -> dict[str, Any]:
    own = {name: value for name, value in entry.items() if name not in _NOT_FIELDS}
    stated = {name: value for name, value in own.items() if (name, value) not in _DEFAULTS}
    return {**stated, **entry["metadata"]}


def _shared(visit: Visit, entry: Mapping[str, Any]) -> dict[str, Any]:
    kbs = links.knowledge_bases(visit)
    is_writable = entry["kb_name"] in links.writable(visit, kbs) and "unmerged" not in entry
    path = links.path_in(kbs[entry["kb_name"]], entry)
    return {"entry": entry, "title": entry["title"], "kbs": kbs, "writable": is_writable, "path": path}


def _show(visit: Visit) -> dict[str, Any]:
    entry = read(visit) if visit.text("whole") else read(visit, _SHOWN_AT_FIRST)
    shared = _shared(visit, entry)
    first, _, rest = entry["body"].lstrip().partition("\n")
    body = rest if first.strip() == f"# {entry['title']}" else entry["body"]
    fields = {name: text for name, value in fields_of(entry).items() if (text := plain(value))}
    linking = {name: text for name, text in fields.items() if "[[" in text}
    resolve = links.resolver(visit, entry, shared["kbs"])
    rendered = markdown.render_each([*linking.values()], resolve)
    can_create = links.writable(visit, shared["kbs"])
    return shared | {
        "body": markdown.render(body, resolve),
        "fields": fields | dict(zip(linking, rendered, strict=True)),
        "outlinks": [(ref, links.target_of(ref, can_create)) for ref in entry["outlinks"]],
        "backlinks": [(ref, links.target_of(ref, can_create)) for ref in entry["backlinks"]],
    }


def _neighbourhood(visit: Visit) -> dict[str, Any]:
    entry = read(visit, 0)

    def nodes(refs: list[dict[str, Any]]) -> list[Node]:
        entries = [ref for ref in refs if links.target_of(ref, []).address.startswith(url("entry"))]
        return list(
            dict.fromkeys(Node(url("graph", kb=r["kb_name"], id=r["id"]), r["title"]) for r in entries)
        )

    centre = Node(addresses.of_entry(entry), entry["title"], True)
    outward, inward = nodes(entry["outlinks"]), nodes(entry["backlinks"])
    only_inward = [node for node in inward if node not in outward]
    most = visit.number("most", _IN_A_COLUMN)
    columns = [("Link here", only_inward[:most]), ("", [centre]), ("Linked from here", outward[:most])]
    edges = [(centre.address, n.address) for n in outward] + [(n.address, centre.address) for n in inward]
    left_out = len(only_inward[most:]) + len(outward[most:])
    return _shared(visit, entry) | {"picture": graphs.lay_out(columns, edges), "left_out": left_out}


def _backlinks(visit: Visit) -> dict[str, Any]:
    entry = read(visit, 0)
    listed = visit.call(
        "kb_backlinks", entry_id=entry["id"], kb_name=entry["kb_name"], offset=visit.number("offset")
    )
    backlinks = [(ref, links.target_of(ref, [])) for ref in listed["backlinks"]]
    return _shared(visit, entry) | {"listed": listed, "backlinks": backlinks}


def _about(visit: Visit) -> dict[str, Any]:
    return _shared(visit, read(visit, 0))


def _named(visit: Visit) -> dict[str, Any]:
    return {"entry_id": visit.text("id"), "kb_name": visit.text("kb"), "version": visit.typed("version")}


def _rename(visit: Visit) -> Redirect:
    changed = {
        name: visit.typed(name).strip()
        for name in ("new_id", "folder")
        if visit.typed(name).strip() != visit.typed(f"old_{name}")
    }
    if not changed:
        return Redirect(url("entry", kb=visit.text("kb"), id=visit.text("id")), "Nothing was changed.")
    reply = visit.call("kb_rename", **_named(visit), **changed)
    return Redirect(
        url("entry", kb=visit.text("kb"), id=reply["entry_id"]), "Renamed, with every link to it."
    )


def _delete(visit: Visit) -> Redirect:
    reply = visit.call("kb_delete", **_named(visit))
    return Redirect(
        url("entries", kb=visit.text("kb")), f"Deleted {reply['entry_id']}. History can undo this."
    )


PAGES = [
    Page("entry", "Entry", TEMPLATES / "entry.html", _show, needs="kb_get", under="entries"),
    Page("graph", "Graph", TEMPLATES / "graph.html", _neighbourhood, needs="kb_get", under="entries"),
    Page("backlinks", "Backlinks", TEMPLATES / "backlinks.html", _backlinks, None, "kb_backlinks", "entries"),
    Page("rename", "Rename", TEMPLATES / "rename.html", _about, _rename, "kb_rename", "entries"),
    Page("delete", "Delete", TEMPLATES / "delete.html", _about, _delete, "kb_delete", "entries"),
]
