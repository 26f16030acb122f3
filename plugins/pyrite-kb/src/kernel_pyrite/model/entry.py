"""Entries and links as the rest of the pack sees them."""

import hashlib
import json
import re
import unicodedata
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any

from kernel.kit.text import fold, printable

_DEFAULT_STATUS = {"task": "open", "event": "confirmed"}
_LONGEST_SLUG = 80


@dataclass(frozen=True)
class Entry:
    """One markdown file of a knowledge base."""

    id: str
    kb_name: str
    entry_type: str
    title: str
    path: str
    """From the knowledge base's folder, with `/`."""
    version: str
    """Names the file's exact bytes."""
    created_at: str
    """As the file says, else the time that it was last saved. So is `updated_at`."""
    updated_at: str
    fields: Mapping[str, Any]
    """The frontmatter, with the keys under `metadata` lifted to the top."""
    _body: str | Callable[[], str] = field(default="", repr=False, compare=False)
    worktree: str = ""
    """Set by `standing`, if the status comes from another git worktree."""

    @cached_property
    def body(self) -> str:
        return self._body if isinstance(self._body, str) else self._body()

    @cached_property
    def status(self) -> str:
        """In lower case with underscores, however the file spells it."""
        return normal(self.written_status)

    @property
    def written_status(self) -> str:
        return self.text("status") or _DEFAULT_STATUS.get(self.entry_type, "")

    @property
    def holder(self) -> str:
        """Who the entry is assigned to, or "" for nobody."""
        return ", ".join(self.texts("assignee")) if self.text("assignee") else ""

    @property
    def tags(self) -> list[str]:
        return list(dict.fromkeys(tag.removeprefix("#") or tag for tag in self.texts("tags")))

    @property
    def importance(self) -> int | float:
        number = self.number("importance")
        return 5 if number is None else number

    @property
    def key(self) -> int:
        return key_of(self.kb_name, self.path)

    def text(self, name: str) -> str:
        """A field as text, or "" if it is unset or an empty list."""
        value = self.fields.get(self.field_name(name))
        return "" if value in ([], {}) else text_of(value).strip()

    def texts(self, name: str) -> list[str]:
        """A field as a list of texts. `a` is one item, and `a, b` is two."""
        return texts_of(self.fields.get(self.field_name(name)))

    def number(self, name: str) -> int | float | None:
        """A field as a number, quoted or not. None if it is none."""
        return number_of(self.fields.get(self.field_name(name)))

    def ids(self, name: str) -> list[str]:
        """The ids in a field, bare or as wikilinks."""
        return [bare for each in self.texts(name) if (bare := each.strip("[]\"' ").partition("|")[0])]

    def field_name(self, name: str) -> str:
        """The file's own spelling of a field, such as `Due-Date` for `due_date`."""
        return name if name in self.fields else _spellings(tuple(self.fields)).get(name, name)

    def matches(self, where: Mapping[str, Any]) -> bool:
        """Whether each named field has that value or one of those values, in any letter case. A list must hold it."""
        for name, wanted in where.items():
            values = {name_key(each) for each in (self.text(name), *self.texts(name), *self.ids(name))}
            choices = wanted if isinstance(wanted, list | tuple | set) else [wanted]
            if values.isdisjoint(name_key(text_of(each)) for each in choices):
                return False
        return True


@lru_cache(maxsize=4096)
def _spellings(keys: tuple[str, ...]) -> dict[str, str]:
    return {normal(key): key for key in keys}


@dataclass(frozen=True)
class Ref:
    """One end of a link. `path` is empty where the link leads nowhere."""

    id: str
    kb_name: str
    title: str = ""
    entry_type: str = ""
    path: str = ""


@dataclass(frozen=True)
class Link:
    """A link as its source states it."""

    source: Ref
    target: Ref
    relation: str
    note: str = ""

    @property
    def resolved(self) -> bool:
        return bool(self.target.path)


def key_of(kb_name: str, path: str) -> int:
    """A file's number in the index. It follows from the name, so it is the same after a rebuild."""
    return int.from_bytes(hashlib.blake2b(f"{kb_name}\0{path}".encode(), digest_size=8).digest()) >> 1


def normal(word: str) -> str:
    """One spelling for `In Progress`, `in-progress` and `in_progress`."""
    return "_".join(word.casefold().replace("-", " ").split())


def name_key(name: str) -> str:
    """What a link's target and an entry's names are compared by."""
    return " ".join(unicodedata.normalize("NFC", name).casefold().replace("\0", " ").split())


def slug(title: str) -> str:
    """The id that a title gives."""
    bare = "".join(c for c in unicodedata.normalize("NFKD", title) if not unicodedata.combining(c))
    made = re.sub(r"[^a-z0-9]+", "-", bare.lower()).strip("-")
    if len(made) > _LONGEST_SLUG:
        made = made[:_LONGEST_SLUG].rsplit("-", 1)[0]
    return made or f"entry-{digest(title)}"


def lost_in_slug(title: str) -> str:
    """The letters and signs of a title that its slug drops."""
    return "".join(re.findall(r"[^\W\x00-\x7f]|(?<=[\w+])[+#]", fold(title)))


def digest(text: str) -> str:
    return hashlib.sha1(text.encode(), usedforsecurity=False).hexdigest()[:8]


def text_of(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    from kernel.kit.frontmatter import as_text

    return as_text(value)


def texts_of(value: Any) -> list[str]:
    if isinstance(value, str) and value.startswith('["'):  # some tools save a list as JSON text
        with suppress(ValueError, RecursionError):
            value = [printable(text_of(item)) for item in json.loads(value)]
    items = value if isinstance(value, list) else text_of(value).split(",")
    return [text for item in items if (text := text_of(item).strip())]


def number_of(value: Any) -> int | float | None:
    if isinstance(value, str) and re.fullmatch(r"\s*[-+]?[0-9]{1,15}(\.[0-9]{1,15})?\s*", value):
        return float(value) if "." in value else int(value)
    return value if isinstance(value, int | float) and not isinstance(value, bool) else None


def mapping_of(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def items_of(value: Any) -> list[Any]:
    """A value that should have been a list, whatever its items are."""
    return value if isinstance(value, list) else [] if value in (None, "") else [value]
