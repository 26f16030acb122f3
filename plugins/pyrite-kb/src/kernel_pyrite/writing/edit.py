"""Changes to one locked knowledge base. `api.Edit` documents the part that other packs use."""

import os
import posixpath
import time
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from kernel import Conflict, ReadOnly, Unreadable, ValidationFailed, current_call
from kernel.kit.files import inside
from kernel.kit.frontmatter import Document
from kernel.kit.git import Checkout
from kernel.kit.paging import without_unset
from kernel.kit.writes import Transaction
from kernel_pyrite.model.entry import Entry, digest, lost_in_slug, mapping_of, name_key, slug, text_of
from kernel_pyrite.model.errors import (
    Ambiguous,
    EntryExists,
    InvalidFrontmatter,
    SchemaViolation,
    UndeclaredType,
)
from kernel_pyrite.model.knowledge_base import KnowledgeBase
from kernel_pyrite.model.links import declared_link, link_items
from kernel_pyrite.model.parsing import MAX_TITLE, Parsed, parse, usual_name
from kernel_pyrite.model.schema import ALWAYS_ALLOWED, Schema
from kernel_pyrite.model.times import day_of, iso
from kernel_pyrite.model.validation import Violation, is_date, violations
from kernel_pyrite.model.vocabulary import BASE_KEYS
from kernel_pyrite.reader import ScopedReader
from kernel_pyrite.workflow import claims
from kernel_pyrite.workflow.worktrees import with_latest_status
from kernel_pyrite.writing import file_names


