"""Read, create and change the entries of one locked knowledge base. `edit` adds the rules of workflows."""

import os
import posixpath
import re
import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from kernel import Conflict, KernelError, Unreadable, current_call
from kernel.kit.dates import format_time
from kernel.kit.files import inside, version_of
from kernel.kit.frontmatter import Document
from kernel.kit.git import Checkout
from kernel.kit.markdown import SUFFIXES, without_suffix
from kernel.kit.paging import without_unset
from kernel.kit.writes import Transaction
from kernel_pyrite.index.building.edits import Edited
from kernel_pyrite.index.catalog import File
from kernel_pyrite.model.entry import Entry, digest, lost_in_slug, name_key, normal, slug, text_of
from kernel_pyrite.model.errors import (
    Ambiguous,
    EntryExists,
    InvalidFrontmatter,
    UndeclaredType,
)
from kernel_pyrite.model.knowledge_base import KnowledgeBase
from kernel_pyrite.model.links import declared_link, link_items
from kernel_pyrite.model.parsing import Parsed, entry_of, id_from_name, parse
from kernel_pyrite.model.schema import ALWAYS_ALLOWED, Schema
from kernel_pyrite.model.validation import Violation
from kernel_pyrite.model.vocabulary import KNOWN_KEYS
from kernel_pyrite.reader import ScopedReader
from kernel_pyrite.writing import file_names
from kernel_pyrite.writing.field_edits import check_changes, checked_title, with_values

_FRONTMATTER = re.compile(r"\s*(---|\+\+\+)\s*\n(?:[\w-]+ ?[:=].*\n)(?:.*\n)*?\1\s*$", re.MULTILINE)


