"""Pyrite, whose tools have the names and arguments of ours. Its index is built by a command of its own."""

import json
import subprocess
from statistics import median

from driving import environment, seconds, started
from rival import BODY, CHANGE, FOUND, answer, chosen, timed

_STARTS = 3
_OUR_BODY_LIMIT = 20_000


def measure(program, collection, home, timeout):
    env, root = environment(home, HF_HUB_OFFLINE="1"), collection.root
    kbs = [{"name": folder.name, "path": str(folder)} for folder in sorted(root.iterdir())]
    (home / ".pyrite").mkdir()
    (home / ".pyrite" / "config.yaml").write_text(json.dumps({"knowledge_bases": kbs}))
    build = [program, "index", "build", "--no-embed"]
    try:
        index = seconds(
            subprocess.run, build, cwd=root, env=env, check=True, capture_output=True, timeout=timeout
        )
    except subprocess.TimeoutExpired:
        return {"index": f"over {timeout} s"}
    # In 0.24 `pyrite mcp` fails as it starts. This is the command that `pyrite mcp-setup` registers.
    server = [program.with_stem("pyrite-admin"), "mcp", "--tier", "write"]
    starts, restarts = [], []
    for _ in range(_STARTS):
        with started(server, root, env) as client:
            starts.append(client.age())
            if not answer(client, "kb_search", query=collection.word, mode="keyword")["results"]:
                raise AssertionError(f"Nothing was found for {collection.word!r}.")
            restarts.append(client.age())
    figures = {"index": index, "start": median(starts), "restart": median(restarts)}
    with started(server, root, env) as client:
        if (indexed := answer(client, "kb_stats")["total_entries"]) != len(collection.entries):
            raise AssertionError(f"Only {indexed} entries were indexed.")
        return figures | _calls(client, collection) | {"memory": client.megabytes()}


def _calls(client, collection):
    read, updated = chosen(collection)
    new = {"kb_name": collection.entries[0][0], "entry_type": "note", "body": BODY, "tags": ["benchmark"]}
    searches = [{"query": query, "mode": "keyword", "limit": 20} for query in collection.queries]
    gets = [{"kb_name": kb, "entry_id": each, "body_limit": _OUR_BODY_LIMIT} for kb, each in read]
    creates = [new | {"title": f"New note {number}"} for number in range(100)]
    updates = [
        {"kb_name": kb, "entry_id": each, "summary": f"{CHANGE} {n}"} for n, (kb, each) in enumerate(updated)
    ]
    return {
        "search": timed(client, "kb_search", searches, lambda reply: reply["results"], FOUND),
        "get": timed(client, "kb_get", gets, lambda reply: reply["entry"]["body"]),
        "create": timed(client, "kb_create", creates, lambda reply: reply["created"]),
        "update": timed(client, "kb_update", updates, lambda reply: reply["updated"]),
    }
