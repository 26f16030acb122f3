"""Backlog.md's tasks, decisions and documents. A task's `status` is a common one, and `own_status` its own word."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from kernel import Unreadable, ValidationFailed
from kernel.kit.files import decode
from kernel.kit.frontmatter import MAX_YAML_CHARACTERS, Document
from kernel.kit.paging import without_unset
from kernel_pyrite.model.entry import normal, text_of, texts_of
from kernel_pyrite.model.formats.adr import status_in
from kernel_pyrite.model.workflow import FINISHED

FORMAT, TYPE = "backlog.md", "backlog_task"
USUAL_STATUSES = ("To Do", "In Progress", "Done")
_TYPES = {"tasks": TYPE, "completed": TYPE, "decisions": "adr", "drafts": "draft"}
_KEYS = ("created_date", "updated_date", "labels", "modified_files", "parent_task_id", "ordinal")
_WORDS = {
    "review": "review|^qa$|test|verif",  # before blocked, for Awaiting Review
    "blocked": "(?<!un)block|hold|wait|stuck|paus|defer",
    "in_progress": "progress|doing|^wip$|^active$|^started$",
}
_HEAD = re.compile(r"\s*+---.*?[\r\n]---", re.DOTALL)
_PEOPLE = re.compile(r"(?i)(?<![^\r\n])((?:assignee|reporter):|[ \t]*-)([ \t][^\r\n@]*@[^\r\n]*)")
_BARE_NAME = re.compile(r"([\[,][ \t]*)(@[^\s,\]'\"#]*(?: +[^\s,\]'\"#]+)*)")
_STYLE = {
    "updated_date": (r"(?<=\nupdated_date: )([0-9][0-9 :-]*)(?=\r?\n)", r"'\1'"),
    "assignee": (r"(\nassignee:\r?\n)(- .*\n)(?=\w|---)", r"\1  \2"),
}
"""How Backlog.md itself lays out the lines that we write."""
_MARKER = re.compile(r"<!--(?=\s*(?:SECTION|COMMENTS?|AC|DOD):)", re.IGNORECASE)
_NOTES = re.compile(r"(?im)^## Implementation Notes")
_NOTES_BEGIN, _NOTES_END = "<!-- SECTION:NOTES:BEGIN -->", "<!-- SECTION:NOTES:END -->"


def statuses_of(config: Mapping[str, Any]) -> tuple[tuple[str, str], ...]:
    """Each of a project's statuses with the common one that it counts as. As in Backlog.md, the last is done."""
    words = texts_of(config.get("statuses")) or list(USUAL_STATUSES)
    default = normal(text_of(config.get("default_status")))
    first, last = next((word for word in words[:-1] if normal(word) == default), words[0]), words[-1]
    common = {word: _by_name(word) for word in words} | {first: "open", last: "done"}
    # Work starts at the first status that says so, else at the first unknown one after the default.
    starts = [word for word in words if common[word] == "in_progress"]
    starts += [word for word in words[words.index(first) :] if not common[word]]
    started = starts[0] if starts else last
    for place, word in enumerate(words):
        common[word] = common[word] or ("open" if place < words.index(started) else "in_progress")
    # These three come first, since the first word of each common status is the one that is written.
    return tuple(sorted(common.items(), key=lambda pair: pair[0] not in (first, started, last)))


def _by_name(word: str) -> str:
    if normal(word) in FINISHED:
        return "done"
    return next((common for common, pattern in _WORDS.items() if re.search(pattern, normal(word))), "")


def common_status(statuses: Sequence[tuple[str, str]], word: str) -> str:
    known = {normal(each): common for each, common in statuses}
    return known.get(normal(word)) or _by_name(word) or "open"


def own_status(statuses: Sequence[tuple[str, str]], common: str) -> str:
    """The project's word for a common status. Where it has none for review or blocked, the task is in progress."""
    for wanted in (common, "in_progress", "open"):
        if word := next((word for word, each in statuses if each == wanted), ""):
            return word
    raise ValidationFailed(
        "Backlog.md's settings cannot be read, or list too few statuses.", suggestion="Fix its config file."
    )


