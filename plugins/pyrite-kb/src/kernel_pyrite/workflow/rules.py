"""The rules of every workflow: which claims and moves are allowed, to whom, and the fields that they set.

What differs from type to type is data: see `model.workflow`, and `model.core_types` for that of tasks.
`own` is this worktree's copy of an entry, and `now` the same with the status of its newest copy in any worktree.
"""

import time
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from kernel import Conflict, ReadOnly, ValidationFailed, current_call
from kernel.kit import journal
from kernel.kit.dates import format_time
from kernel.kit.paging import without_unset
from kernel_pyrite.model.entry import Entry, items_of, mapping_of, name_key, text_of
from kernel_pyrite.model.workflow import Workflow, lease_has_run_out
from kernel_pyrite.workflow.standing import CLAIM_FIELDS, LOG, last_move

MAX_LEASE_MINUTES = 525_600
MAX_NAME = 1000


class Change(NamedTuple):
    fields: dict[str, Any]
    remove: list[str]


class ClaimsMade:
    """The names under which this server's callers have claimed each entry, for moves that give no name."""

    def __init__(self) -> None:
        self._names: dict[tuple[str | None, str, str], set[str]] = {}

    def add(self, entry: Entry) -> None:
        key = current_call().subject, entry.kb_name, entry.id
        self._names.setdefault(key, set()).add(name_key(entry.holder))

    def is_holder(self, entry: Entry) -> bool:
        subject, holder = current_call().subject, name_key(entry.holder)
        # The log has each token's moves, whichever worker or replica made them.
        log = map(mapping_of, items_of(entry.fields.get(LOG))) if subject else ()
        logged = {name_key(text_of(move.get("by"))) for move in log if move.get("subject") == subject} - {""}
        names = logged or self._names.get((subject, entry.kb_name, entry.id))
        return name_key(subject or "") == holder or names == {holder}

    def continues(self, entry: Entry) -> bool:
        """Whether the holder made this checkout's last signed write, and this server has claimed for nobody else."""
        holder = name_key(entry.holder)
        if current_call().subject or any(names != {holder} for names in self._names.values()):
            return False
        signed = (each.agent for each in journal.records() if each.agent and not each.worktree)
        return name_key(next(signed, "")) == holder


def check_move(workflow: Workflow, now: Entry, status: str, reason: str) -> None:
    if status not in (allowed := workflow.allowed_moves(now)):
        fix = (
            f"It can become: {', '.join(allowed)}." if allowed else "That status is final. Create a new one."
        )
        raise ValidationFailed(
            f"{now.id} is {now.status or 'without a status'}, so it cannot become {status[:100]!r}.",
            suggestion=fix,
            field="status",
            value=status[:100],
            choices=allowed,
            current_status=now.status,
            allowed_transitions=tuple(allowed),  # a refusal would leave an empty list out
        )
    if (workflow.stage(now), status) in workflow.needs_reason and not reason.strip():
        raise ValidationFailed(
            f"A move from {workflow.stage(now)} to {status} needs a reason.",
            suggestion="Give reason.",
            field="reason",
        )


def is_held_elsewhere(workflow: Workflow, own: Entry, now: Entry) -> bool:
    """Whether someone has taken it in another worktree, and this one's copy does not show that."""
    return bool(now.elsewhere) and workflow.is_held(now) and name_key(now.holder) != name_key(own.holder)


def has_lost(workflow: Workflow, now: Entry, name: str) -> bool:
    """Whether `name` claimed the entry once, and its present holder has claimed it since."""
    log = map(mapping_of, items_of(now.fields.get(LOG)))
    claimers = [name_key(text_of(move.get("by"))) for move in log if move.get("to") == workflow.held[0]]
    holder = name_key(now.holder)
    return name_key(name) != holder and name_key(name) in claimers and claimers[-1] == holder


def check_name(signed: str, released: str, *, must_be_own: bool) -> None:
    """Warn or refuse if a token acts under another name, or releases someone else's claim."""
    if len(signed) > MAX_NAME:
        raise ValidationFailed(f"A name has at most {MAX_NAME:,} characters.", field="assignee")
    subject = current_call().subject
    for name, doing in ((signed, "acts as"), (released, "releases the claim of")):
        if subject and name.strip() and name_key(name) != name_key(subject):
            message = f"The token of {subject!r} {doing} {name[:200]!r}"
            if must_be_own:
                raise ReadOnly(
                    f"{message}, which this server does not allow.", suggestion="Use your own name."
                )
            current_call().warn(f"{message}. The log records the token's name too.")


def lease(minutes: float | None) -> dict[str, Any]:
    return {"lease_expires_at": format_time(time.time() + minutes * 60)} if minutes else {}


def claimed(
    now: Entry, assignee: str, free: Collection[str], held: Sequence[str], minutes: float | None
) -> Change:
    if not (assignee := assignee.strip()):
        raise ValidationFailed("assignee is blank.", suggestion="Say who takes the work.", field="assignee")
    if minutes is not None and not 0 < minutes <= MAX_LEASE_MINUTES:
        raise ValidationFailed("A lease must be over 0 minutes and at most a year.", field="lease_minutes")
    minutes = int(minutes) if minutes and minutes == int(minutes) else minutes
    lapsed = now.status in held and lease_has_run_out(now)
    if now.status not in free and not lapsed:
        raise taken(now, claimed=False)
    reason = f"The lease of {now.holder} ran out." if lapsed else ""
    holding = {"assignee": assignee, "assigned_at": format_time(), "lease_minutes": minutes}
    return _change(now, held[0], assignee, reason, holding | lease(minutes))


def moved(now: Entry, status: str, *, reason: str, by: str, release: bool, keep_lease: bool) -> Change:
    holding = {} if release else {name: now.fields.get(name) for name in ("assignee", "assigned_at")}
    if keep_lease and not release:
        holding |= {"lease_minutes": now.number("lease_minutes"), **lease(now.number("lease_minutes"))}
    return _change(now, status, by or current_call().caller.name, reason, holding)


def taken(now: Entry, **details: Any) -> Conflict:
    holder, until = now.holder, now.text("lease_expires_at")
    parts = [
        f"{now.id} is {now.status or 'without a status'}",
        f"held by {repr(holder) if holder else 'nobody'}",
    ]
    parts += [until and f"on a lease until {until}", now.elsewhere]
    about = {
        "current_status": now.status,
        "assignee": holder,
        "lease_expires_at": until,
        "worktree": now.worktree,
        "branch": now.branch,
    }
    return Conflict(
        ", ".join(filter(None, parts)) + ".", suggestion="Take other work.", **without_unset(about), **details
    )


def _change(now: Entry, status: str, by: str, reason: str, holding: dict[str, Any]) -> Change:
    # Later than every move known in any worktree, even if the clock was set back.
    date = format_time(max(time.time(), last_move(now.fields) + 0.002))
    signed = {"by": by, "subject": current_call().subject}
    move = without_unset({"date": date, "from": now.status, "to": status, **signed, "comment": reason})
    log = [*items_of(now.fields.get(LOG)), move]
    fields = without_unset({"status": status, **holding, "status_reason": reason, LOG: log})
    return Change(fields, [name for name in CLAIM_FIELDS if name not in fields])
