"""What the stand-ins for GitHub, Jira, Confluence and Notion share: their records, and a REST API on loopback."""

import json
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

START = datetime(2024, 1, 1, tzinfo=UTC)


@dataclass
class Record:
    number: int
    updated: datetime
    text: str
    comments: list[str] = field(default_factory=list)

    @property
    def title(self):
        return f"Don't round {self.number} <twice>"


class Service:
    """`tool` answers as the MCP server does, and `rest` as the service behind it."""

    def __init__(self, count, step=timedelta(hours=1)):
        self.records = {n: Record(n, START + n * step, f"Text of {n}") for n in range(1, count + 1)}
        self.opened = set()
        """The records that a further call was made for."""

    def edit(self, number, text):
        newest = max(each.updated for each in self.records.values())
        record = self.records.setdefault(number, Record(number, newest, text))
        record.text, record.updated = text, newest + timedelta(minutes=1)
        return record

    def open(self, number):
        self.opened.add(int(number))
        return self.records[int(number)]

    def by_time(self):
        return sorted(self.records.values(), key=lambda each: each.updated)


@contextmanager
def rest_api(service):
    """The address at which `service.rest(path, parameters)` gives a reply, or a status and a reply."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            address, body = urlsplit(self.path), self.rfile.read(int(self.headers.get("content-length", 0)))
            reply = 401, {"message": "Unauthorized"}
            if self.headers.get("authorization"):
                reply = service.rest(address.path, dict(parse_qsl(address.query)) | json.loads(body or "{}"))
            status, reply = reply if isinstance(reply, tuple) else (200, reply)
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(reply).encode())

        do_POST = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
