"""Where agents' instruction files are: CLAUDE.md, AGENTS.md, and the rule folders of Claude Code and Cursor."""

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from kernel_notes.source.tree import join

PERSONAL = "claude.local.md"
_NAMES = ("agents.override.md", "agents.md", "claude.md", PERSONAL, "gemini.md", ".cursorrules")
_IN_RULE_FOLDER = re.compile(r"(?:^|/)\.(?:claude|cursor)/rules/.+\.mdc?$", re.IGNORECASE)
_MEMORY = re.compile(r"(?:^|/)(?:\.serena/memories|\.claude/(?:agent-)?memory)/.+\.md$", re.IGNORECASE)
_MOST_FOLDERS = 200


def is_rule_file(path: str) -> bool:
    return path.rpartition("/")[2].lower() in _NAMES or bool(_IN_RULE_FOLDER.search(path))


def is_memory_file(path: str) -> bool:
    """Whether it is one of Serena's or Claude Code's memories."""
    return bool(_MEMORY.search(path))


def rule_files(root: Path, folder: str, warn: Callable[[str], None] = lambda _: None) -> Iterator[str]:
    """Those that belong to `folder`, committed or not. Any may be a symlink, and lead anywhere."""
    names = _listing(root / folder)
    yield from (join(folder, name) for name in names if name.lower() in _NAMES)
    for tool in (join(folder, name) for name in (".claude", ".cursor") if name in names):
        yield from (join(tool, name) for name in _listing(root / tool) if name.lower() == "claude.md")
        pending, seen = [join(tool, "rules")], set[str]()
        for place in pending:
            real = os.path.realpath(root / place)
            if real not in seen and Path(real).is_relative_to(root):
                if len(seen) == _MOST_FOLDERS:
                    warn(f"{pending[0]} has over {_MOST_FOLDERS} folders. Rules in the rest are left out.")
                    break
                seen.add(real)
                paths = [join(place, name) for name in _listing(root / place)]
                yield from filter(_IN_RULE_FOLDER.search, paths)
                pending += [path for path in paths if os.path.isdir(root / path)]  # noqa: PTH112


def plain_rule_files(root: Path) -> frozenset[str]:
    """Those of the whole project that the index should hold, whether or not git has them."""
    paths = (path for path in rule_files(root, "") if path.lower() != PERSONAL)
    return frozenset(path for path in paths if os.path.realpath(root / path) == str(root / path))


def _listing(folder: Path) -> list[str]:
    try:
        return sorted(name for name in os.listdir(folder) if name.isprintable())  # noqa: PTH208
    except (OSError, ValueError):
        return []
