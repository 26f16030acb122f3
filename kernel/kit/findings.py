"""What a pack answers to `kernel_search` and `kernel_brief`, the two hooks through which packs answer together.

Implement either with `@hookimpl`. Both run inside the caller's call, so its scopes apply as in a tool.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

__all__ = ["Finding", "Focus", "Section"]

Section = Literal["feedback", "overview", "branch", "code", "tests", "impact", "rules", "work", "related"]
"""What a reviewer has said; what the project is; where the branch left off; where to work; what to run; what the
files reach; what governs them; open work on them; other matches."""


@dataclass(frozen=True)
class Finding:
    """One item of a search or a brief, with the call that reads more: `tool` with `arguments`."""

    id: str
    title: str
    kind: str
    """A word for what it is, such as adr, task, file or demo."""
    tool: str
    arguments: Mapping[str, Any] = field(default_factory=dict)
    text: str = ""
    """The passage that matched, or what a reader of the brief must know. A few lines at most."""
    why: str = ""
    """In a brief: why it is there, such as "names src/pay.py"."""
    section: Section = "related"
    weight: float = 0.5
    """In a brief, from 0 to 1: about 0.9 for a direct mention of a file, 0.6 for one link away, 0.3 for a topic."""
    source: str | None = None
    """The real path of the file behind it, so that a file which two packs serve is shown once."""
    symbols: tuple[str, ...] = ()
    """What the file at `source` defines, such as `Card.charge`. The brief then asks what is known of these too."""
    likeness: float = 0
    """In a search, from 0 to 1: how well it matches by meaning. It counts as that share of the words shown."""


@dataclass(frozen=True)
class Focus:
    """What a brief is about. `paths` are relative to the project's root, with `/`, and may be folders or gone."""

    paths: tuple[str, ...] = ()
    topic: str = ""
    """At most 1,000 characters. Of a longer text it is the headline."""
    text: str = ""
    """All that the caller gave as the topic, which may be a whole bug report."""
    symbols: tuple[str, ...] = ()
    """What the files in focus define, such as `shop/cards.py::Card.charge`."""
    overview: bool = False
    """The caller named nothing and has changed nothing, and so wants to know what the project is."""
    general: bool = False
    """The caller named nothing, so `paths` are the files that have changed."""
