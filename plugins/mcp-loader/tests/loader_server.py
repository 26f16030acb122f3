"""A paged issue tracker behind the SDK's real Streamable HTTP server, on loopback."""

import inspect
import json
import socket
import threading
import time
from contextlib import contextmanager

import mcp_types as types
import uvicorn
from mcp.server.lowlevel import Server
from starlette.responses import JSONResponse

LATER = "2024-06-01T00:00:00Z"
"""After the time of any `ticket`."""


def ticket(number, **more):
    stamp = f"2024-01-{1 + number // 24:02}T{number % 24:02}:00:00Z"
    return {"id": f"T-{number}", "title": f"Ticket {number}", "body": "Text", "updatedAt": stamp} | more


def tickets(count):
    return [ticket(number) for number in range(1, count + 1)]


def text_result(text, **more):
    return types.CallToolResult(content=[types.TextContent(text=text)], **more)


class Tracker:
    """`answer` maps arguments to a payload or a result. `gate` may answer an HTTP request in the server's place."""

    url = None

    def __init__(self):
        self.reset()

    def reset(self):
        self.items, self.calls, self.requests = [], [], []
        self.answer, self.gate, self.era = self.page, None, "modern"
        self.tools = [types.Tool(name="list_items", input_schema={"type": "object"})]
        self.more_tools = None

    def page(self, arguments):
        rows = [
            each for each in self.items if "since" not in arguments or each["updatedAt"] > arguments["since"]
        ]
        start = int(arguments.get("cursor", 0))
        end = start + arguments.get("limit", 100)
        return {"items": rows[start:end], "nextCursor": str(end) if end < len(rows) else None}

    async def call_tool(self, context, params):
        self.calls.append(params.arguments)
        self.tool = params.name
        result = self.answer(params.arguments)
        result = await result if inspect.isawaitable(result) else result
        if isinstance(result, types.CallToolResult):
            return result
        return text_result(
            json.dumps(result), structured_content=result if isinstance(result, dict) else None
        )

    def guarded(self, app):
        async def guard(scope, receive, send):
            if scope["type"] != "http":
                return await app(scope, receive, send)
            headers = {name.decode(): value.decode() for name, value in scope["headers"]}
            request = headers | {"method": scope["method"], "query": scope["query_string"].decode()}
            self.requests.append(request)
            # Each era turns the other's first request away, as a server that knows only one does.
            modern = headers.get("mcp-protocol-version", "") >= "2026"
            refusal = self.gate and self.gate(request)
            if not refusal and modern != (self.era == "modern"):
                error = {"code": -32000, "message": "Bad Request: unsupported protocol version"}
                refusal = JSONResponse({"jsonrpc": "2.0", "id": None, "error": error}, 400)
            return await (refusal or app)(scope, receive, send)

        return guard


@contextmanager
def running(tracker):
    async def list_tools(context, params):
        return types.ListToolsResult(tools=tracker.tools, next_cursor=tracker.more_tools)

    app = Server("tracker", on_list_tools=list_tools, on_call_tool=tracker.call_tool).streamable_http_app()
    config = uvicorn.Config(tracker.guarded(app), log_level="critical", timeout_graceful_shutdown=1)
    server = uvicorn.Server(config)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        tracker.url = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        while thread.is_alive() and not server.started:
            time.sleep(0.01)
        try:
            yield tracker
        finally:
            server.should_exit = True
            thread.join(10)
