"""A file as rows of the catalog. They follow from its path, bytes and time, and from no other file."""

import json
import posixpath
from collections.abc import Collection, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from kernel import Unreadable
from kernel.kit.files import version_of
from kernel.kit.frontmatter import Document
from kernel.kit.markdown import without_suffix
from kernel_pyrite.index.building.edits import ALL, Outdated
from kernel_pyrite.index.scan import FileContent
from kernel_pyrite.model import links, sections
from kernel_pyrite.model.entry import Entry, key_of, name_key
from kernel_pyrite.model.fields import values
from kernel_pyrite.model.parsing import entry_of, guess_id, oddities, parse
from kernel_pyrite.model.times import day_of, instant_of
from kernel_pyrite.model.vault.conventions import Conventions
from kernel_pyrite.model.vault.inline import markdown_of

Row = tuple[Any, ...]
Rows = Mapping[str, list[Row]]
"""By table. Each row has its table's columns, in the order of `TABLES`."""


class Columns(NamedTuple):
    """Those that tell one row from another, and the rest."""

    identity: list[str]
    others: list[str]


TABLES = {
    table: Columns(identity.split(), others.split())
    for table, identity, others in (
        ("file", "key", "claimed_id kb path signature saved version claim_rank problem line notes encoding"),
        (
            "entry",
            "key",
            "kb id type title path version created_at updated_at created updated "
            "status assignee location importance day due fields body_tags",
        ),
        ("text", "key", "headings body"),
        ("field", "key name value kb", "shown is_first"),
        ("tag", "key folded", "kb tag"),
        ("name", "key name", "kb rank"),
        ("mention", "key path", "kb declared"),
        ("link", "key position", "kb target_kb target name relation note optional stated sections"),
    )
}


def rows_of(
    kb: str,
    conventions: Conventions,
    reading: FileContent,
    document: Document | None = None,
    outdated: Outdated = ALL,
) -> tuple[Rows, Entry | None]:
    """With the entry, if the file is one. Give `document` if these very bytes are already parsed.

    Of the costly rows, only the `outdated` ones are made.
    """
    path, data, saved = reading.path, reading.data, reading.saved
    key, file = key_of(kb, path), (kb, path, reading.signature, saved, version_of(data))
    try:
        if reading.problem:
            raise reading.problem
        if document:
            entry = entry_of(kb, path, document, data, saved, conventions)
        else:
            entry, document = parse(kb, path, data, saved, conventions)
    except Unreadable as error:
        unreadable = key, guess_id(path, data), *file, 0, str(error), error.line, None, None
        return {table: [unreadable] if table == "file" else [] for table in TABLES}, None
    odd = oddities(document)
    mentions = links.mentions_of(entry, odd)
    notes = json.dumps(odd) if odd else None
    tags = {name_key(tag): tag for tag in entry.tags}
    rows: dict[str, list[Row]] = {
        "file": [(key, entry.id, *file, _claim_rank(entry), None, None, notes, document.encoding)],
        "entry": [(key, kb, *_entry_columns(entry, saved))],
        "field": _field_rows(key, entry, conventions, outdated.fields),
        "tag": [(key, folded, kb, tag) for folded, tag in tags.items()],
        "name": [(key, name, kb, rank) for name, rank in links.names_of(entry).items()],
        "mention": [(key, named, kb, declared) for named, declared in mentions.items()],
    }
    if outdated.text:
        rows["text"] = [(key, json.dumps(_headings(entry.body)), entry.body)]
    if outdated.links:
        found = enumerate(links.links_of(entry))
        rows["link"] = [
            (key, position, kb, *_link_columns(link, kb, conventions)) for position, link in found
        ]
    return rows, entry


@lru_cache(maxsize=256)
def time_columns(created_at: str, updated_at: str, saved: float) -> tuple[str, str, float, float]:
    """The entry's columns of these names, then `created` and `updated`."""
    return created_at, updated_at, instant_of(created_at) or saved, instant_of(updated_at) or saved


def _headings(body: str) -> list[tuple[int, str]]:
    """Where each section starts in the body's bytes, and its name."""
    found, place, counted = [], 0, 0
    for name, section in sections.named(markdown_of(body)):
        place += len(body[counted : section.heading.start].encode())
        counted = section.heading.start
        found.append((place, name[:300]))
    return found


def _claim_rank(entry: Entry) -> int:
    """A stated id comes before one from a title, then the file that is named so. Other endings follow `.md`."""
    is_usual = entry.path.lower().endswith((".md", ".yaml"))
    is_named_so = without_suffix(posixpath.basename(entry.path)) == entry.id
    return 4 * (not is_usual) + 2 * (not entry.text("id")) + (not is_named_so)


def _entry_columns(entry: Entry, saved: float) -> Row:
    return (
        entry.id,
        entry.entry_type,
        entry.title,
        entry.path,
        entry.version,
        *time_columns(entry.created_at, entry.updated_at, saved),
        entry.status,
        name_key(entry.holder),
        name_key(entry.text("location")),
        entry.importance,
        day_of(entry.text("date")) if entry.text("date") else None,
        day_of(entry.text("due_date")) if entry.text("due_date") else None,
        json.dumps(entry.fields, ensure_ascii=False, separators=(",", ":")),
        json.dumps(entry.body_tags) if entry.body_tags else None,
    )


def _field_rows(key: int, entry: Entry, conventions: Conventions, names: Collection[str] | None) -> list[Row]:
    fields = values.rows_of(entry, is_vault=conventions.is_vault, names=names)
    first = {row.name: row for row in fields if row.shown is not None}
    return [
        (key, row.name, row.value, entry.kb_name, row.shown, first.get(row.name) is row) for row in fields
    ]


def _link_columns(link: links.ParsedLink, kb: str, conventions: Conventions) -> Row:
    is_optional, named = link.is_optional(conventions.is_vault), "\n".join(link.sections)
    return link.kb or kb, link.target, link.name, link.relation, link.note, is_optional, link.stated, named
