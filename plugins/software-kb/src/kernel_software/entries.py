"""Find this pack's entries, and read their fields however a person spelled them."""

import re

from kernel import KernelError, ValidationFailed, current_call
from kernel.kit.dates import parse_date
from kernel_pyrite.api import Entry, KnowledgeBase, Reader, normal

ITEM = "backlog_item"
STANDARDS = ("standard", "programmatic_validation", "development_convention")


class Ambiguous(KernelError):
    code = "AMBIGUOUS"


def type_of(entry: Entry) -> str:
    return normal(entry.entry_type)


def backlog(reader: Reader, kb_name: str | None) -> list[Entry]:
    """The backlog items, oldest first, each with its latest status in any worktree."""
    if len(kbs := reader.chosen(kb_name)) == 1:  # blockers and epics are looked up among the same entries
        return [item for item in reader.work.items(kbs[0].name) if type_of(item) == ITEM]
    return reader.standing(reader.entries(kb_name, entry_type=ITEM))


def require_item(entry: Entry) -> Entry:
    if type_of(entry) != ITEM:
        work = "Use the work tools."
        fixes = {"task": "Use the task tools.", "backlog_task": work, "bead": work}
        raise ValidationFailed(
            f"{entry.id} has the type {entry.entry_type}, and is not a backlog item.",
            suggestion=fixes.get(entry.entry_type, "Change it with kb_update."),
        )
    return entry


def get_item(reader: Reader, item_id: str, kb_name: str | None) -> Entry:
    return reader.standing([require_item(reader.get(item_id, kb_name))])[0]


def team_kbs(reader: Reader, kb_name: str | None) -> list[KnowledgeBase]:
    """The named knowledge base, else those that a team's work can be in."""
    kbs = [kb for kb in reader.chosen(kb_name) if kb_name or kb.source != "project"]
    if len(kbs) > 1:
        in_use = {entry.kb_name for entry in reader.entries(entry_type=(ITEM, "adr"))}
        named = [kb for kb in kbs if kb.source != "vault"]
        kbs = [kb for kb in kbs if kb.kb_type == "software" or kb.name in in_use] or named or kbs
    return kbs


def one_kb(reader: Reader, kb_name: str | None) -> KnowledgeBase:
    kbs = team_kbs(reader, kb_name)
    if len(kbs) != 1:
        raise Ambiguous(
            "Several knowledge bases could be meant." if kbs else "There is no knowledge base.",
            suggestion="Give kb_name." if kbs else "Run `kernel kb init --template software`.",
            candidate_kbs=[kb.name for kb in kbs],
        )
    return kbs[0]


def word(entry: Entry, name: str) -> str:
    return normal(entry.text(name))


def is_enforced(entry: Entry) -> bool:
    return word(entry, "enforced") in ("true", "yes", "y", "on", "1")


def day(entry: Entry, name: str) -> str:
    """YYYY-MM-DD. What is not certainly one date is shown as written, with a warning."""
    written = entry.text(name)
    try:
        return written and parse_date(written).isoformat()
    except ValidationFailed as error:
        current_call().warn(f"The {name} of {entry.id}: {error}")
        return written


def number_in(name: str) -> int | None:
    """The ADR number that a text such as `7`, `#7` or `ADR-0007` begins with."""
    found = re.match(r"(?:adr[-_ ]?|#)?([0-9]{1,9})(?![^\W_])", name, re.IGNORECASE)
    return int(found[1]) if found else None


def number_in_name(name: str) -> int | None:
    """The ADR number in an id or a file's name. The digits of `12-factors.md` and `2025-plans.md` are not one."""
    return number_in(name) if re.match(r"adr|0|(?!19|20)[0-9]{4}\D", name, re.IGNORECASE) else None


def adr_number(adr: Entry) -> int | None:
    names = (adr.id, adr.path.rpartition("/")[2])
    numbers = (number_in(adr.text("adr_number")), *map(number_in_name, names))
    return next((number for number in numbers if number is not None), None)
