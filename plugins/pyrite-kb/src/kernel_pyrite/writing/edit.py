"""Changes to one locked knowledge base, under each type's workflow. `api.Edit` documents what other packs use."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from kernel import Conflict, ValidationFailed, current_call
from kernel.kit.paging import without_unset
from kernel.kit.writes import Transaction
from kernel_pyrite.model.entry import Entry, name_key, normal, text_of, texts_of
from kernel_pyrite.model.knowledge_base import KnowledgeBase
from kernel_pyrite.model.workflow import Workflow
from kernel_pyrite.reader import ScopedReader
from kernel_pyrite.workflow import rules
from kernel_pyrite.workflow.standing import CLAIM_FIELDS, LOG
from kernel_pyrite.workflow.unmerged import is_linked
from kernel_pyrite.writing.recording import Recording


class Edit(Recording):
    def __init__(
        self, reader: ScopedReader, kb: KnowledgeBase, files: Transaction, claims: rules.ClaimsMade
    ) -> None:
        super().__init__(reader, kb, files)
        self._claims = claims

    def update(
        self,
        entry_id: str,
        fields: Mapping[str, Any],
        *,
        body: str | None = None,
        remove: Collection[str] = (),
    ) -> Entry:
        entry, fields = self.load(entry_id).entry, dict(fields)
        if self.reader.vocabulary.workflow(entry):
            status = normal(text_of(fields.get("status"))) if "status" in (*fields, *remove) else entry.status
            if status != entry.status and status != self.get(entry_id).status:
                self._set_status(entry_id, status)
            if "assignee" in (*fields, *remove):
                self.assign(entry_id, ", ".join(texts_of(fields.get("assignee"))))
            if not set(CLAIM_FIELDS).isdisjoint((*fields, *remove)) and not self.catch_up(entry_id):
                fields = {name: value for name, value in fields.items() if name not in CLAIM_FIELDS}
                remove = [name for name in remove if name not in CLAIM_FIELDS]
        override = "status" in (*fields, *remove)
        return self.change(entry_id, fields, body=body, remove=remove, override=override)

    def claim(
        self,
        entry_id: str,
        assignee: str,
        *,
        free: Collection[str] | None = None,
        held: Sequence[str] | None = None,
        lease_minutes: float | None = None,
    ) -> Entry:
        own, now = self.own(entry_id), self.get(entry_id)
        override = free is not None or held is not None
        if free is None or held is None:
            workflow = self._workflow(own)
            free = free or workflow.words_for(workflow.free)
            held = held or workflow.held
        self.check_name(assignee)
        change = rules.claimed(now, assignee, free, held, lease_minutes)
        if worktree := self.worktrees.unreadable_in(own):
            raise Conflict(
                f"The copy of {own.id} in the worktree {worktree} cannot be read, and someone may hold it there.",
                suggestion="Take other work, or fix that file.",
                claimed=False,
                worktree=worktree,
            )
        if now.holder and now.status in free and name_key(now.holder) != name_key(assignee):
            current_call().warn(f"{now.id} was assigned to {now.holder!r}, who had not started it.")
        claimed = self.apply(entry_id, change, override=override)
        self._claims.add(claimed)
        for blocker in self.reader.work.unmerged_blockers(now):
            current_call().warn(
                f"It needs {blocker.id}, which is done but not yet merged: it is {blocker.elsewhere}."
            )
        return claimed

    def transition(
        self, entry_id: str, status: str, *, reason: str = "", by: str = "", holder: str | None = None
    ) -> Entry:
        now, status = self.get(entry_id), normal(status)
        workflow = self._workflow(now)
        rules.check_move(workflow, now, status, reason)
        unheld = (*workflow.free, *workflow.unheld)
        release = status in unheld and workflow.stage(now) not in unheld
        self.check_name(by or holder or "", now.holder if release else "")
        self.check_holder(entry_id, holder)
        signed = by or holder or (now.holder if workflow.is_held(now) and self.is_holder(now) else "")
        return self._move(
            entry_id, status, reason, signed, release, keep_lease=status in workflow.held, override=False
        )

    def check_holder(self, entry_id: str, holder: str | None) -> Entry:
        own, now = self.own(entry_id), self.get(entry_id)
        workflow = self._workflow(own)
        if holder and holder.strip():
            if name_key(holder) != name_key(now.holder):
                raise rules.taken(now)
        elif rules.is_held_elsewhere(workflow, own, now) and not workflow.allows_override:
            raise rules.taken(now)
        elif workflow.is_held(now) and not self.is_holder(now):
            current_call().warn(
                f"{now.id} is held by {now.holder!r}, and this call does not show that it is theirs."
            )
        return now

    def assign(self, entry_id: str, assignee: str) -> Entry:
        own, now, assignee = self.own(entry_id), self.get(entry_id), assignee.strip()
        workflow = self._workflow(own)
        if name_key(now.holder) == name_key(assignee):
            return now
        if rules.is_held_elsewhere(workflow, own, now):
            raise rules.taken(now)
        if workflow.is_held(now):
            self.check_name("", now.holder)
            current_call().warn(
                f"{now.id} was held by {now.holder!r}, and is now assigned to {assignee or 'nobody'}."
            )
        if LOG in now.fields:  # the log is what tells other worktrees
            now = replace(now, fields={**now.fields, "assignee": assignee})
            reason = f"Assigned to {assignee or 'nobody'}."
            change = rules.moved(now, now.status, reason=reason, by="", release=False, keep_lease=True)
            return self.apply(entry_id, change, override=True)
        return self.change(
            entry_id, without_unset({"assignee": assignee}), remove=[] if assignee else ["assignee"]
        )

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
        now = self.get(entry_id)
        self.check_name(by, now.holder if release else "")
        workflow = self.reader.vocabulary.workflow(now)
        if workflow and normal(status) not in (now.status, *workflow.allowed_moves(now)):
            self._warn_of_override(now)
        return self._move(entry_id, status, reason, by, release, keep_lease)

    def renew(self, entry_id: str) -> Entry:
        now = self.get(entry_id)
        if not (lease := rules.lease(now.number("lease_minutes"))):
            return now
        if not self.kb.conventions.format and self.catch_up(entry_id):
            return self.change(entry_id, lease)
        return self._move(entry_id, now.status, "", now.holder, keep_lease=True)

    def check(self, old: Entry | None, new: Entry) -> None:
        """Refuse a parent or a blocker that would make items wait for each other for ever."""
        if not (workflow := self.reader.vocabulary.workflow(new)):
            return
        names = ("links", *workflow.blocker_fields, *workflow.parent_fields)
        is_renamed = old is not None and old.id != new.id
        if is_renamed or all(new.text(name) == (old.text(name) if old else "") for name in names):
            return
        staged = [entry for _, entry in self.changes.values() if entry]
        if old is None and self._closes_no_circle(new, [name for name in names if new.text(name)], staged):
            return
        if circle := self.reader.work_with([*staged, new]).cycle_through(new):
            if old and self.reader.work_with(staged).cycle_through(old):
                return  # this may be a step towards fixing it
            raise ValidationFailed(
                f"These would wait for each other, so none could be finished: {' > '.join(circle[:20])}.",
                suggestion="Leave out this parent or blocker. A parent already waits for its children.",
                cycle=circle[:20],
            )

    def _closes_no_circle(self, new: Entry, used: list[str], staged: list[Entry]) -> bool:
        """A quick check for the usual new item: it has a parent or blockers, and nothing names it yet."""
        if len(used) > 1 or used == ["links"] or new.id in new.ids(used[0]):
            return False
        return not (
            any(new.id in str(each.fields) for each in staged)
            or self.reader.catalog.with_text_in_fields(new.id)
        )

    def _set_status(self, entry_id: str, status: str) -> None:
        """It stays possible to correct a status, but never unnoticed."""
        now = self.get(entry_id)
        self._warn_of_override(now)
        if LOG in now.fields:  # or a logged move elsewhere would hide this one
            self._move(entry_id, status, "Set with kb_update.")

    def _warn_of_override(self, entry: Entry) -> None:
        about = self.schema.type(normal(entry.entry_type))["description"]
        current_call().warn(
            f"The status was set without the checks of a {entry.entry_type}'s workflow. {about}"
        )

    def _move(
        self,
        entry_id: str,
        status: str,
        reason: str,
        by: str = "",
        release: bool = False,
        keep_lease: bool = False,
        override: bool = True,
    ) -> Entry:
        now = self.get(entry_id)
        change = rules.moved(now, status, reason=reason, by=by, release=release, keep_lease=keep_lease)
        return self.apply(entry_id, change, override=override)

    def _workflow(self, entry: Entry) -> Workflow:
        if workflow := self.reader.vocabulary.workflow(entry):
            return workflow
        raise ValidationFailed(f"{entry.id} has the type {entry.entry_type}, which has no workflow.")

    def is_holder(self, now: Entry) -> bool:
        """Whether a call that gives no name is known to come from the holder."""
        if not now.holder or self._claims.is_holder(now):
            return bool(now.holder)
        # After a restart. People and several agents share the main worktree, and a review is not the holder's.
        workflow = self._workflow(now)
        is_worked_on_here = not now.elsewhere and workflow.stage(now) != workflow.review
        return is_worked_on_here and is_linked(self.reader.root) and self._claims.continues(now)

    def check_name(self, signed: str, released: str = "") -> None:
        current_call().sign(signed)
        rules.check_name(signed, released, must_be_own=self.reader.context.settings.require_own_name)