class Edit:
    def __init__(self, reader: ScopedReader, kb: KnowledgeBase, files: Transaction) -> None:
        self.reader, self.kb, self.files = reader, kb, files
        self.schema = Schema(kb, reader.vocabulary)
        self._loaded: dict[str, Parsed] = {}
        self._warnings: list[Violation] = []

    def load(self, entry_id: str, version: str | None = None) -> Parsed:
        """This worktree's file, read under the lock."""
        if entry_id not in self._loaded:
            indexed = self.reader.get(entry_id, self.kb.name)
            self._refuse_contested(entry_id, indexed)
            self._loaded.setdefault(entry_id := indexed.id, self.read(indexed))
        parsed = self._loaded[entry_id]
        if version and version != parsed.entry.version:
            raise Conflict(
                f"{entry_id} has changed since it was read, and nothing was written.",
                suggestion="Read it again, and make the change to what it holds now.",
                current_version=parsed.entry.version,
            )
        return parsed

    def read(self, indexed: Entry) -> Parsed:
        data = self.files.read(indexed.path)
        try:
            parsed = data is not None and parse(self.kb.name, indexed.path, data, time.time())
        except Unreadable as error:
            raise InvalidFrontmatter(f"{indexed.path} cannot be read. {error}", line=error.line) from None
        if not parsed or parsed.entry.id not in (indexed.id, indexed.id.rpartition("~")[0]):
            raise Conflict(
                f"{indexed.path} changed during this call.", suggestion="Call again.", retryable=True
            )
        times = {"created_at": indexed.created_at, "updated_at": indexed.updated_at}
        return parsed._replace(entry=replace(parsed.entry, id=indexed.id, **times))  # type: ignore[arg-type]

    def get(self, entry_id: str) -> Entry:
        return with_latest_status(self.reader.kbs, [self.load(entry_id).entry], fresh=True)[0]

    def entries(self, entry_type: str | Collection[str]) -> list[Entry]:
        self.reader.index.sync(self.kb.name)
        types = [entry_type] if isinstance(entry_type, str) else entry_type
        found = {entry.id: entry for entry in self.reader.entries(self.kb.name, entry_type=types)}
        found |= {entry.id: entry for entry, _ in self._loaded.values()}
        return [entry for entry in found.values() if entry.entry_type in types]

    def unreadable(self) -> dict[str, str]:
        return dict(
            self.reader.rows("SELECT path, claimed_id FROM file WHERE problem > '' AND +kb = ?", self.kb.name)
        )

    def file_names(self, entry_type: str) -> set[str]:
        stated = text_of(self.schema.type(entry_type).get("subdirectory")).replace("\\", "/")
        fixed = posixpath.dirname(f"{stated}/".partition("{")[0]).strip("/")
        folder = inside(self.kb.path, fixed) if fixed else self.kb.path
        copies = [folder]
        if checkout := Checkout.find(self.kb.path):
            copies += [top / folder.relative_to(checkout.top) for top in checkout.other_worktrees()]
        return {
            name for copy in copies for _, _, names in os.walk(copy) for name in names if name.endswith(".md")
        }

    def holder_of(self, entry_id: str) -> str | None:
        """The path of a file that has this id, readable or not."""
        if entry_id in self._loaded:
            return self._loaded[entry_id].entry.path
        rows = self.reader.rows(
            "SELECT path FROM file WHERE claimed_id = ? AND +kb = ?", entry_id, self.kb.name
        )
        if rows and self.reader.index.sync(self.kb.name, [path for (path,) in rows]):
            return self.holder_of(entry_id)
        return str(rows[0][0]) if rows else None

    def is_taken(self, path: str) -> bool:
        """Letter case apart, since the folder may be checked out on macOS or Windows."""
        name = name_key(f"/{path.removesuffix('.md')}")
        similar = self.reader.rows(
            "SELECT 1 FROM name WHERE name = ? AND +kb = ? AND rank = 1", name, self.kb.name
        )
        return bool(similar) or (self.kb.path / path).is_symlink() or self.files.read(path) is not None

    def create(
        self,
        entry_type: str,
        title: str,
        *,
        body: str = "",
        fields: Mapping[str, Any] | None = None,
        entry_id: str | None = None,
        file_name: str | None = None,
        allow_undeclared: bool = False,
    ) -> Entry:
        entry_type, title = self.allowed_type(entry_type, allow_undeclared), _checked_title(title)
        stated = self.schema.type(entry_type)
        head = {"id": self._new_id(entry_id, title), "title": title, "type": entry_type}
        defaults = without_unset({name: spec.get("default") for name, spec in stated["fields"].items()})
        given = {name: value for name, value in (fields or {}).items() if value is not None}
        values = head | given | {k: v for k, v in defaults.items() if k not in given} | head
        values.setdefault("created_at", iso(time.time()))
        path = file_names.checked_path(self.reader, self.kb, file_names.usual_path(stated, values, file_name))
        if self.is_taken(path):
            self.reader.index.sync(self.kb.name)  # it may be this very id, saved by hand a moment ago
            self._new_id(head["id"], title)
            folder, name = posixpath.split(path)
            path = posixpath.join(folder, f"{name[:-3]}-{digest(head['id'])}.md")
        return self._stage(None, path, Document.new(values, body))

    def update(
        self,
        entry_id: str,
        fields: Mapping[str, Any],
        *,
        body: str | None = None,
        remove: Collection[str] = (),
    ) -> Entry:
        entry, document = self.load(entry_id)
        fields = dict(fields)
        if "title" in fields:
            fields["title"] = _checked_title(text_of(fields["title"]))
            if not entry.text("id") and slug(fields["title"]) != entry.id:  # retitling keeps the id
                fields = {"id": entry.id.partition("~")[0], **fields}
        if body is not None and entry.path.endswith(".yaml"):
            fields, body = fields | {"description": body}, None
        edited = with_values(document, fields, remove)
        return self._stage(entry, entry.path, edited if body is None else edited.with_body(body))

    def link(
        self, entry_id: str, target_id: str, relation: str, *, target_kb: str | None = None, note: str = ""
    ) -> bool:
        items, there = link_items(self.load(entry_id).entry.fields.get("links")), target_kb or self.kb.name
        for link in filter(None, map(declared_link, items)):
            kb = self.reader.by_any_name(link.kb or self.kb.name)
            if (link.target, kb.name if kb else link.kb, link.relation) == (target_id, there, relation):
                return False
        item = {
            "target": target_id,
            "relation": relation,
            "note": note,
            "kb": there if there != self.kb.name else "",
        }
        self.update(entry_id, {"links": [*items, without_unset(item)]})
        return True

    def claim(
        self,
        entry_id: str,
        assignee: str,
        *,
        free: Collection[str],
        held: Sequence[str],
        lease_minutes: float | None = None,
    ) -> Entry:
        self.check_name(assignee)
        change = claims.claimed(
            self.load(entry_id).entry, self.get(entry_id), assignee, free, held, lease_minutes
        )
        return self.update(entry_id, change.fields, remove=change.remove)

    def move(
        self,
        entry_id: str,
        status: str,
        *,
        reason: str = "",
        by: str = "",
        release: bool = False,
        keep_lease: bool = False,
    ) -> Entry:
        own, now = self.load(entry_id).entry, self.get(entry_id)
        change = claims.moved(own, now, status, reason=reason, by=by, release=release, keep_lease=keep_lease)
        self.check_name(by, now.text("assignee") if release else "")
        return self.update(entry_id, change.fields, remove=change.remove)

    def renew(self, entry_id: str) -> Entry:
        return self.update(entry_id, claims.lease(self.load(entry_id).entry.number("lease_minutes")))

    def allowed_type(self, entry_type: str, allow_undeclared: bool = False) -> str:
        name, declared = file_names.checked_type(entry_type), list(self.schema.declared)
        if declared and name not in (*declared, *ALWAYS_ALLOWED) and not allow_undeclared:
            raise UndeclaredType(
                f"The kb.yaml of {self.kb.name} does not declare the type {name!r}.",
                suggestion="Use one of declared_types, or pass allow_undeclared.",
                declared_types=declared,
            )
        return name

    def take_warnings(self) -> list[Violation]:
        """The schema's findings that did not stop a write. Those that nobody takes become the call's warnings."""
        taken, self._warnings = self._warnings, []
        return taken

    def dry_run(self) -> dict[str, Any]:
        """End a dry run: give the diff, and save nothing."""
        diff = self.files.diff()
        self.files.discard()
        return {"dry_run": True, "diff": diff}

    def check_name(self, signed: str, released: str = "") -> None:
        """With a token, a move is made under the token's name, and gives back no claim of another's."""
        subject = current_call().subject
        for name, doing in ((signed, "acts as"), (released, "releases the claim of")):
            if subject and name.strip() and name_key(name) != name_key(subject):
                message = f"The token of {subject!r} {doing} {name[:200]!r}"
                if self.reader.settings.require_own_name:
                    raise ReadOnly(
                        f"{message}, which this server does not allow.", suggestion="Use your own name."
                    )
                current_call().warn(f"{message}. The log records the token's name too.")

    def _new_id(self, wanted: str | None, title: str) -> str:
        entry_id = file_names.checked_id(wanted) if wanted is not None else slug(title)
        path = self.holder_of(entry_id)
        if path and wanted is None:
            # `C++` and `C#`, or two titles in another script, differ only in what a slug leaves out.
            other = self._loaded[entry_id].entry if entry_id in self._loaded else None
            other = other or self.reader.find(entry_id, self.kb.name)
            if other and (lost := lost_in_slug(title)) != lost_in_slug(other.title):
                path = self.holder_of(entry_id := f"{entry_id}-{digest(lost)}")
        if path:
            raise EntryExists(
                f"{self.kb.name} already has an entry {entry_id!r}, in {path}.",
                suggestion="Change it with kb_update or kb_edit, or choose another title.",
                entry_id=entry_id,
            )
        return entry_id

    def _refuse_contested(self, asked: str, entry: Entry) -> None:
        duplicates = self.reader.duplicates(entry)
        stated = [rank < 2 for _, _, rank in duplicates]
        if len(duplicates) > 1 and asked == duplicates[0][0] and sum(stated) != 1:
            raise Ambiguous(
                f"{len(duplicates)} files of {self.kb.name} have the id {asked!r}, so nothing was written.",
                suggestion="Use one of the candidates' ids. kb_rename gives a file an id of its own.",
                candidates=[
                    {"id": f"{asked}~{digest(path)}", "path": path} for _, path, _ in duplicates[:20]
                ],
            )

    def _stage(self, old: Entry | None, path: str, document: Document) -> Entry:
        data = document.to_bytes()
        entry = _read_back(self.kb.name, path, data, document)
        if old:
            entry = replace(entry, id=old.id, created_at=old.created_at)
        warnings = self._checked(old, entry)
        (self.files.write if old else self.files.create)(path, data)
        self._warnings += warnings
        self._loaded[entry.id] = Parsed(entry, document)
        return entry

    def _checked(self, old: Entry | None, entry: Entry) -> list[Violation]:
        """A write answers for what it changes. What was wrong before is QA's to report."""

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
        before = violations(self.schema, old) if old else []
        found = [each for each in violations(self.schema, entry) if each not in before]
        found += [
            Violation(name, "type", "a date, as YYYY-MM-DD", entry.text(name), "warning")
            for name in ("date", "due_date")
            if changed(name) and entry.text(name) and not is_date(entry.text(name))
            if all(each.field != name for each in found)
        ]
        if errors := [each for each in found if each.severity == "error"]:
            raise SchemaViolation(
                " ".join(map(str, errors[:10])),
                suggestion=f"kb_schema has the rules of {self.kb.name}.",
                field=errors[0].field,
                choices=errors[0].expected if errors[0].rule == "enum" else None,
                violations=errors[:10],
            )
        return found


def with_values(document: Document, values: Mapping[str, Any], remove: Collection[str] = ()) -> Document:
    """Set each field where the file keeps it, at the top, under `metadata` or both, and as the file spells it."""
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


def _read_back(kb_name: str, path: str, data: bytes, document: Document) -> Entry:
    """A file's encoding is guessed from its bytes, so some text would make it read as something else."""
    with suppress(Unreadable):
        entry, again = parse(kb_name, path, data, time.time())
        if (again.fields, again.body) == (document.fields, document.body):
            return entry
    raise ValidationFailed(
        f"With this text, {path} would not read back as it was written, so nothing was changed.",
        suggestion="Remove any NUL characters from the text. If the file is not UTF-8, save it as that first.",
    )


def _checked_title(title: str) -> str:
    if not title.strip() or len(title) > MAX_TITLE:
        raise ValidationFailed(f"A title must have from 1 to {MAX_TITLE:,} characters.", field="title")
    return title.strip()
