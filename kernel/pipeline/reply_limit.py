"""Keep a whole reply under what its client takes. A client would cut the JSON in the middle, and not say so."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from kernel.pipeline.budget import Budget
from kernel.pipeline.calls import Call
from kernel.pipeline.replies import Reply, finish

_TRIES = 8


@dataclass(frozen=True)
class ReplyLimit:
    size: int
    in_bytes: bool = False
    """For a client that counts tokens. Outside ASCII, those follow bytes better than characters."""

    @staticmethod
    def of(setting: int | None, client: str) -> "ReplyLimit | None":
        return ReplyLimit(setting) if setting else _BY_CLIENT.get(client)

    def share_of(self, reply: Reply) -> float:
        """The fraction of `reply` that fits: 1 or more if all of it does."""
        return self.size / max(len(reply.text.encode() if self.in_bytes else reply.text), 1)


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
    """Run `work`. If its reply is too long, ask for a shorter page, then cut the bodies, then the longest values."""
    own_warnings: list[str] = []

    def attempt(call: Call, **smaller_page: int) -> Any:
        """The warnings of an earlier attempt go, and those of `intercept` stay."""
        call._warnings[:] = others = [each for each in call._warnings if each not in own_warnings]
        result = work(call, **smaller_page)
        own_warnings[:] = call._warnings[len(others) :]
        return result

    result = intercept(call, attempt)
    reply, bodies = _finish(result, budget, call)
    if limit is None or limit.share_of(reply) >= 1:
        return reply
    page_size = 0 if page_size == 0 else _items_in(reply, page_size)
    if page_size:
        # The tool itself ends the page, so that every count, offset and warning in it stays true.
        budget = replace(budget, left=min(budget.left, int(len(reply.text) * limit.share_of(reply) / 2)))
        reply, bodies = _finish(result, budget, call)
        while limit.share_of(reply) < 1 and page_size > 1:
            rows = len(reply.text) - bodies
            room = len(reply.text) * limit.share_of(reply) - bodies
            page_size = max(min(int(page_size * 0.95 * room / max(rows, 1)), page_size - 1), 1)
            result = attempt(call, limit=page_size)
            reply, bodies = _finish(result, budget, call)
    return _cut(result, budget, call, limit, reply, bodies)


def _cut(result: Any, budget: Budget, call: Call, limit: ReplyLimit, reply: Reply, bodies: int) -> Reply:
    cap = None
    for _ in range(_TRIES):
        if (share := limit.share_of(reply)) >= 1:
            break
        excess = int(len(reply.text) * (1 - share)) + 200
        if bodies > limit.size // 4:
            budget = replace(budget, left=max(bodies - excess, limit.size // 4))
        else:
            cap = min(cap or len(reply.text), len(reply.text)) - excess
        reply, bodies = _finish(result, budget, call, cap)
    return reply


def _finish(result: Any, budget: Budget, call: Call, cap: int | None = None) -> tuple[Reply, int]:
    """The reply, and how many of its characters are bodies."""
    spent = Budget(budget.default, budget.maximum, budget.left)
    return finish(result, spent, call._warnings, cap), budget.left - spent.left


def _items_in(reply: Reply, asked: int | None) -> int:
    """The number of items in a page. If the reply does not say, the `limit` that was asked for."""
    data = reply.data if isinstance(reply.data, dict) else {}
    count = len(reply.data) if isinstance(reply.data, list) else data.get("count", data.get("limit"))
    return count if isinstance(count, int) and count else asked or 0
