"""Entries and links as the rest of the pack sees them."""

import hashlib
import json
import re
import unicodedata
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any

from kernel.kit.text import fold, printable

_DEFAULT_STATUS = {"task": "open", "event": "confirmed"}
_LONGEST_SLUG, _DEEPEST = 80, 4
WIKILINK = re.compile(r"!?\[\[([^\[\]|#^\n]++)[^\[\]|\n]*+(?:\|([^\[\]\n]*+))?\]\]")
"""A wikilink in a field's value. The groups are its target and its label."""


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
    """A hash of the file's exact bytes."""
    created_at: str
    """As the file says, else the time that it was last saved. So is `updated_at`."""
    updated_at: str
    fields: Mapping[str, Any]
    """The frontmatter, with the keys under `metadata` lifted to the top, and the body's `key:: value` lines."""
    _body: str | Callable[[], str] = field(default="", repr=False, compare=False)
    worktree: str = ""
    """Set by `standing`, if the status comes from another git worktree."""
    body_tags: tuple[str, ...] = field(default=(), metadata={"internal": True})
    """The `#tags` in its text, if it is in a vault. `tags` includes them."""
    branch: str = ""
    """The branch of `worktree`. Alone, it is a branch or a stash that no worktree has checked out."""
    unmerged: bool = False
    """Whether the file itself is only in `worktree` or on `branch`."""

    @property
    def elsewhere(self) -> str:
        """`worktree` or `branch` in words, such as "on the branch retries". Empty if it has neither."""
        if self.worktree:
            return f"in the worktree {self.worktree}"
        return f"on the branch {self.branch}" if self.branch else ""

    @cached_property
    def body(self) -> str:
        return self._body if isinstance(self._body, str) else self._body()

    @property
    def decision(self) -> str:
        """The text under the heading Decision or Decision Outcome, else one that begins so. "" if there is none."""
        from kernel.kit.markdown import Markdown

        text = self.body
        if "decision" not in text.lower():
            return ""
        page = Markdown(text)
        begin_so = [each for each in page.headings if re.match(r"(?i)decision\b(?! drivers)", each.text)]
        exact = [each for each in begin_so if each.text.lower() in ("decision", "decision outcome")]
        return text[slice(*page.section((exact or begin_so)[0]))].strip("\r\n") if begin_so else ""

    @cached_property
    def status(self) -> str:
        """In lower case with underscores, however the file spells it."""
        return normal(self.written_status)

    @property
    def written_status(self) -> str:
        words = map(unlinked, items_of(self.fields.get(self.field_name("status"))))
        return ", ".join(filter(None, words)) or _DEFAULT_STATUS.get(self.entry_type, "")

    @property
    def holder(self) -> str:
        """Who the entry is assigned to, or "" for nobody."""
        return ", ".join(self.texts("assignee")) if self.text("assignee") else ""

    @property
    def tags(self) -> list[str]:
        stated = dict.fromkeys(unlinked(tag.removeprefix("#")) or tag for tag in self.texts("tags"))
        known = set(map(name_key, stated)) if self.body_tags else ()
        return [*stated, *(tag for tag in self.body_tags if name_key(tag) not in known)]

    @property
    def importance(self) -> int | float:
        number = self.number("importance")
        return 5 if number is None else number

    @cached_property
    def key(self) -> int:
        return key_of(self.kb_name, self.path)

    def text(self, name: str) -> str:
        """A field as text, or "" if it is unset or an empty list."""
        value = self.fields.get(self.field_name(name))
        return "" if value in ([], {}) else text_of(value).strip()

    def texts(self, name: str) -> list[str]:
        """A field as a list of texts. `a` is one item, and `a, b` is two."""
        value = self.fields.get(self.field_name(name))
        return [] if value is None else texts_of(value)

    def number(self, name: str) -> int | float | None:
        """A field as a number, quoted or not. None if it is unset or not a number."""
        return number_of(self.fields.get(self.field_name(name)))

    def ids(self, name: str) -> list[str]:
        """The ids in a field, bare or as wikilinks."""
        return [bare for each in self.texts(name) if (bare := each.strip("[]\"' ").partition("|")[0])]

    def field_name(self, name: str) -> str:
        """The file's own spelling of a field, such as `Due-Date` for `due_date`."""
        return name if name in self.fields else self._spellings.get(name, name)

    @cached_property
    def _spellings(self) -> dict[str, str]:
        return _spellings(tuple(self.fields))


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
    sections: tuple[str, ...] = ()
    """The headings and `^blocks` of the target that it points to."""

    @property
    def resolved(self) -> bool:
        return bool(self.target.path)


def types_of(entry: Entry) -> list[str]:
    """A vault's notes may list several types. The first is the entry's own."""
    return [unlinked(each).lower() for each in items_of(entry.fields.get("type"))] or [entry.entry_type]


def is_archived(entry: Entry) -> bool:
    return entry.text("lifecycle").lower() == "archived"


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
    if type(value) is int:
        return str(value)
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


def unlinked(value: Any) -> str:
    """A value that should have been one word. Of a list it is the first item, and of `[[a/b|c]]` it is `b`."""
    while isinstance(value, list):
        value = value[0] if value else None
    text = "" if value == {} else text_of(value).strip()
    link = WIKILINK.match(text) if "[[" in text else None
    return link[1].rpartition("/")[2].strip() if link else text


def leaves(fields: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """Each single value with its field's name. One inside an object is named as in `review.state`."""
    waiting = list(fields.items())[::-1]
    while waiting:
        name, value = waiting.pop()
        if isinstance(value, list):
            waiting += [(name, item) for item in reversed(value)]
        elif isinstance(value, dict):
            deep = name.count(".") >= _DEEPEST
            waiting += [(name if deep else f"{name}.{key}", item) for key, item in reversed(value.items())]
        elif value is not None and value != "":
            yield name, value


def flag(value: Any, default: bool = False) -> bool:
    """A value as a boolean. YAML's `yes` and `off` arrive here as text."""
    return default if value is None else text_of(value).strip().lower() in ("true", "yes", "on", "1")


def mapping_of(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def items_of(value: Any) -> list[Any]:
    """A value that should have been a list, whatever its items are."""
    return value if isinstance(value, list) else [] if value in (None, "") else [value]
