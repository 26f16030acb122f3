"""Call every tool on the stored-format fixtures, and list the keys of each reply."""

import shutil

from loader_server import Tracker, running, tickets
from notes_support import LIBRARY
from surface import CHECKOUT

from kernel import KernelError
from kernel_support import Place, git

FIXTURES = {
    "sample": "pyrite-kb/tests/fixtures/kb",
    "team": "software-kb/tests/fixtures/0.1",
    ".ai-notes": "notes/tests/fixtures/notes-0.1",
    ".branxa": "branxa-context/tests/fixtures/store",
}
FILES = LIBRARY | {
    "team/kb.yaml": "name: team\nkb_type: software\ntypes:\n  edge: {edge_type: true, description: A tie}\n",
    "team/pay.md": "---\ntitle: Pay\ntype: component\npath: src/core\nkind: module\nowner: ana\n---\nFees.\n",
    "team/lint.md": "---\ntitle: Lint\ntype: programmatic_validation\ncheck_command: lint\ncategory: api\n---\n",
    "team/names.md": "---\ntitle: Names\ntype: development_convention\ncategory: coding\n---\n",
    "team/goal.md": "---\ntitle: Goal\ntype: milestone\n---\n[[retry-payments]]\n",
    "sample/broken.md": "---\ntitle: [\n---\n",
    "vault/releases/one.md": "---\nartist: A\ntitle: B\nstage: Idea\n---\n",
    "ARCHITECTURE.md": "# Design\n\n## Rules\n\n- src/web must not import src/core\n- Keep src/gone.ts small\n",
    "src/core/limits.ts": "export const MAX_LOANS = 5\n",
}
KB, TEAM = {"kb_name": "sample"}, {"kb_name": "team"}
POLICY, TASK, ITEM = KB | {"entry_id": "retry-policy"}, KB | {"task_id": "ship"}, TEAM | {"item_id": "refund"}
FEES = {"file_path": "src/core/fees.ts"}
EVENT = {
    "entry_type": "event",
    "title": "Retry day",
    "date": "2025-01-31",
    "location": "Oslo",
    "tags": ["a/b"],
}
NEW_ITEM = TEAM | {"title": "Refund", "kind": "feature", "epic": "money", "paths": ["src/core/fees.ts"]}
CALLS = [
    *((name, {}) for name in ("get_index", "list_repos", "branxa_resume", "branxa_log", "notes_generate")),
    *((name, FEES) for name in ("get_file_note", "get_impact")),
    ("notes_annotate", FEES | {"text": "Fines are in cents."}),
    *((name, {}) for name in ("get_architecture_context", "get_governance_context", "get_divergences")),
    ("search_by_criticality", {"threshold": 0}),
    ("search", {"query": "fine"}),
    ("get_domain", {"domain": "src"}),
    ("get_business_rules", {"path": "src/core/limits.ts"}),
    ("branxa_save", {"message": "Halfway", "nextSteps": "Finish"}),
    *((name, {}) for name in ("ping", "list_demos", "list_releases", "loader_sync", "loader_sources")),
    ("add_demo", {"artist": "Kiko", "track": "Dawn"}),
    ("loader_read", {"id": tickets(1)[0]["id"]}),
    ("kb_create", KB | EVENT | {"body": "See [[retry-policy]] and [[nothing]]."}),
    ("kb_create", KB | {"entry_type": "note", "title": "Trial", "dry_run": True}),
    ("kb_bulk_create", KB | {"entries": [{"title": "Retry twice"}, {"title": "Retry policy"}]}),
    ("task_create", KB | {"title": "Plan", "due_date": "2025-01-01"}),
    ("task_create", KB | {"title": "Ship", "dependencies": ["plan"]}),
    ("task_decompose", KB | {"parent_id": "ship", "children": [{"title": "Pack"}]}),
    ("task_claim", TASK | {"assignee": "ana", "lease_minutes": 30}),
    ("task_claim", TASK | {"assignee": "bo"}),
    ("task_update", TASK | {"status": "in_progress"}),
    ("task_checkpoint", TASK | {"message": "Half done", "confidence": 0.5, "partial_evidence": ["plan"]}),
    *((f"task_{name}", TASK) for name in ("status", "subtree", "blocked_by", "critical_path", "release")),
    ("task_ancestors", KB | {"task_id": "pack"}),
    ("task_next", KB | {"assignee": "bo"}),
    ("task_next", KB | {"assignee": "bo", "tag": "none"}),
    *((f"kb_{name}", KB) for name in ("orient", "schema", "list_entries", "recent", "timeline", "tags")),
    *((f"kb_{name}", KB) for name in ("qa_validate", "qa_status", "find_overdue", "index_sync")),
    *((name, {}) for name in ("kb_orient", "kb_list", "kb_stats", "list_edge_types", "kb_index_job_status")),
    ("task_list", KB),
    ("kb_tags", KB | {"tree": True}),
    ("kb_search", {"query": "retry", "mode": "keyword"}),
    *((f"kb_{name}", POLICY) for name in ("get", "read_body", "backlinks", "qa_assess")),
    ("kb_get", POLICY | {"body_limit": 3}),
    ("kb_get", KB | {"entry_id": "retry-polic"}),
    ("kb_discover_neighbors", POLICY | {"mode": "keyword"}),
    ("kb_batch_suggest", {"source_kb": "sample", "target_kb": "team"}),
    ("kb_batch_read", {"entries": [POLICY, KB | {"entry_id": "nothing"}]}),
    ("kb_find_by_status", {"status": "open"}),
    ("kb_find_by_assignee", {"assignee": "bo"}),
    ("kb_find_by_location", {"location": "oslo"}),
    ("kb_update", POLICY | {"summary": "Three tries", "colour": "red"}),
    ("kb_edit", POLICY | {"action": "append", "text": "Then stop."}),
    ("kb_link", {"source_id": "retry-twice", "source_kb": "sample", "target_id": "retry-policy"}),
    ("kb_rename", POLICY | {"new_id": "retries"}),
    ("kb_delete", KB | {"entry_id": "retries"}),
    ("undo", {}),
    *(("kb_manage", KB | {"action": action}) for action in ("discover", "validate", "show_schema")),
    ("kb_manage", KB | {"action": "add_type", "type_name": "recipe", "type_def": {"description": "A dish"}}),
    ("kb_manage", KB | {"action": "remove_type", "type_name": "recipe"}),
    ("kb_manage", KB | {"action": "set_schema", "schema": {"policies": {}}}),
    ("kb_registry_add", {"name": "more", "path": "elsewhere/more"}),
    *((f"kb_registry_{name}", {"name": "more"}) for name in ("reindex", "health", "remove")),
    ("kb_commit", {"kb": "sample", "message": "Notes"}),
    ("kb_push", {"kb": "sample"}),
    ("sw_new_adr", TEAM | {"title": "Charge later", "supersedes": ["2"], "paths": ["src/core"]}),
    ("sw_create_backlog_item", TEAM | {"title": "Money", "kind": "epic"}),
    ("sw_create_backlog_item", NEW_ITEM),
    ("sw_prioritize", TEAM | {"item_ids": ["refund", "money"]}),
    ("sw_transition", ITEM | {"to_status": "done"}),
    ("sw_transition", ITEM | {"to_status": "accepted"}),
    *((f"sw_{name}", TEAM) for name in ("pull_next", "refine")),
    ("sw_check_ready", ITEM),
    ("sw_claim", ITEM | {"assignee": "ana", "lease_minutes": 30}),
    ("sw_claim", ITEM | {"assignee": "bo"}),
    ("sw_log", ITEM | {"summary": "Began"}),
    ("sw_submit", ITEM),
    ("sw_review_queue", TEAM),
    ("sw_review", ITEM | {"outcome": "changes_requested", "reviewer": "bo", "feedback": "Add a test"}),
    ("sw_context_for_item", ITEM),
    ("sw_epic_detail", TEAM | {"epic_id": "money"}),
    ("sw_backlog", TEAM | {"group_by": "epic"}),
    *((f"sw_{name}", TEAM) for name in ("adrs", "components", "standards", "validations", "conventions")),
    *((name, TEAM) for name in ("sw_backlog", "sw_epics", "sw_milestones", "sw_board", "kb_orient")),
    ("project_brief", {"paths": ["src/core/fees.ts"], "topic": "retry"}),
    ("search_all", {"query": "retry"}),
    ("history", {}),
]


