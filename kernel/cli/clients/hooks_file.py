"""A client's file of hooks, and the handlers in it that run `kernel hook`."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from kernel.cli.clients.config_file import ClientFile
from kernel.cli.clients.known import Hooks
from kernel.errors import Unreadable
from kernel.kit import jsonc

_OURS = re.compile(r"""(?:^|[\s/\\'"])kernel(?:\.exe)?['"]?\s+hook(?:\s|$)""")
_Place = list[str | int]


class HooksFile(ClientFile):
    """Raises `Unreadable` for a file that does not parse, which is then never written."""

    def __init__(self, path: Path, hooks: Hooks) -> None:
        super().__init__(path)
        self._hooks = hooks
        self.has_ours = any(self._handlers(self._source.text))

    def set(self, command: str | None, *, dry_run: bool) -> bool:
        """Have each of our events run `command`, or with None nothing of ours. True if that is a change."""
        text = self._with(command) if command else self._without()
        if (changed := text != self._source.text) and not dry_run:
            is_empty = not command and re.fullmatch(r'\s*\{\s*("version": 1\s*)?\}\s*', text)
            self._write(None if is_empty else text)
        return changed

    def _with(self, command: str) -> str:
        text, hooks = self._source.text, self._hooks
        if hooks.flat and "version" not in jsonc.load(text):
            text = jsonc.assign(text, ["version"], 1)
        present = dict(self._handlers(text))
        for place, old in present.items():  # the user's own matcher and time-out stay
            if old != command:
                text = jsonc.assign(text, [*place, "command"], command)
        for event, matcher in hooks.events.items():
            if all(place[1] != event for place in present):
                handler = {"command": command, "timeout": hooks.timeout}
                item: dict[str, Any] = {"matcher": matcher} if matcher else {}
                item |= handler if hooks.flat else {"hooks": [{"type": "command"} | handler]}
                if count := len(_events(text).get(event, ())):
                    text = jsonc.assign(text, ["hooks", event, count], item)
                else:
                    text = jsonc.assign(text, ["hooks", event], [item])
        return text

    def _without(self) -> str:
        text = self._source.text
        while found := next(self._handlers(text), None):
            # What holds nothing else goes too: the group, the event, and `hooks` itself.
            place, data = list(found[0]), jsonc.load(text)
            while len(place) > 1 and (len(place) == 4 or len(_at(data, place[:-1])) == 1):
                place.pop()
            text = jsonc.remove(text, place)
        return text

    def _handlers(self, text: str) -> Iterator[tuple[tuple[str | int, ...], str]]:
        """The place and the command of each of ours."""
        for event, items in _events(text).items():
            for number, item in enumerate(items if isinstance(items, list) else ()):
                inner = item.get("hooks") if isinstance(item, dict) else None
                places: list[tuple[_Place, Any]] = [([], item)]
                places += [
                    (["hooks", n], each) for n, each in enumerate(inner if isinstance(inner, list) else ())
                ]
                for place, handler in places:
                    if isinstance(handler, dict) and _OURS.search(command := str(handler.get("command"))):
                        yield ("hooks", event, number, *place), command
            if event in self._hooks.events and not isinstance(items, list):
                raise Unreadable(
                    f"It does not hold {event} as a list of hooks.", suggestion="Fix it by hand."
                )


def _events(text: str) -> dict[str, Any]:
    data = jsonc.load(text)
    if not isinstance(data, dict) or not isinstance(data.get("hooks"), dict | None):
        raise Unreadable("It does not hold hooks as an object of events.", suggestion="Fix it by hand.")
    return data.get("hooks") or {}


def _at(data: Any, place: _Place) -> Any:
    for step in place:
        data = data[step]
    return data
