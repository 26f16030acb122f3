"""Save a move or a note on an item: in its own file where that cannot conflict at a merge, else as a record."""

import time
from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from kernel import Conflict, NotFound, current_call
from kernel.kit.dates import format_time
from kernel.kit.writes import Transaction
from kernel_pyrite.model.entry import Entry, normal, texts_of
from kernel_pyrite.model.formats import backlog
from kernel_pyrite.model.knowledge_base import KnowledgeBase
from kernel_pyrite.model.parsing import parse
from kernel_pyrite.reader import ScopedReader
from kernel_pyrite.workflow import records
from kernel_pyrite.workflow.records import Record
from kernel_pyrite.workflow.rules import Change
from kernel_pyrite.workflow.standing import CLAIM_FIELDS, HOLDING, LOG, Standing, stated
from kernel_pyrite.workflow.worktrees import Worktrees
from kernel_pyrite.writing.staging import Staging


class Recording(Staging):
    def __init__(self, reader: ScopedReader, kb: KnowledgeBase, files: Transaction) -> None:
        super().__init__(reader, kb, files)
        self.worktrees = Worktrees(reader.kbs, reader.vocabulary, reader.root, listings=None)
        self.wanted_word = ""
        """Which of Backlog.md's statuses to write, where several count as the same common one."""
        self._is_backlog = kb.conventions.format == backlog.FORMAT

    def own(self, entry_id: str) -> Entry:
        """This worktree's copy. Work that only another worktree has can still be moved, since that takes no file."""
        try:
            return self.load(entry_id).entry
        except NotFound:
            for entry in self.worktrees.unmerged(self.kb.name):
                if entry.id != entry_id or not self.reader.vocabulary.workflow(entry):
                    continue
                if self.kb.source == "default":  # a record there would be outside git
                    message = f"{entry.id} is {entry.elsewhere}, and this checkout has no knowledge base."
                    raise Conflict(message, suggestion="Run `kernel init` here, or merge it first.") from None
                return entry
            raise

    def standing(self, entry_id: str) -> Standing:
        return self.worktrees.standing(self.own(entry_id))

    def get(self, entry_id: str) -> Entry:
        return self.standing(entry_id).entry

    def apply(self, entry_id: str, change: Change, *, override: bool) -> Entry:
        own, standing = self.own(entry_id), self.standing(entry_id)
        if standing.owns_file and not self._is_backlog:
            return self.change(entry_id, change.fields, remove=change.remove, override=override)
        fields = change.fields | (self._own_word(standing.entry, change) if self._is_backlog else {})
        after = replace(own, fields={k: v for k, v in own.fields.items() if k not in change.remove} | fields)
        if amended := self.before_save(own, after, override):
            current_call().warn(
                f"A pack would also set {', '.join(amended)}, which cannot be saved from here."
            )
        file = self._write_backlog(own, after) if standing.owns_file else standing.newest
        if self._is_backlog and stated(file) != stated(after):
            current_call().warn(
                f"The file of {own.id} is changed on another branch, so Backlog.md does not show this yet. "
                "After the merge, run `kernel work --sync`."
            )
        move = dict(fields[LOG][-1])
        says_all = file.status == after.status and not (move.get("comment") or fields.get("lease_minutes"))
        says_all &= not (own.holder and after.holder and own.status == "open")  # no line shows who began
        if standing.moves or not (
            standing.owns_file and says_all and "review" not in (move.get("from"), move["to"])
        ):
            state = {name: fields.get(name) for name in (*HOLDING, "own_status")}
            state["file_said"] = stated(own) if standing.owns_file and stated(own) != stated(file) else None
            text = move.pop("comment", "")
            self._record(records.new(own.id, "move", move | state | {"file_says": stated(file)}, text))
        self.changes[own.path] = self.changes.get(own.path, (own,))[0], after
        return self.get(entry_id)

    def catch_up(self, entry_id: str) -> bool:
        """Write the recorded moves into the item's file. False if its file must not be changed here."""
        own, standing = self.own(entry_id), self.standing(entry_id)
        now = standing.entry
        if not standing.owns_file or now.fields == own.fields:
            return standing.owns_file
        if not self._is_backlog:
            fields = {name: now.fields[name] for name in CLAIM_FIELDS if name in now.fields}
            self.change(entry_id, fields, remove=set(CLAIM_FIELDS) - fields.keys(), override=True)
        elif stated(now) != stated(own):
            # A record holds only while the file is as it found it, so the file's new state needs one of its own.
            last = [each for each in standing.records if each.get("kind") == "move"][-1]
            again = {"date": format_time(last.time + 0.002), "from": now.status, "file_said": stated(own)}
            again["file_says"] = stated(self._write_backlog(own, now))
            self._record(records.new(own.id, "move", {**last.fields, **again}, ""))
        return True

    def note(self, entry_id: str, kind: str, text: str, by: str, **more: str) -> Record:
        """Add a log, a question or an answer. Backlog.md also gets a log in its Implementation Notes."""
        standing, call = self.standing(entry_id), current_call()
        call.sign(by)
        date = format_time(max([time.time(), *(each.time + 0.002 for each in standing.records)]))
        signed = {"date": date, "by": by or call.caller.name, "subject": call.subject}
        record = self._record(records.new(standing.entry.id, kind, signed | more, text))
        if kind == "log" and self._is_backlog and standing.owns_file:
            self.set_body(entry_id, backlog.with_note(self.own(entry_id).body, text))
        return record

    def set_body(self, entry_id: str, body: str) -> None:
        if self._is_backlog:
            dated = self.standing(entry_id).owns_file
            self._rewrite(self.load(entry_id).entry, {}, body, dated=dated)
        else:
            self.change(entry_id, {}, body=body)

    def rename_records(self, old_id: str, new_id: str) -> None:
        for record in records.saved_in(self.kb.path, records.folder_of(old_id)):
            if record.get("item") == old_id != new_id:
                self.files.delete(f"{records.folder_of(old_id)}/{record.id}.md")
                renamed = replace(record, fields={**record.fields, "item": new_id})
                self.files.write(renamed.path, renamed.to_bytes())

    def _record(self, record: Record) -> Record:
        saved = self.reader.find(record.get("item"), self.kb.name) if self._is_backlog else None
        if saved and saved.status == "in_progress" and not self.worktrees.standing(saved).records:
            # The task was started with no record, and our writes are about to change the only sign of when.
            record = replace(record, fields={**record.fields, "assigned_at": saved.updated_at})
        self.files.create(record.path, record.to_bytes())
        self.worktrees.stage(self.kb.name, record)
        return record

    def _own_word(self, now: Entry, change: Change) -> dict[str, Any]:
        statuses, status = self.kb.conventions.statuses, change.fields["status"]
        asked = (word for word, common in statuses if normal(word) == self.wanted_word and common == status)
        kept = now.text("own_status") if status == now.status else ""
        return {"own_status": next(asked, kept) or backlog.own_status(statuses, status)}

    def _write_backlog(self, own: Entry, after: Entry) -> Entry:
        fields: dict[str, Any] = {}
        if normal(after.text("own_status")) != normal(own.text("own_status")):
            fields["status"] = after.text("own_status")
        if after.holder != own.holder:
            fields["assignee"] = texts_of(after.fields.get("assignee"))
        if "status" in fields and own.path.lower().startswith("completed/"):
            raise Conflict(
                f"{own.id} is in Backlog.md's folder of completed tasks, which its board does not show.",
                suggestion="Move its file to tasks/ first.",
            )
        return self._rewrite(own, fields) if fields else own

    def _rewrite(
        self, own: Entry, fields: Mapping[str, Any], body: str | None = None, dated: bool = True
    ) -> Entry:
        dates = {"updated_date": f"{datetime.now(UTC):%Y-%m-%d %H:%M}"} if dated else {}
        data = backlog.edited(self.files.read(own.path) or b"", {**fields, **dates}, body)
        self.files.write(own.path, data)
        parsed = parse(self.kb.name, own.path, data, time.time(), self.kb.conventions)
        self._loaded[own.id] = parsed._replace(entry=replace(parsed.entry, id=own.id))
        return self._loaded[own.id].entry
