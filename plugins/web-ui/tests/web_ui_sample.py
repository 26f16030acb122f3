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


ITEMS = [
    ("Retry failed charges", "feature", "high", "payments"),
    ("Round tax per line, not per order", "bug", "critical", "tax"),
    ("Send a receipt by email", "feature", "medium", "email"),
    ("Keep the cart for a signed-out visitor", "improvement", "medium", "cart"),
    ("Refund part of an order", "feature", "high", "payments"),
    ("Show prices in the visitor's currency", "feature", "low", "cart"),
    ("Drop the old coupon table", "tech_debt", "low", "database"),
    ("Validate postcodes at the checkout", "improvement", "medium", "checkout"),
]


def add_work(place, agent):
    """Work in each lane, with a question, a lapsed claim, a review in a worktree and a memory that is outdated."""
    body = "A declined card ends the checkout at once.\n\n- [x] Try three times\n- [ ] Wait between tries"
    for title, kind, priority, label in ITEMS:
        given = {"title": title, "kind": kind, "priority": priority, "tags": [label]}
        made = agent.call("sw_create_backlog_item", **given, body=body if "Retry" in title else "")
        agent.call("sw_transition", item_id=made["id"], to_status="accepted")
    agent.call("task_create", kb_name="team", title="Renew the gateway certificate")
    agent.call("remember", text="The cart's total is in cents.", paths="shop/cart.py", kind="convention")
    git(place.root, "add", ".")
    git(place.root, "commit", "-m", "Plan the work")

    def update(session, item, action, by, text="", **more):
        session.call("work_update", id=item, action=action, by=by, text=text, **more)

    for item, name, minutes in (
        ("validate-postcodes-at-the-checkout", "agent-1", None),
        ("renew-the-gateway-certificate", "agent-1", None),
        ("send-a-receipt-by-email", "agent-3", 0.001),
        ("round-tax-per-line-not-per-order", "agent-1", 90),
    ):
        agent.call("work_claim", assignee=name, id=item, lease_minutes=minutes)
    update(agent, "validate-postcodes-at-the-checkout", "submit", "agent-1")
    update(agent, "validate-postcodes-at-the-checkout", "approve", "reviewer")
    update(agent, "renew-the-gateway-certificate", "move", "agent-1", "Needs a login.", status="blocked")
    update(agent, "round-tax-per-line-not-per-order", "ask", "agent-1", "Round half up, or half to even?")
    worktree = place.base / "retries"
    git(place.root, "worktree", "add", "-b", "retry-charges", str(worktree))
    with agent_in(place, worktree) as other:
        other.call("work_claim", assignee="agent-2", id="retry-failed-charges")
        retrying = "    for _ in range(3):\n        if paid := card.pay(amount):\n            return paid\n"
        source = FILES["shop/pay.py"].replace("    return card.pay(amount)\n", retrying)
        (worktree / "shop" / "pay.py").write_text(source)
        git(worktree, "commit", "-am", "Try a charge three times")
        update(other, "retry-failed-charges", "submit", "agent-2", "The wait is left for later.")
        other.call("work_claim", assignee="agent-2", id="refund-part-of-an-order")
        other.call("remember", text="The gateway declines a repeat within a second.", paths="shop/pay.py")
    (place.root / "shop" / "cart.py").write_text(FILES["shop/cart.py"] + "\n\nCURRENCY = 'EUR'\n")
