"""Keep a whole reply under what its client takes. A client would cut the JSON in the middle, and not say so.

A reply that is too long gives up what is easiest to ask for again. First the tool is asked for a shorter page, so
that every count, offset and warning in it stays true. Then the bodies are cut, and last the largest other values.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from kernel.pipeline.budget import Budget
from kernel.pipeline.calls import Call
from kernel.pipeline.replies import Reply, finish

_TRIES = 8
_ROOM_FOR_MARKS = 200


@dataclass(frozen=True)
class ReplyLimit:
    size: int
    in_bytes: bool = False
    """For a client that counts tokens. Outside ASCII, those follow bytes better than characters."""

    @staticmethod
    def of(setting: int | None, client: str) -> "ReplyLimit | None":
        return ReplyLimit(setting) if setting else _BY_CLIENT.get(client)


_BY_CLIENT = {
    "gemini-cli-mcp-client": ReplyLimit(36_000),
    "codex-mcp-client": ReplyLimit(30_000, in_bytes=True),
    "claude-code": ReplyLimit(45_000, in_bytes=True),
}


def within_limit(
    intercept: Callable[[Call, Callable[[Call], Any]], Any],
    work: Callable[..., Any],
    call: Call,
    budget: Budget,
    limit: ReplyLimit | None,
    page_size: int | None,
) -> Reply:
    """Run `work` inside `intercept`, and finish its reply.

    `page_size` is the `limit` that the call has: 0 if the tool must not be asked for a shorter page.
    """
    own_warnings: list[str] = []

    def attempt(call: Call, **smaller_page: int) -> Any:
        """The warnings of an earlier attempt go, and those of `intercept` stay."""
        call._warnings[:] = others = [each for each in call._warnings if each not in own_warnings]
        result = work(call, **smaller_page)
        own_warnings[:] = call._warnings[len(others) :]
        return result

    result = intercept(call, attempt)
    if limit is None:
        return finish(result, replace(budget), call._warnings)
    draft = _Draft(result, budget, call, limit)
    if not draft.fits and page_size != 0 and (items := _items_in(draft.reply, page_size)):
        draft.shorten_page(items, lambda fewer: attempt(call, limit=fewer))
    draft.cut()
    return draft.reply


class _Draft:
    """A reply that is finished again, from less, until it fits. All its lengths are in characters."""

    def __init__(self, result: Any, budget: Budget, call: Call, limit: ReplyLimit) -> None:
        self._result, self._budget, self._call, self._limit = result, budget, call, limit
        self._cap: int | None = None
        self._finish()

    @property
    def fits(self) -> bool:
        return self._length <= self._room

    def shorten_page(self, items: int, ask_for: Callable[[int], Any]) -> None:
        """Give the bodies at most half of the room, and ask for as many items as fit in the rest."""
        self._budget = replace(self._budget, left=min(self._budget.left, self._room // 2))
        self._finish()
        while not self.fits and items > 1:
            share = (self._room - self._in_bodies) / max(self._length - self._in_bodies, 1)
            items = max(min(int(items * share * 0.95), items - 1), 1)  # items differ in size, so aim low
            self._result = ask_for(items)
            self._finish()

    def cut(self) -> None:
        """Cut the bodies down to a quarter of the room, and only then the other values."""
        for _ in range(_TRIES):
            if self.fits:
                return
            excess, quarter = self._length - self._room + _ROOM_FOR_MARKS, self._room // 4
            if self._in_bodies > quarter:
                self._budget = replace(self._budget, left=max(self._in_bodies - excess, quarter))
            else:
                self._cap = min(self._cap or self._length, self._length) - excess
            self._finish()

    def _finish(self) -> None:
        spent = replace(self._budget)
        self.reply = finish(self._result, spent, self._call._warnings, self._cap)
        text = self.reply.text
        counted = len(text.encode()) if self._limit.in_bytes else len(text)
        self._length, self._in_bodies = len(text), self._budget.left - spent.left
        self._room = self._limit.size * len(text) // max(counted, 1)


def _items_in(reply: Reply, asked: int | None) -> int:
    """The number of items in a page. If the reply does not say, the `limit` that was asked for."""
    data = reply.data if isinstance(reply.data, dict) else {}
    count = len(reply.data) if isinstance(reply.data, list) else data.get("count", data.get("limit"))
    return count if isinstance(count, int) and count else asked or 0
