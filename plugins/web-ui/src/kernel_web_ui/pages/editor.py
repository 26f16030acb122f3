"""Create and edit entries. A save sends only what the person changed, and only over the version that they saw."""

import difflib
import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import PurePath, PurePosixPath
from typing import Any

from kernel import Conflict, KernelError, ValidationFailed
from kernel.kit.files import version_of
from kernel_web_ui.api import Page, Redirect, Visit, url
from kernel_web_ui.pages import links
from kernel_web_ui.pages.entry import fields_of, read
from kernel_web_ui.render.templates import TEMPLATES, plain

_FIELD = "field:"
_OWN_ARGUMENTS = ("summary", "aliases", "importance", "lifecycle", "sources", "provenance")
_PREVIEWED = 60_000
_PREVIEW = '<div id="preview">{{ preview }}</div>'


def _as_typed(value: Any) -> str | None:
    """A field as its control shows it, or None for one that is too nested to edit here."""
    items = value if isinstance(value, list) else [value]
    is_nested = any(isinstance(each, dict | list) for each in items)
    if is_nested or (isinstance(value, list) and any("\n" in plain(each) for each in items)):
        return None
    return "\n".join(map(plain, items))


def _as_value(text: str, old: Any) -> Any:
    """The text as the kind of value that the field had."""
    if isinstance(old, list):
        # An item that was there keeps its value, and a new one gets the type of the first.
        kept = {plain(each).strip(): each for each in old}
        lines = filter(None, map(str.strip, text.split("\n")))
        return [kept[line] if line in kept else _as_value(line, next(iter(old), "")) for line in lines]
    if isinstance(old, bool | int | float):
        with suppress(ValueError):
            if isinstance(value := json.loads(text), bool | int | float):
                return value
    return text.strip()


def _controls(entry: Mapping[str, Any]) -> dict[str, str]:
    own = {"title": entry["title"], "tags": ", ".join(entry["tags"]), "body": entry["body"]}
    typed = {name: _as_typed(value) for name, value in fields_of(entry).items()}
    return own | {_FIELD + name: text for name, text in typed.items() if text is not None}


def _digest(text: str) -> str:
    """A hash that ignores line ends, because a browser changes them."""
    return version_of(text.replace("\r\n", "\n").replace("\r", "\n").encode(errors="replace"))


def _changes(visit: Visit) -> dict[str, str]:
    """The controls that differ from what the form first showed, which it carries as `was:NAME`."""
    form = visit.form or {}
    return {name: text for name, text in form.items() if form.get(f"was:{name}") not in (None, _digest(text))}


def _added(visit: Visit) -> dict[str, str]:
    name, value = visit.typed("new_name").strip(), visit.typed("new_value").strip()
    if bool(name) != bool(value):
        raise ValidationFailed("A new field needs both a name and a value.")
    return {name: value} if name else {}


