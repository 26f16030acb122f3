"""A small project with one of each kind of file that people and other tools save."""

import json

from kernel.testing import open_host
from kernel_support import Place

PACKS = ("builtin", "pyrite-kb", "software-kb", "notes", "branxa-context", "mcp-loader")
TASK = "backlog/tasks/task-1 - Retry.md"
_ISSUES = [
    {"id": "bd-1", "title": "Café menu", "status": "open", "priority": 1, "issue_type": "bug"}
    | {"labels": ["pay"], "description": "In `src/pay.py`.", "created_at": "2025-01-31"},
    {"id": "bd-2", "title": "Later", "status": "in_progress", "assignee": "kim", "created_at": "2025-01-31"}
    | {"dependencies": [{"depends_on_id": "bd-1", "type": "blocks"}], "comments": [{"text": "Soon."}]},
    {"id": "bd-3", "title": "Deleted", "status": "tombstone"},
]
_CANVAS = {"nodes": [{"type": "file", "file": "Kiln.md"}, {"type": "text", "text": "See [[Ada]]"}]}
FILES = {
    "src/pay.py": "LIMIT = 5\ndef pay(amount):\n    if amount > LIMIT:\n        raise ValueError('too much')\n",
    "src/shop.py": "from pay import pay\ndef buy():\n    pay(1)\n",
    "tests/test_pay.py": "from pay import pay\n",
    "kb/kb.yaml": "name: kb\nkb_type: software\n",
    "kb/a.md": "---\ntitle: A\ntags: [x]\ndate: 2025-01-31\n---\n## Part\n\nSee [[b]] and `src/pay.py`. ^one\n",
    "kb/b.md": "---\ntitle: B\ntype: task\nstatus: open\n---\n## Acceptance Criteria\n\n- [ ] It works\n",
    "kb/c.md": "---\ntitle: C\ntype: backlog_item\nstatus: accepted\nkind: epic\nlinks: [a]\n---\n- [ ] Text.\n",
    "kb/memories/cents.md": "---\nid: cents\ntitle: Whole cents\ntype: memory\nkind: gotcha\n"
    "paths: [src/pay.py]\nsupersedes: [floats]\n---\nAmounts are whole cents.\n",
    "kb/memories/floats.md": "---\nid: floats\ntitle: Floats\ntype: memory\npaths: [src/pay.py]\n---\nFloats.\n",
    "kb/.work/b/20250131T093000-question-aaaaaa.md": "---\nitem: b\nkind: question\n"
    "date: 2025-01-31T09:30:00.000Z\nby: ana\n---\nHow often?\n",
    "doc/adr/0001-queue.md": "# 1. Queue\n\nDate: 2025-01-31\n\n## Status\n\n"
    "Superseded by [2. Retry](0002-retry.md)\n\n## Decision\n\nQueue in `src/pay.py`.\n",
    "doc/adr/0002-retry.md": "---\nstatus: accepted\ndate: 2025-01-31\n---\n# Retry\n\n"
    "## Decision Outcome\n\nRetry in `src/pay.py`, naïvely.\n",
    "doc/adr/0003-log.md": "# Log\n\n- Status: proposed\n- Date: 2025-01-31\n- Tags: ops\n\n"
    "## Decision Outcome\n\nLog it.\n\n## Links\n\n- Amends [Retry](0002-retry.md)\n",
    "doc/adr/template.md": "# Title\n\n- Status: proposed\n",
    "backlog/archive/tasks/task-3 - Old.md": "---\nid: task-3\ntitle: Old\n---\n",
    "backlog/config.yml": "statuses: [Ideas, To Do, In Progress, Review, Done]\ndefault_status: To Do\n",
    TASK: "---\nid: task-1\ntitle: Retry\nstatus: To Do\nassignee: []\nreporter: @pat\n"
    "created_date: '2025-01-31'\nupdated_date: '2025-01-31'\nlabels: [pay]\npriority: high\n---\n\n"
    "## Description\n\nChange `src/pay.py` for the café.\n\n"
    "## Acceptance Criteria\n<!-- AC:BEGIN -->\n- [ ] #1 It ends\n<!-- AC:END -->\n\n"
    "## Implementation Notes\n\nBegun.\n",
    "backlog/tasks/task-2 - Tell.md": "---\nid: task-2\ntitle: Tell\nstatus: In Progress\nassignee: [@kim]\n"
    "created_date: '2025-01-31'\ndependencies: [task-1]\nparent_task_id: task-1\nordinal: 2\n"
    "modified_files: [src/shop.py]\n---\n",
    "backlog/decisions/decision-1 - Mail.md": "---\nid: decision-1\ntitle: Mail\nstatus: accepted\n"
    "date: '2025-01-31'\n---\n## Decision\n\nBy mail.\n",
    ".beads/issues.jsonl": "".join(f"{json.dumps(each, ensure_ascii=False)}\n" for each in _ISSUES),
    "AGENTS.md": "# Rules\n\n<!-- draft -->\nNever round. See @docs/style.md\n",
    "docs/style.md": "Short lines, no clichés.\n",
    ".cursor/rules/py.mdc": "---\ndescription: Types: strict\nglobs: **/*.py\nalwaysApply: false\n---\nNo any.\n",
    ".cursor/rules/all.mdc": "---\ndescription: All\nalwaysApply: true\n---\nBe brief.\n",
    ".claude/rules/web.md": '---\npaths:\n  - "web/**/*.{css,ts}"\n---\nNo inline styles.\n',
    ".serena/memories/deploy.md": "# Deploys\n\nThey go through the zeppelin queue.\n",
    ".claude/memory/flaky.md": "---\nname: flaky\ndescription: A test\n---\nThe zeppelin test is flaky.\n",
    "wiki/kb.yaml": "name: wiki\nlanguage: english\nexclude: [drafts/]\n",
    "wiki/.obsidian/app.json": '{\n"userIgnoreFilters": ["Old/"]\n}\n',
    "wiki/.obsidian/daily-notes.json": '{\n"format": "DD.MM.YYYY"\n}\n',
    "wiki/Old/Gone.md": "Excluded.\n",
    "wiki/31.01.2025.md": "Fired the [[Kiln#Heat]].\n",
    "wiki/Ada.md": "alias:: Quill\ntype:: person\n\n## Relations\n\n- works at [[Kiln]] (daily)\n",
    "wiki/Kiln.md": '---\ndirector: "[[Ada]]"\nseen: 2025-01-31\n---\nA #film/short.\n\nrating:: 8\n\n'
    "## Heat\n\n- [ ] Watch it again\n\n%%\nMine.\n%%\n",
    "wiki/Board.canvas": json.dumps(_CANVAS, indent=1),
    "kernel.toml": '[mcp-loader]\nsources = ["sources.yaml"]\n',
    # Nothing syncs it, and its address is on loopback in case something does.
    "sources.yaml": "preset: github-issues\nrepository: acme/shop\nurl: http://127.0.0.1:9/mcp\nmaxPages: 3\n",
}


class Sample(Place):
    def open(self, root=None):
        return open_host(*PACKS, root=root or self.root, home=self.home)
