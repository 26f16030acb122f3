"""basic-memory on the same collection. It rewrites the files that it indexes, so it gets a copy."""

import json
import random
import shutil
import time
from statistics import median

from driving import environment, seconds, started

_CALLS = 30
_SETTINGS = {
    "BASIC_MEMORY_NO_PROMOS": "1",  # which also turns its analytics off
    "BASIC_MEMORY_AUTO_UPDATE": "false",
    "BASIC_MEMORY_LOGFIRE_ENABLED": "false",
    "BASIC_MEMORY_FORCE_LOCAL": "true",
    "FASTMCP_CHECK_FOR_UPDATES": "off",
    "HF_HUB_OFFLINE": "1",
}


def measure(program, collection, timeout):
    """The figures that it has a counterpart for. Calls are timed only once its index is whole."""
    place = collection.root.with_name("rival")
    copy = shutil.copytree(collection.root, place / "notes")
    env = environment(place / "home", BASIC_MEMORY_HOME=str(copy), **_SETTINGS)
    server, files = [str(program), "mcp"], len(list(copy.rglob("*.md")))
    with started(server, copy, env) as client:
        while (indexed := _indexed(client)) < files and client.age() < timeout:
            time.sleep(5)
        figures = {"index": client.age(), "peak": client.megabytes(peak=True)}
    if indexed < files:
        return {"index": f"{indexed:,} entries in {figures['index']:.0f} s"}
    with started(server, copy, env) as client:
        figures["start"] = client.age()
        client.text("search_notes", query=collection.word, search_type="text")
        figures["restart"] = client.age()
        time.sleep(30)  # it checks its index after each start
        figures |= _calls(client, collection, [path.relative_to(copy) for path in sorted(copy.rglob("*.md"))])
        return figures | {"memory": client.megabytes()}


def _indexed(client):
    reply = client.text("search_notes", entity_types=["entity"], page_size=1, output_format="json")
    return json.loads(reply)["total"] if reply.startswith("{") else 0  # prose, until its first pass ends


def _calls(client, collection, paths):
    def timed(tool, calls, **common):
        return median(seconds(client.text, tool, **arguments, **common) for arguments in calls)

    notes = [{"identifier": path.as_posix()} for path in random.Random(0).sample(paths, _CALLS)]
    queries = [{"query": query} for query in collection.queries[:_CALLS]]
    titles = [{"title": f"Another note {number}"} for number in range(_CALLS)]
    return {
        "search": timed("search_notes", queries, search_type="text", page_size=20),
        "get": timed("read_note", notes),
        "create": timed("write_note", titles, content="A decision and its reasons. " * 40, directory="new"),
        "update": timed("edit_note", notes, operation="append", content="Changed."),
    }
