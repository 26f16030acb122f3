"""The fields that a claim or a move sets.

`own` is this worktree's copy of an entry, and `now` the same with the status of its newest copy in any worktree.
"""

import time
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from kernel import Conflict, ValidationFailed, current_call
from kernel.kit.paging import without_unset
from kernel_pyrite.model.entry import Entry, items_of
from kernel_pyrite.model.times import iso
from kernel_pyrite.workflow.tasks import lease_has_run_out
from kernel_pyrite.workflow.worktrees import CLAIM_FIELDS, last_move

MAX_LEASE_MINUTES = 525_600


class Change(NamedTuple):
    fields: dict[str, Any]
    remove: list[str]


def lease(minutes: float | None) -> dict[str, Any]:
    return {"lease_expires_at": iso(time.time() + minutes * 60)} if minutes else {}


def claimed(
    own: Entry, now: Entry, assignee: str, free: Collection[str], held: Sequence[str], minutes: float | None
) -> Change:
    if not (assignee := assignee.strip()):
        raise ValidationFailed("assignee is blank.", suggestion="Say who takes the work.", field="assignee")
    if minutes is not None and not 0 < minutes <= MAX_LEASE_MINUTES:
        raise ValidationFailed("A lease must be over 0 minutes and at most a year.", field="lease_minutes")
    minutes = int(minutes) if minutes and minutes == int(minutes) else minutes
    lapsed = now.status in held and lease_has_run_out(now)
    if now.status not in free and not lapsed:
        raise taken(now, claimed=False)
    reason = f"The lease of {now.text('assignee')} ran out." if lapsed else ""
    holding = {
        "assignee": assignee,
        "assigned_at": iso(time.time()),
        "lease_minutes": minutes,
        **lease(minutes),
    }
    return _change(own, now, held[0], assignee, reason, holding)


def moved(
    own: Entry, now: Entry, status: str, *, reason: str, by: str, release: bool, keep_lease: bool
) -> Change:
    holding = {} if release else {name: now.fields.get(name) for name in ("assignee", "assigned_at")}
    if keep_lease and not release:
        holding |= {"lease_minutes": now.number("lease_minutes"), **lease(now.number("lease_minutes"))}
    return _change(own, now, status, by or current_call().caller.name, reason, holding)


def taken(now: Entry, **details: Any) -> Conflict:
    holder, until = now.text("assignee"), now.text("lease_expires_at")
    told = [f"{now.id} is {now.status or 'without a status'}", holder and f"held by {holder!r}"]
    told += [until and f"on a lease until {until}", now.worktree and f"in the worktree {now.worktree}"]
    about = {
        "current_status": now.status,
        "assignee": holder,
        "lease_expires_at": until,
        "worktree": now.worktree,
    }
    return Conflict(
        ", ".join(filter(None, told)) + ".", suggestion="Take other work.", **without_unset(about), **details
    )


def _change(own: Entry, now: Entry, status: str, by: str, reason: str, holding: dict[str, Any]) -> Change:
    # Later than every move known in any worktree, even if the clock was set back.
    date = iso(max(time.time(), last_move(now.fields) + 0.002))
    signed = {"by": by, "subject": current_call().subject}
    move = without_unset({"date": date, "from": now.status, "to": status, **signed, "comment": reason})
    log = items_of(own.fields.get("status_change_log"))
    if elsewhere := [each for each in items_of(now.fields.get("status_change_log")) if each not in log]:
        # With the other worktree's moves in it, this copy is the whole history, and a merge can keep it alone.
        log = sorted([*log, *elsewhere], key=lambda each: last_move({"status_change_log": [each]}))
    log = [*log, move]
    fields = without_unset({"status": status, **holding, "status_reason": reason, "status_change_log": log})
    return Change(fields, [name for name in (*CLAIM_FIELDS, "status_reason") if name not in fields])
