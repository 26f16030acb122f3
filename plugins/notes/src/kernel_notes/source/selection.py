"""Which files get a note, and which are only in the graph."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Literal

from kernel import ValidationFailed
from kernel_notes.source.config import FILE_NAMES, Config
from kernel_notes.source.roles import COMPONENTS, is_test
from kernel_notes.source.tree import Tree, exists, is_source

Role = Literal["noted", "test", "linked"]
"""A linked file is in the graph, since it imports or is imported, but has no note."""
_BUILT = ("dist", "build", "coverage")
_OF_SOURCE = ("__init__.py", "pom.xml", "Cargo.toml", "tsconfig.json")
_LINKED = re.compile(r"\.d\.[cm]?ts$|\.config\.[cm]?[jt]s$")
_REPEATED_WILDCARD = re.compile(r"[+*]\((?:[^)]*[*?(]|(?=[^)]*\[)[^)]*\|)")
_ABOUT_TESTS = re.compile(r"(?<![a-z])(?:tests?|specs?|conftest)(?![a-z])|Test")


def matcher(patterns: Sequence[str]) -> Callable[[str], bool]:
    """Whether a path, or a folder above it, fits one of the globs."""
    from wcmatch import glob

    cleaned = [each.replace("\\", "/").removeprefix("./").rstrip("/") for each in patterns]
    for each in cleaned:  # these take exponential time
        if each.count("*") + len(re.findall(r"[?+@!]\(", each)) > 10:
            fault = "has over 10 stars and groups"
        elif _REPEATED_WILDCARD.search(each):
            fault = "repeats a group that has a wildcard"
        else:
            continue
        raise ValidationFailed(f"The glob {each[:100]!r} {fault}.", suggestion="Simplify it.")
    flags = glob.GLOBSTAR | glob.BRACE | glob.EXTGLOB | glob.NEGATE | glob.DOTGLOB | glob.FORCEUNIX
    try:
        return glob.compile([*cleaned, *(f"{each}/**" for each in cleaned)], flags=flags, limit=10_000).match
    except Exception as error:  # noqa: BLE001 (wcmatch keeps the class of its errors private)
        raise ValidationFailed(f"The globs cannot be used: {error}.", suggestion="Simplify them.") from None


@dataclass(frozen=True)
class _Rules:
    include: tuple[str, ...] | None
    exclude: tuple[str, ...] | None
    built: tuple[str, ...]
    suffixes: tuple[str, ...]


@lru_cache(maxsize=16)
def _role_finder(rules: _Rules) -> Callable[[str], Role | None]:
    exclude = rules.exclude or ()
    included = None if rules.include is None else matcher(rules.include)
    excluded = matcher(exclude) if exclude else None
    # braito's users exclude tests to keep them from having notes. They must still be in the graph.
    dropped = matcher([each for each in exclude if not _ABOUT_TESTS.search(each)]) if exclude else None

    @cache
    def role(path: str) -> Role | None:
        is_built = path.startswith(rules.built) and not path.endswith(".go")
        if is_built or path in FILE_NAMES or not is_source(path, rules.suffixes):
            return None
        if is_test(path):
            return None if dropped and dropped(path) else "test"
        if _LINKED.search(path) or path.endswith(COMPONENTS):
            return "linked"
        if excluded and excluded(path):
            return None
        return "noted" if included is None or included(path) else "linked"

    return role


def role_of(tree: Tree, config: Config) -> Callable[[str], Role | None]:
    built = [f"{name}/" for name in _BUILT if not any(exists(tree.root / name / mark) for mark in _OF_SOURCE)]
    include, exclude = (None if each is None else tuple(each) for each in (config.include, config.exclude))
    return _role_finder(_Rules(include, exclude, tuple(built) if exclude is None else (), tree.suffixes))


def select(tree: Tree, config: Config) -> dict[str, Role]:
    role = role_of(tree, config)
    return {path: found for path in sorted(tree.files) if (found := role(path))}


def taken_for_builds(tree: Tree, config: Config, roles: dict[str, Role]) -> list[str]:
    """The source files that were left out only because their top folder has a name such as `build`."""
    tops = tuple(f"{name}/" for name in _BUILT) if config.exclude is None else ()
    return sorted(
        path for path in tree.files if path.startswith(tops) and tree.is_source(path) and path not in roles
    )