def replies(folder):
    """The type of each key of each reply, by names such as `reply 3 kb_get: entry.tags[]`."""
    place, found = Place(folder), {}
    with running(Tracker()) as tracker:
        tracker.answer = lambda _: {"items": tickets(2)}
        _make_project(place, tracker.url)
        flags = ("--tier", "admin", "--vault", "vault", "--vault-local-commits", "--sources", "sources.yaml")
        with place.serve(*flags, env={"VAULT_WRITE_PAT": "", "NO_PROXY": "127.0.0.1"}) as server:
            for number, (tool, arguments) in enumerate(CALLS):
                try:
                    reply = server.call(tool, **arguments)
                except KernelError as error:
                    reply = {error.code: error.to_dict()}
                found |= _keys(f"reply {number} {tool}: ", reply)
    return found


def _make_project(place, tracker_url):
    for name, fixture in FIXTURES.items():
        shutil.copytree(CHECKOUT / "plugins" / fixture, place.root / name)
    sources = f"id: issues\npath: ./issues\nloader: {{kind: mcp, config: {{url: '{tracker_url}'}}}}\n"
    demo = (CHECKOUT / "plugins/berbotu-vault/tests/fixtures/demo.md").read_text("utf-8")
    for name, text in (FILES | {"sources.yaml": sources, "vault/demos/demo.md": demo}).items():
        (place.root / name).parent.mkdir(parents=True, exist_ok=True)
        (place.root / name).write_text(text, "utf-8")
    (place.home / ".gitconfig").write_text("[user]\nname = Test\nemail = test@example.invalid\n")
    git(place.base, "init", "--bare", "origin.git")
    git(place.root, "init", "-b", "main")
    git(place.root, "remote", "add", "origin", str(place.base / "origin.git"))
    git(place.root, "add", ".")
    git(place.root, "commit", "-m", "Start")


def _keys(name, value):
    if isinstance(value, dict):
        for key, item in value.items():
            if key not in ("warnings", "suggestion"):  # these come and go with the wording
                yield from _keys(f"{name}.{key}", item)
    elif isinstance(value, list):
        yield f"{name}[]", {}
        for item in (each for each in value if isinstance(each, dict | list)):
            yield from _keys(f"{name}[]", item)
    else:
        yield name, {"type": "number" if type(value) in (int, float) else type(value).__name__}
