"""A tracker over stdio, with a handshake. It starts at once, and its argument says how it misbehaves."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path


def answer(how, log):
    if how == "hangs":
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        log.with_suffix(".called").touch()
        time.sleep(60)
    if how == "crashes once" and len(log.read_text().split()) == 1:
        sys.exit(3)
    body = {"floods": "x" * 200_000, "cuts an emoji": "\ud83d"}.get(how, f"Token {os.environ.get('TOKEN')}")
    item = {
        "id": "a",
        "body": body,
        "variables": " ".join(sorted(os.environ)),
        "arguments": json.dumps(sys.argv[3:]),
    }
    return {"content": [], "structuredContent": {"items": [item | {"folder": str(Path.cwd())}]}}


def serve(how, log):
    pids = [os.getpid()]
    if how in ("hangs", "leaves a child"):
        pids.append(subprocess.Popen([sys.executable, "-c", "import time; time.sleep(60)"]).pid)
    with log.open("a") as file:
        print(*pids, file=file)
    if how == "refuses":
        sys.exit(f"The token {os.environ['TOKEN']} is wrong")
    print("Tracker is running on stdio", flush=True)
    for request in (each for each in map(json.loads, sys.stdin) if "id" in each):
        reply = {"error": {"code": -32601, "message": "Method not found"}}
        if request["method"] == "initialize":
            about = {"protocolVersion": "2025-11-25", "serverInfo": {"name": "tracker", "version": "1"}}
            reply = {"result": about | {"capabilities": {"tools": {}}}}
        elif request["method"] == "tools/list":
            reply = {"result": {"tools": [{"name": "list_items", "inputSchema": {"type": "object"}}]}}
        elif request["method"] == "tools/call":
            reply = {"result": answer(how, log)}
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"]} | reply), flush=True)


if __name__ == "__main__":
    serve(sys.argv[1], Path(sys.argv[2]))
