"""Find this pack's entries, and read their fields however a person spelled them."""

import re
from functools import lru_cache

from kernel import KernelError, ValidationFailed, current_call
from kernel.kit.dates import parse_date
from kernel_pyrite.api import Entry, KnowledgeBase, Reader, normal

ITEM = "backlog_item"
STANDARDS = ("standard", "programmatic_validation", "development_convention")


class Ambiguous(KernelError):
    code = "AMBIGUOUS"


def spellings(*types: str) -> list[str]:
    return sorted({name.replace("_", joint) for name in types for joint in "_- "})


def type_of(entry: Entry) -> str:
    return normal(entry.entry_type)


def of_type(reader: Reader, kb_name: str | None, *types: str) -> list[Entry]:
    return reader.entries(kb_name, entry_type=spellings(*types))


def backlog(reader: Reader, kb_name: str | None) -> list[Entry]:
    """The backlog items, oldest first, as they stand over all worktrees."""
    return reader.standing(of_type(reader, kb_name, ITEM))


def require_item(entry: Entry) -> Entry:
    if type_of(entry) != ITEM:
        raise ValidationFailed(
            f"{entry.id} has the type {entry.entry_type}, and is no backlog item.",
            suggestion="Use the task tools." if entry.entry_type == "task" else "Change it with kb_update.",
        )
    return entry


def get_item(reader: Reader, item_id: str, kb_name: str | None) -> Entry:
    return reader.standing([require_item(reader.get(item_id, kb_name))])[0]


def team_kbs(reader: Reader, kb_name: str | None) -> list[KnowledgeBase]:
    """The named knowledge base, else those that a team's work can be in."""
    kbs = reader.chosen(kb_name)
    if len(kbs) > 1:
        in_use = {entry.kb_name for entry in of_type(reader, None, ITEM, "adr")}
        kbs = [kb for kb in kbs if kb.kb_type == "software" or kb.name in in_use] or kbs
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


def key(entry: Entry, name: str) -> str:
    """The file's own spelling of a field, such as `Blocked-By`."""
    return name if name in entry.fields else _by_usual_name(tuple(entry.fields)).get(name, name)


@lru_cache(maxsize=1024)
def _by_usual_name(keys: tuple[str, ...]) -> dict[str, str]:
    return {normal(each): each for each in keys}


def text(entry: Entry, name: str) -> str:
    return entry.text(key(entry, name))


def texts(entry: Entry, name: str) -> list[str]:
    return entry.texts(spelled) if (spelled := key(entry, name)) in entry.fields else []


def word(entry: Entry, name: str) -> str:
    return normal(text(entry, name))


def ids_in(entry: Entry, name: str) -> list[str]:
    """The ids in a field, bare or as wikilinks."""
    return [bare for each in texts(entry, name) if (bare := each.strip("[]\"' ").partition("|")[0])]


def is_enforced(entry: Entry) -> bool:
    return word(entry, "enforced") in ("true", "yes", "y", "on", "1")


def day(entry: Entry, name: str) -> str:
    """YYYY-MM-DD. What is not certainly one date is shown as written, with a warning."""
    written = text(entry, name)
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
    """The number in an id or a file's name. `12-factors.md` and `2025-plans.md` only begin with one."""
    return number_in(name) if re.match(r"adr|0|(?!19|20)[0-9]{4}\D", name, re.IGNORECASE) else None


def adr_number(adr: Entry) -> int | None:
    names = (adr.id, adr.path.rpartition("/")[2])
    numbers = (number_in(text(adr, "adr_number")), *map(number_in_name, names))
    return next((number for number in numbers if number is not None), None)
