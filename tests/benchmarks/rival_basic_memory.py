"""basic-memory, which indexes in the background once its server runs, and rewrites the files as it does."""

import json
import time

from driving import environment, started
from rival import BODY, CHANGE, FOUND, answer, chosen, timed, wait_until_idle

_SETTINGS = {
    "BASIC_MEMORY_NO_PROMOS": "1",  # which also turns its analytics off
    "BASIC_MEMORY_AUTO_UPDATE": "false",
    "BASIC_MEMORY_LOGFIRE_ENABLED": "false",
    "BASIC_MEMORY_FORCE_LOCAL": "true",
    "FASTMCP_CHECK_FOR_UPDATES": "off",
    "HF_HUB_OFFLINE": "1",
}
_JSON = {"output_format": "json"}
_BY_WORDS = {"search_type": "text", "page_size": 20} | _JSON


def measure(program, collection, home, timeout):
    root, count = collection.root, len(collection.entries)
    server, env = [str(program), "mcp"], environment(home, BASIC_MEMORY_HOME=str(root), **_SETTINGS)
    with started(server, root, env) as client:
        while (indexed := _indexed(client)) < count and client.age() < timeout:
            time.sleep(2)
        figures = {"index": client.age(), "peak": client.megabytes(peak=True)}
        if indexed < count:
            return {"index": f"{indexed:,} entries in {figures['index']:.0f} s"}
        wait_until_idle(client, timeout)
    with started(server, root, env) as client:
        figures["start"] = client.age()
        if not answer(client, "search_notes", query=collection.word, **_BY_WORDS)["results"]:
            raise AssertionError(f"Nothing was found for {collection.word!r}.")
        figures["restart"] = client.age()
        return figures | _calls(client, collection, timeout) | {"memory": client.megabytes()}


def _indexed(client):
    reply = client.text("search_notes", entity_types=["entity"], page_size=1, **_JSON)
    return json.loads(reply)["total"] if reply.startswith("{") else 0  # prose, until its first pass ends


def _calls(client, collection, timeout):
    paths = {path.stem: path.relative_to(collection.root) for path in collection.root.rglob("*.md")}
    read, updated = (
        [{"identifier": paths[each].as_posix()} | _JSON for _, each in entries]
        for entries in chosen(collection)
    )
    searches = [{"query": query} | _BY_WORDS for query in collection.queries]
    new = {"content": BODY, "directory": collection.entries[0][0], "tags": ["benchmark"]} | _JSON
    creates = [new | {"title": f"New note {number}"} for number in range(100)]
    updates = [each | {"operation": "append", "content": f"{CHANGE} {n}"} for n, each in enumerate(updated)]

    def once_idle(*arguments):
        wait_until_idle(client, timeout)  # it checks its index after a start, and goes on after a write
        return timed(client, *arguments)

    return {
        "search": once_idle("search_notes", searches, lambda reply: reply["results"], FOUND),
        "get": once_idle("read_note", read, lambda reply: reply["content"]),
        "create": once_idle("write_note", creates, lambda reply: reply["action"] == "created"),
        "update": once_idle("edit_note", updates, lambda reply: not reply["fileCreated"]),
    }
