"""Give one item a rank beside another's, and change as few files as possible."""

from collections.abc import Sequence

from kernel_pyrite.api import Entry
from kernel_software.workflow import is_settled, priority, rank

STEP = 100
_HALF = STEP // 2


def beside(item: Entry, anchor: Entry, items: Sequence[Entry], *, after: bool) -> dict[str, int]:
    """The new ranks by id, the item's first."""
    peers = [
        each
        for each in items
        if each.id != item.id
        and rank(each)
        and (each.id == anchor.id or (priority(each) == priority(anchor) and not is_settled(each)))
    ]
    peers.sort(key=rank)
    if not rank(anchor):
        last = int(rank(peers[-1])) if peers else 0
        # The ranked come before the unranked, so an item can only follow an anchor that has a rank.
        return {item.id: last + STEP, anchor.id: last + _HALF} if after else {item.id: last + _HALF}
    place = [each.id for each in peers].index(anchor.id) + after
    low = rank(peers[place - 1]) if place else 0
    high = rank(peers[place]) if place < len(peers) else low + STEP
    for wanted in (max(int(rank(anchor)) + (_HALF if after else -_HALF), 1), int(low + high) // 2):
        if low < wanted < high:
            return {item.id: wanted}
    order = [*peers[:place], item, *peers[place:]]
    spread = {each.id: STEP * n for n, each in enumerate(order, 1) if each is item or rank(each) != STEP * n}
    return {item.id: spread[item.id]} | spread
