"""Which of a file's rows an edit may have changed, so that the others are neither made nor compared."""

from collections.abc import Collection
from typing import NamedTuple

from kernel.kit.frontmatter import Document
from kernel_pyrite.model.entry import Entry, leaves
from kernel_pyrite.model.fields.values import DERIVED, field_key
from kernel_pyrite.model.links import may_link
from kernel_pyrite.model.parsing import Parsed

_MOST_NAMES = 500


class Outdated(NamedTuple):
    """The rows that are costly to make. By default, all of them."""

    text: bool = True
    links: bool = True
    fields: Collection[str] | None = None
    """The names in the table `field`."""


ALL = Outdated()


class Edited(NamedTuple):
    """What a writer knows of a file that it has saved: the entry that it read there, and what it wrote."""

    before: Entry | None
    after: Parsed

    def between(self, indexed: str | None, found: str) -> tuple[Document | None, Outdated]:
        """The parsed file and the outdated rows, as far as these two versions are the ones that the writer saw."""
        if found != self.after.entry.version:
            return None, ALL
        if not self.before or indexed != self.before.version:
            return self.after.document, ALL
        return self.after.document, _outdated(self.before, self.after.entry)


def _outdated(before: Entry, after: Entry) -> Outdated:
    old, new = before.fields, after.fields
    changed = {
        name: [old.get(name), new.get(name)]
        for name in {*old, *new}
        if repr(old.get(name)) != repr(new.get(name))  # as texts, since 1 equals True
    }
    names = {*DERIVED, *map(field_key, changed), *(field_key(name) for name, _ in leaves(changed))}
    is_new_text = before.body != after.body
    return Outdated(
        is_new_text, is_new_text or may_link(changed), names if len(names) <= _MOST_NAMES else None
    )
