"""A small shop, with its code, its knowledge base and agents at work on it."""

from contextlib import contextmanager

from kernel.testing import open_host
from kernel_support import git

FILES = {
    "shop/__init__.py": "",
    "shop/pay.py": '"""Charge cards."""\n\n\ndef charge(card, amount):\n    return card.pay(amount)\n',
    "shop/cart.py": "from shop.pay import charge\n\n\ndef check_out(cart):\n    return charge(cart.card, cart.total)\n",
    "shop/web.py": "from shop.cart import check_out\n\n\ndef post(request):\n    return check_out(request.cart)\n",
    "tests/test_pay.py": "from shop.pay import charge\n\n\ndef test_charge(card):\n    assert charge(card, 1)\n",
    "kb/kb.yaml": "name: team\nkb_type: software\n",
    "kb/flow.svg": '<svg xmlns="http://www.w3.org/2000/svg" width="90" height="20"><circle r="20"/></svg>',
    "kb/payments.md": """---
title: How payments work
type: note
tags: [payments, guide]
date: 2026-03-02
rating: 7
---
A charge goes through `shop/pay.py`. See [[Refunds]], [the limits](refunds.md#limits) and [[Chargebacks]].

## Steps

![[flow.svg]]

| Step | Limit |
|---|--:|
| [[refunds\\|Refund]] | 30 |

## Example

```python
def total(cart):
    return sum(cart.prices)  # in cents
```

- [x] Documented
""",
    "kb/refunds.md": "---\ntitle: Refunds\ntype: note\ntags: [payments]\ndate: 2025-11-20\nrating: 3\n---\n"
    "## Limits\n\nWithin 30 days of a [[payments|payment]].\n",
}


def agent_in(place, root):
    return open_host("builtin", "pyrite-kb", "software-kb", root=root, home=place.home)


@contextmanager
def make_sample(place):
    """Yields a session on the project, which is at `place.root` afterwards."""
    place.root = place.root.rename(place.root.with_name("shop"))
    for name, text in FILES.items():
        (place.root / name).parent.mkdir(exist_ok=True)
        (place.root / name).write_text(text, "utf-8")
    git(place.root, "init", "-b", "main")
    with agent_in(place, place.root) as agent:
        agent.call("sw_new_adr", title="Retry a charge five times", status="accepted")
        agent.call(
            "sw_new_adr",
            title="Three attempts at most",
            decision="A fourth attempt gets the card blocked.",
            status="accepted",
            supersedes=["adr-0001"],
            paths=["shop/pay.py"],
        )
        git(place.root, "add", ".")
        git(place.root, "commit", "-m", "Charge cards at the checkout")
        yield agent