def fields_of(path: str, stated: Mapping[str, Any], statuses: Sequence[tuple[str, str]]) -> dict[str, Any]:
    folder = path.partition("/")[0].lower()
    stated = {key.lower() if key.lower() in _KEYS else key: value for key, value in stated.items()}
    entry_type, word = _TYPES.get(folder, "document"), text_of(stated.get("status")).strip()
    created = stated.get("created_date") or stated.get("date")
    fields = {**stated, "type": entry_type} | without_unset(
        {
            "kind": stated.get("type"),
            "tags": stated.get("labels"),
            "created_at": created,
            "updated_at": stated.get("updated_date") or created,
            "paths": stated.get("modified_files"),
        }
    )
    if entry_type == "adr":
        return fields | {"status": status_in(word)}
    if entry_type == TYPE:
        status = "done" if folder == "completed" else common_status(statuses, word)
        more = {"own_status": word, "parent": stated.get("parent_task_id"), "rank": stated.get("ordinal")}
        return fields | {"status": status} | without_unset(more)
    return fields


def number_of(task_id: str) -> str:
    """The part of an id that stays when the project changes its prefix or its padding: `4.1` of `TASK-004.01`."""
    found = re.search(r"(?<![0-9.])\.*+([0-9][0-9.]*+)$", task_id)
    return re.sub(r"\b0+(?=[0-9])", "", found[1]) if found else task_id.casefold()


def document_of(data: bytes) -> Document:
    """The file, even with a bare `@name`, which Backlog.md accepts and YAML does not."""
    return _read(data)[0]


def edited(data: bytes, fields: Mapping[str, Any], body: str | None = None) -> bytes:
    """The file with these fields and this body, and with a bare `@name` still bare."""
    document, bare = _read(data)
    spelled = {key.lower(): key for key in document.fields}
    document = document.with_fields({spelled.get(name, name): value for name, value in fields.items()})

    def styled(head: str) -> str:
        for name, (ours, theirs) in _STYLE.items():
            head = re.sub(ours, theirs, head, count=1, flags=re.IGNORECASE) if name in fields else head
        return _PEOPLE.sub(lambda line: bare.get(line[0], line[0]), head)

    return _with_head((document if body is None else document.with_body(body)).to_bytes(), styled)


def _read(data: bytes) -> tuple[Document, dict[str, str]]:
    """The document, and each line that had to be quoted with what it was before."""
    with suppress(Unreadable):
        return Document.parse(data), {}
    bare: dict[str, str] = {}

    def quoted(line: re.Match[str]) -> str:
        value = line[2].strip()
        if not value.startswith(("[", "@")):
            return line[0]
        names = _BARE_NAME.sub(r"\1'\2'", value) if value[0] == "[" else "'" + value.replace("'", "''") + "'"
        bare[new := f"{line[1]} {names}"] = line[0]
        return new

    return Document.parse(_with_head(data, lambda head: _PEOPLE.sub(quoted, head))), bare


def _with_head(data: bytes, change: Callable[[str], str]) -> bytes:
    source = decode(data)
    head = _HEAD.match(source.text, 0, MAX_YAML_CHARACTERS)
    return source.encode(change(head[0]) + source.text[head.end() :]) if head else data


def notes_of(body: str) -> str:
    """All from the heading Implementation Notes on."""
    return body[heading.end() :] if (heading := _NOTES.search(body)) else ""


def with_note(body: str, note: str) -> str:
    """The body with `note` at the end of its Implementation Notes."""
    note = _MARKER.sub("&lt;!--", note.strip())
    if end := re.search(_NOTES_END, body, re.IGNORECASE):
        before = body[: end.start()].rstrip("\n")
        gap = "\n" if before.upper().endswith(_NOTES_BEGIN) else "\n\n"
        return f"{before}{gap}{note}\n{body[end.start() :]}"
    if heading := _NOTES.search(body):
        following = body.find("\n## ", heading.end())
        before = body[:following].rstrip("\n") if following >= 0 else body
        # Without markers, a heading would end the section.
        return f"{before}\n\n{re.sub(r'(?m)^## ', '### ', note)}{body[len(before) :]}"
    later = re.search(r"(?im)^## (?:Comments|Final Summary)\s*\n<!--", body)
    place = later.start() if later else len(body)
    section = f"## Implementation Notes\n\n{_NOTES_BEGIN}\n{note}\n{_NOTES_END}"
    return "\n\n".join(filter(None, [body[:place].rstrip("\n"), section, body[place:]]))