class Staging:
    def __init__(self, reader: ScopedReader, kb: KnowledgeBase, files: Transaction) -> None:
        self.reader, self.kb, self.files = reader, kb, files
        self.schema = Schema(kb, reader.vocabulary)
        self._loaded: dict[str, Parsed] = {}
        self._warnings: list[Violation] = []
        self._is_scanned = False
        self.changes: dict[str, tuple[Entry | None, Entry | None]] = {}
        """By path, each staged entry before and after."""

    def load(self, entry_id: str, version: str | None = None) -> Parsed:
        """This worktree's file, read under the lock."""
        if entry_id not in self._loaded:
            indexed = self.reader.get(entry_id, self.kb.name)
            claimants = self.reader.catalog.duplicates(indexed)
            self._refuse_contested(entry_id, claimants)
            self._loaded.setdefault(entry_id := indexed.id, self.read(indexed, claimants))
        parsed = self._loaded[entry_id]
        if version and version != parsed.entry.version:
            raise Conflict(
                f"{entry_id} has changed since it was read, and nothing was written.",
                suggestion="Read it again, and make the change to what it holds now.",
                current_version=parsed.entry.version,
            )
        return parsed

    def read(self, indexed: Entry, known: Sequence[File] = ()) -> Parsed:
        """If one of the `known` files has the same bytes, their encoding need not be found again."""
        data = self.files.read(indexed.path)
        encoding = {file.version: file.encoding for file in known}.get(version_of(data or b""))
        try:
            parsed = data is not None and parse(
                self.kb.name, indexed.path, data, time.time(), self.kb.conventions, encoding
            )
        except Unreadable as error:
            raise InvalidFrontmatter(f"{indexed.path} cannot be read. {error}", line=error.line) from None
        if not parsed or parsed.entry.id not in (indexed.id, indexed.id.rpartition("~")[0]):
            raise Conflict(
                f"{indexed.path} changed during this call.", suggestion="Call again.", retryable=True
            )
        times = {"created_at": indexed.created_at, "updated_at": indexed.updated_at}
        return parsed._replace(entry=replace(parsed.entry, id=indexed.id, **times))  # type: ignore[arg-type]

    def entries(self, entry_type: str | Collection[str]) -> list[Entry]:
        if not self._is_scanned:
            self.reader.index.sync(self.kb.name)
            self._is_scanned = True
        types = [normal(each) for each in ([entry_type] if isinstance(entry_type, str) else entry_type)]
        found = {entry.id: entry for entry in self.reader.entries(self.kb.name, entry_type=entry_type)}
        found |= {entry.id: entry for entry, _ in self._loaded.values()}
        gone = {old.id for old, new in self.changes.values() if old and (not new or new.id != old.id)}
        return [
            entry for entry in found.values() if normal(entry.entry_type) in types and entry.id not in gone
        ]

    def unreadable(self) -> dict[str, str]:
        return {file.path: file.claimed_id for file in self.reader.catalog.unreadable(self.kb.name)}

    def file_names(self, entry_type: str) -> set[str]:
        stated = text_of(self.schema.type(entry_type).get("subdirectory")).replace("\\", "/")
        fixed = posixpath.dirname(f"{stated}/".partition("{")[0]).strip("/")
        folder = inside(self.kb.path, fixed) if fixed else self.kb.path
        copies = [folder]
        if checkout := Checkout.find(self.kb.path):
            copies += [top / folder.relative_to(checkout.top) for top in checkout.other_worktrees()]
        return {
            name
            for copy in copies
            for _, _, names in os.walk(copy)
            for name in names
            if name.lower().endswith(SUFFIXES)
        }

    def holder_of(self, entry_id: str) -> str | None:
        """The path of a file that has this id, readable or not."""
        if entry_id in self._loaded:
            return self._loaded[entry_id].entry.path
        paths = [file.path for file in self.reader.catalog.claiming(entry_id, self.kb.name)]
        if paths and self.reader.index.sync(self.kb.name, paths):
            return self.holder_of(entry_id)
        return paths[0] if paths else None

    def is_taken(self, path: str) -> bool:
        """Letter case apart, since the folder may be checked out on macOS or Windows."""
        named = self.reader.catalog.named([name_key(f"/{without_suffix(path)}")])
        similar = [ref for _, _, ref in named if ref.kb_name == self.kb.name]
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
        folder: str | None = None,
    ) -> Entry:
        entry_type, title = self.allowed_type(entry_type, allow_undeclared), checked_title(title)
        is_titled = self.kb.conventions.is_vault and entry_type != "qa_assessment" and not file_name
        usual_id = id_from_name(file_names.note_name(title)) if is_titled else slug(title)
        head = {"id": self._new_id(entry_id, title, usual_id), "title": title, "type": entry_type}
        stated = self.schema.type(entry_type)
        defaults = without_unset({name: spec.get("default") for name, spec in stated["fields"].items()})
        given = {name: value for name, value in (fields or {}).items() if value is not None}
        values = head | given | {k: v for k, v in defaults.items() if k not in given} | head
        values.setdefault("created_at", format_time())
        if is_titled:
            stated = file_names.as_in_vault(self.schema, self.kb, entry_type)
        path = file_names.usual_path(stated, values, file_name, folder)
        if self.is_taken(path := file_names.checked_path(self.reader, self.kb, path)):
            self.reader.index.sync(self.kb.name)  # it may be this very id, saved by hand a moment ago
            self._new_id(head["id"], title, usual_id)
            if is_titled and entry_id is None:
                raise EntryExists(
                    f"There is a file {path} already.", suggestion="Change it, or choose another title."
                )
            path = f"{path[:-3]}-{digest(head['id'])}.md"
        if not is_titled or self.schema.section(entry_type) == "work":
            return self.stage(None, path, Document.new(values, _checked_body(body)))
        # A stated id or title would be left behind when the file is renamed in an editor.
        document = Document.new(
            {k: v for k, v in values.items() if k not in ("id", "title")}, _checked_body(body)
        )
        return self.stage(None, path, self.identified(document, path, head["id"], title))

    def identified(self, document: Document, path: str, entry_id: str, title: str) -> Document:
        """`document` with that id and title. Each is stated only if it would not follow from the rest."""
        for name, wanted in (("title", title), ("id", entry_id)):
            if getattr(entry_of(self.kb.name, path, document, b"", 0, self.kb.conventions), name) != wanted:
                document = with_values(document, {name: wanted})
        return document

    def change(
        self,
        entry_id: str,
        fields: Mapping[str, Any],
        *,
        body: str | None = None,
        remove: Collection[str] = (),
        override: bool = False,
    ) -> Entry:
        entry, document = self.load(entry_id)
        declared = self.schema.type(normal(entry.entry_type))["fields"].keys() - KNOWN_KEYS
        fields = {
            entry.field_name(name) if name in declared else name: value for name, value in fields.items()
        }
        if "title" in fields:
            fields["title"] = checked_title(text_of(fields["title"]))
            retitled = entry_of("", entry.path, with_values(document, fields), b"", 0, self.kb.conventions)
            if not entry.text("id") and retitled.id != entry.id:  # retitling keeps the id
                fields = {"id": entry.id.partition("~")[0], **fields}
        if body is not None and entry.path.endswith(".yaml"):
            fields, body = fields | {"description": body}, None
        if body is not None and body != entry.body:
            document = document.with_body(body if _FRONTMATTER.match(entry.body) else _checked_body(body))
        return self.stage(entry, entry.path, with_values(document, fields, remove), override=override)

    def delete(self, entry: Entry) -> None:
        self.before_save(entry, None)
        self.files.delete(entry.path)
        self.changes[entry.path] = entry, None

    def link(
        self, entry_id: str, target_id: str, relation: str, *, target_kb: str | None = None, note: str = ""
    ) -> bool:
        items, there = link_items(self.load(entry_id).entry.fields.get("links")), target_kb or self.kb.name
        for link in filter(None, map(declared_link, items)):
            kb = self.reader.catalog.by_any_name(link.kb or self.kb.name)
            if (link.target, kb.name if kb else link.kb, link.relation) == (target_id, there, relation):
                return False
        item = {
            "target": target_id,
            "relation": relation,
            "note": note,
            "kb": there if there != self.kb.name else "",
        }
        self.change(entry_id, {"links": [*items, without_unset(item)]})
        return True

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

    def edited(self) -> dict[str, Edited]:
        """By path, the files that the index need not parse again. What was odd in a file may be gone after an edit."""
        loaded = () if self.kb.conventions.format else self._loaded.values()
        before = {path: old for path, (old, _) in self.changes.items() if old and old.path == path}
        return {
            each.entry.path: Edited(before.get(each.entry.path), each)
            for each in loaded
            if not each.document.warnings
        }

    def dry_run(self) -> dict[str, Any]:
        """End a dry run: give the diff, and save nothing."""
        diff = self.files.diff()
        self.files.discard()
        self.changes.clear()
        return {"dry_run": True, "diff": diff}

    def _new_id(self, wanted: str | None, title: str, usual: str) -> str:
        entry_id = file_names.checked_id(wanted) if wanted is not None else usual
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

    def _refuse_contested(self, asked: str, duplicates: Sequence[File]) -> None:
        # A file with another ending than .md yields to one that has it.
        contenders = [file for file in duplicates if file.rank // 4 == duplicates[0].rank // 4]
        stating = [file for file in contenders if file.rank % 4 < 2]
        if len(contenders) > 1 and asked == duplicates[0].claimed_id and len(stating) != 1:
            raise Ambiguous(
                f"{len(duplicates)} files of {self.kb.name} have the id {asked!r}, so nothing was written.",
                suggestion="Use one of the candidates' ids. kb_rename gives a file an id of its own.",
                candidates=[{"id": f"{asked}~{digest(f.path)}", "path": f.path} for f in duplicates[:20]],
            )

    def stage(self, old: Entry | None, path: str, document: Document, *, override: bool = False) -> Entry:
        """Every new or changed entry passes here: through the packs' hooks, the schema and `check`."""
        entry, data = self._entry_in(old, path, document)
        if old and entry.version == old.version and path == old.path:
            return old
        if amended := self.before_save(old, entry, override):
            entry, data = self._entry_in(old, path, document := with_values(document, amended))
        warnings = check_changes(self.schema, old, entry)
        self.check(old, entry)
        (self.files.write if old else self.files.create)(path, data)
        self._warnings += warnings
        self._loaded[entry.id] = Parsed(entry, document)
        self.changes[path] = self.changes.get(path, (old,))[0], entry
        return entry

    def before_save(self, old: Entry | None, new: Entry | None, override: bool = False) -> dict[str, Any]:
        """The fields that packs want set too."""
        arguments = {"edit": self, "before": old, "after": new, "override": override}
        answers = self.reader.context.call_hook("pyrite_before_save", **arguments)
        amended = {name: value for answer in answers for name, value in answer.items()}
        if "id" in amended:
            raise KernelError("A pack's pyrite_before_save tried to change an id, so nothing was written.")
        return amended

    def check(self, old: Entry | None, new: Entry) -> None:
        """For further rules."""

    def _entry_in(self, old: Entry | None, path: str, document: Document) -> tuple[Entry, bytes]:
        data = document.to_bytes()
        entry = entry_of(self.kb.name, path, document, data, time.time(), self.kb.conventions)
        if old and (path, entry.text("id")) == (old.path, old.text("id")):
            entry = replace(entry, id=old.id)
        return replace(entry, created_at=old.created_at) if old else entry, data


def _checked_body(body: str) -> str:
    if _FRONTMATTER.match(body):
        current_call().warn(
            "The body opens with frontmatter, which was saved as text and set no field. Give fields as arguments."
        )
    return body