def _as_arguments(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Under `metadata`, no field's name can be mistaken for an argument, such as `dry_run`."""
    own = {name: value for name, value in fields.items() if name in _OWN_ARGUMENTS}
    return own | {"metadata": {name: value for name, value in fields.items() if name not in own} or None}


def _edit(visit: Visit) -> dict[str, Any]:
    entry, kbs = read(visit), links.knowledge_bases(visit)
    theirs, mine = _controls(entry), _changes(visit)
    is_stale = visit.typed("version", entry["version"]) != entry["version"]
    clashes = [
        name
        for name, text in mine.items()
        if is_stale and _digest(theirs.get(name, "")) not in (visit.typed(f"was:{name}"), _digest(text))
    ]
    values = theirs | mine
    if visit.typed("do") == "combine":
        values["body"] = _combined(theirs["body"], values["body"])
    lists = [_FIELD + name for name, value in fields_of(entry).items() if isinstance(value, list)]
    return {
        "title": f"Edit {entry['title']}",
        "entry": entry,
        "controls": values,
        "lists": lists,
        "was": {name: _digest(theirs.get(name, "")) for name in values},
        "is_stale": is_stale,
        "clashes": {name: _diff(name, theirs.get(name, ""), mine[name]) for name in clashes},
        "theirs": theirs,
        "preview": links.render(visit, values["body"][:_PREVIEWED], entry, kbs).html,
    }


def _diff(name: str, theirs: str, mine: str) -> str:
    label = name.removeprefix(_FIELD)
    return "\n".join(difflib.unified_diff(theirs.split("\n"), mine.split("\n"), label, label, lineterm=""))


def _combined(theirs: str, mine: str) -> str:
    """Every line of both. Where they differ, theirs come first."""
    first, second, lines = theirs.split("\n"), mine.split("\n"), []
    matcher = difflib.SequenceMatcher(None, first, second)
    for kind, start, end, other_start, other_end in matcher.get_opcodes():
        lines += first[start:end] + ([] if kind == "equal" else second[other_start:other_end])
    return "\n".join(lines)


def _save(visit: Visit) -> Redirect | dict[str, Any]:
    if visit.typed("do") == "combine":
        return {}
    entry, changes = read(visit, 0), _changes(visit)
    if visit.typed("version") != entry["version"]:
        raise Conflict("Not saved: someone changed this entry while you were editing it.")
    old = fields_of(entry)
    typed = {name.removeprefix(_FIELD): text for name, text in changes.items() if name.startswith(_FIELD)}
    fields = {name: _as_value(text, old.get(name)) for name, text in typed.items() if text.strip()}
    reply = visit.call(
        "kb_update",
        entry_id=entry["id"],
        kb_name=entry["kb_name"],
        version=entry["version"],
        title=changes.get("title"),
        body=changes.get("body"),
        allow_shrink=True,  # the form held the whole body
        tags=links.comma_list(changes["tags"]) if "tags" in changes else None,
        unset=[name for name in typed if name not in fields] or None,
        **_as_arguments(fields | _added(visit)),
    )
    return _saved(visit, entry["kb_name"], reply, "Saved." if reply["changed"] else "Nothing was changed.")


def _saved(visit: Visit, kb: str, reply: Mapping[str, Any], message: str) -> Redirect:
    if ignored := reply.get("ignored"):
        visit.warnings.append(f"These cannot be set, and were left as they are: {', '.join(ignored)}.")
    page = "item" if visit.text("back") == "item" else "entry"
    return Redirect(url(page, kb=kb, id=reply["entry_id"]), message)


def _new(visit: Visit) -> dict[str, Any]:
    kbs = links.knowledge_bases(visit)
    writable = links.require_writable(visit, kbs)
    kb = visit.typed("kb") or visit.text("kb", writable[0])
    types = visit.call("kb_schema", kb_name=kb)["types"]
    kind = visit.typed("type") or visit.text("type")
    if kind not in types:
        kind = "note" if "note" in types else next(iter(types), "note")
    required = [name for name in types.get(kind, {}).get("required", ()) if name not in ("title", "tags")]
    names = ["title", "tags", "body", *(_FIELD + name for name in required)]
    values = {name: visit.typed(name, visit.text(name)) for name in names}
    return {
        "kb": kb,
        "writable": writable,
        "types": list(types),
        "kind": kind,
        "controls": values,
        "preview": links.render(visit, values["body"][:_PREVIEWED], {"kb_name": kb}, kbs).html,
    }


def _create(visit: Visit) -> Redirect | dict[str, Any]:
    if visit.typed("do") == "choose":
        return {}
    typed = {name: text.strip() for name, text in (visit.form or {}).items() if name.startswith(_FIELD)}
    fields: dict[str, Any] = {name.removeprefix(_FIELD): text for name, text in typed.items() if text}
    linked_as, path = visit.text("title"), PurePosixPath(visit.text("path"))
    if linked_as and linked_as != visit.typed("title").strip() and not path.name:
        fields["aliases"] = [linked_as]  # so that the link which led here finds it
    reply = visit.call(
        "kb_create",
        kb_name=visit.typed("kb"),
        entry_type=visit.typed("type"),
        title=visit.typed("title"),
        body=visit.typed("body"),
        tags=links.comma_list(visit.typed("tags")),
        **_as_arguments(fields | _added(visit)),
    )
    if path.name and not PurePath(reply["file_path"]).as_posix().endswith(f"/{path}"):
        reply = _moved_to(visit, reply, path)
    return _saved(visit, visit.typed("kb"), reply, "Created.")


def _moved_to(visit: Visit, created: Mapping[str, Any], path: PurePosixPath) -> Any:
    """A link by path finds an entry only in that place."""
    place = {"new_id": path.stem, "folder": "/".join(path.parts[:-1])}
    try:
        return visit.call("kb_rename", entry_id=created["entry_id"], kb_name=visit.typed("kb"), **place)
    except KernelError as error:
        visit.warnings.append(f"It could not be put at {path}. {error}")
        return created


def _preview(visit: Visit) -> dict[str, Any]:
    entry = {"kb_name": visit.typed("kb"), "file_path": visit.typed("file_path") or "new.md"}
    body = visit.typed("body")[:_PREVIEWED]
    return {"preview": links.render(visit, body, entry, links.knowledge_bases(visit)).html}


PAGES = [
    Page("edit", "Edit", TEMPLATES / "editor.html", _edit, _save, "kb_update", "entries"),
    Page("new", "New entry", TEMPLATES / "editor.html", _new, _create, "kb_create", "entries"),
    Page("preview", "Preview", _PREVIEW, _preview, lambda _: {}, "kb_get", "entries"),
]
