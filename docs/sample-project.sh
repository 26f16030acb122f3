#!/bin/sh
# Makes ./shop, the small git repository that the manual's examples use.
set -e
mkdir shop
cd shop
mkdir -p shop tests doc/adr backlog/tasks

printf '# Shop\n\nA small web shop.\n' > README.md
printf '.ai-notes/\n.worktrees/\n__pycache__/\n' > .gitignore

cat > shop/cards.py <<'END'
class Card:
    def is_expired(self):
        """Whether its last day is past."""
END

cat > shop/pay.py <<'END'
from shop.cards import Card


def charge(card: Card, cents):
    assert cents > 0, "a charge must be positive"
    return not card.is_expired()
END

echo 'from shop import pay' > shop/cart.py
echo 'from shop import pay' > tests/test_pay.py

# A decision record, as adr-tools writes it.
cat > doc/adr/0001-whole-cents.md <<'END'
# 1. Money is whole cents

## Status

Accepted

## Decision

Never a float in `shop/pay.py`.
END

# Two tasks, as Backlog.md writes them.
printf 'project_name: Shop\nstatuses: [To Do, In Progress, Done]\n' > backlog/config.yml

cat > "backlog/tasks/task-1 - Retry-failed-charges.md" <<'END'
---
id: TASK-1
title: Retry failed charges
status: To Do
assignee: []
---

A timeout in `shop/pay.py` loses the order.

## Acceptance Criteria
<!-- AC:BEGIN -->
- [ ] #1 A failed charge is tried again
- [ ] #2 The tries end
<!-- AC:END -->
END

cat > "backlog/tasks/task-2 - Tell-the-customer.md" <<'END'
---
id: TASK-2
title: Tell the customer
status: To Do
dependencies: [TASK-1]
---
END

git init -q -b main
git add -A
git commit -qm "Start the shop"
