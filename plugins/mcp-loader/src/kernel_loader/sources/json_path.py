r"""Dotted paths into JSON. A number indexes a list, `*` takes every member, and `\.` is a dot in a name."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any


@lru_cache(maxsize=1024)
def steps(path: str) -> tuple[str, ...]:
    return tuple(step.replace("\\.", ".") for step in re.split(r"(?<!\\)\.", path))


def joined(names: Iterable[str]) -> str:
    return ".".join(name.replace(".", "\\.") for name in names)


def read(value: Any, path: str) -> Any:
    """What is at `path`, or None."""
    return _follow(value, steps(path))


def has(value: Any, path: str) -> bool:
    """Whether `path` ends at a key of an object, even if its value is null."""
    route = steps(path)
    holder = _follow(value, route[:-1])
    return isinstance(holder, dict) and route[-1] in holder


def place(holder: dict[str, Any], path: str, value: Any) -> None:
    """Put `value` at `path`, making the objects on the way. Raises `ValueError` if another value is in the way."""
    *parents, last = steps(path)
    for step in parents:
        holder = holder.setdefault(step, {})
        if not isinstance(holder, dict):
            raise ValueError(f"the argument {path!r} lies inside {step!r}, which has a value of its own")
    holder[last] = value


def flattened(value: Any) -> list[Any]:
    """The members of what several `*` found, in one list."""
    if isinstance(value, list):
        return [each for member in value for each in flattened(member)]
    return [] if value is None else [value]


def _follow(value: Any, route: tuple[str, ...]) -> Any:
    for at, step in enumerate(route):
        if isinstance(value, dict):
            if step == "*" and step not in value:
                return _follow(list(value.values()), route[at:]) or None
            value = value.get(step)
        elif not isinstance(value, list):
            return None
        elif step == "*":
            return [found for member in value if (found := _follow(member, route[at + 1 :])) is not None]
        elif re.fullmatch(r"[0-9]{1,9}", step) and int(step) < len(value):
            value = value[int(step)]
        else:
            return None
    return value
