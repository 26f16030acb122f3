"""GitHub's Contents API on loopback, as its documentation and public reports describe it.

It keeps its files in a real bare repository, so its commits can be pulled and reverted.
"""

import base64
import binascii
import json
import os
import subprocess
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

TOKEN = "github_pat_not_a_real_token_0123456789"
REPO = "label/vault"
MOVED = f"is at {'a' * 40} but expected {'b' * 40}"


@dataclass
class Fault:
    """What one request meets. With `lands`, it is carried out all the same."""

    status: int | str
    """Or "hang", "drop" or "trickle"."""
    message: str = ""
    headers: dict = field(default_factory=dict)
    lands: bool = False
    then: object = None
    raw: bytes | None = None


class GitHub(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self, bare):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.bare, self.url = bare, f"http://127.0.0.1:{self.server_port}/api/v3"
        self.requests, self.faults = [], {"GET": [], "PUT": []}
        self.stopping = threading.Event()
        self.git("init", "--bare", "-b", "main", str(bare))

    def git(self, *args, data=b"", index=None):
        env = os.environ | {"GIT_DIR": str(self.bare), "GIT_INDEX_FILE": index or "index"}
        done = subprocess.run(["git", *args], input=data, capture_output=True, env=env)
        return None if done.returncode else done.stdout.decode().removesuffix("\n")

    def text(self, path, branch="main"):
        return self.git("show", f"{branch}:{path}")

    def subjects(self, branch="main"):
        return self.git("log", "--format=%s", branch).split("\n")

    def sent(self, method):
        return [each for each in self.requests if each["method"] == method]

    def find(self, revision):
        return self.git("rev-parse", "--verify", "--quiet", revision)

    def get(self, path, query):
        ref = query.get("ref", ["main"])[0]
        if not self.find(ref):
            return 404, {"message": f"No commit found for the ref {ref}"}
        if not (sha := self.find(f"{ref}:{path}")):
            return 404, {"message": "Not Found"}
        if self.git("cat-file", "-t", sha) == "tree":
            return 200, []
        content = self.git("cat-file", "blob", sha).encode()
        if len(content) > 1_000_000:
            return 200, {"type": "file", "encoding": "none", "content": "", "sha": sha}
        return 200, {
            "type": "file",
            "encoding": "base64",
            "content": base64.encodebytes(content).decode(),
            "sha": sha,
        }

    def put(self, path, body):
        branch = body.get("branch", "main")
        if path.startswith("/") or body.get("sha", "") is None or not body.get("message"):
            return 422, {"message": "Invalid request."}
        if not (head := self.find(branch)):
            return 404, {"message": f"Branch {branch} not found"}
        try:
            content = base64.b64decode(body["content"], validate=True)
        except binascii.Error:
            return 422, {"message": "content is not valid Base64"}
        if (old := self.find(f"{head}:{path}")) and "sha" not in body:
            return 422, {"message": 'Invalid request.\n\n"sha" wasn\'t supplied.'}
        if old and body["sha"] != old:
            return 409, {"message": f"{path} does not match {body['sha']}"}
        index = str(self.bare / f"index-{threading.get_ident()}")
        blob = self.git("hash-object", "-w", "--stdin", data=content)
        self.git("read-tree", head, index=index)
        self.git("update-index", "--add", "--cacheinfo", "100644", blob, path, index=index)
        tree = self.git("write-tree", index=index)
        commit = self.git("commit-tree", tree, "-p", head, data=body["message"].encode())
        if self.git("update-ref", f"refs/heads/{branch}", commit, head) is None:
            return 409, {"message": MOVED}
        return 200 if old else 201, {"content": {"path": path, "sha": blob}, "commit": {"sha": commit}}


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def serve(self):
        github = self.server
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        github.requests.append(
            {"method": self.command, "url": self.path, "headers": self.headers, "body": body}
        )
        faults = github.faults[self.command]
        if not (fault := faults.pop(0) if faults else None):
            return self.reply(*self.carry_out(body))
        if fault.lands:
            self.carry_out(body)
        if fault.then:
            fault.then()
        if fault.status == "hang":
            github.stopping.wait(20)
        elif fault.status == "trickle":
            self.trickle()
        elif fault.status != "drop":
            self.reply(fault.status, {"message": fault.message}, fault.headers, fault.raw)
        return None

    do_GET = do_PUT = serve

    def carry_out(self, body):
        if not self.headers["User-Agent"]:
            return 403, {"message": "Request forbidden by administrative rules."}
        if self.headers["X-GitHub-Api-Version"] not in (None, "2022-11-28"):
            return 400, {"message": "Bad Request"}
        if self.headers["Authorization"] != f"Bearer {TOKEN}":
            return 401, {"message": "Bad credentials"}
        url = urlsplit(self.path)
        repo, _, path = url.path.partition("/contents/")
        if repo.lower() != f"/api/v3/repos/{REPO}":
            return 404, {"message": "Not Found"}
        if self.command == "GET":
            return self.server.get(unquote(path), parse_qs(url.query))
        return self.server.put(unquote(path), body)

    def reply(self, status, data, headers=None, raw=None):
        payload = json.dumps(data).encode() if raw is None else raw
        self.send_response(status)
        for name, value in {
            "x-ratelimit-remaining": "4999",
            "Content-Length": len(payload),
            **(headers or {}),
        }.items():
            self.send_header(name, str(value))
        with suppress(OSError):
            self.end_headers()
            self.wfile.write(payload)

    def trickle(self):
        self.send_response(200)
        self.end_headers()
        with suppress(OSError):
            while not self.server.stopping.is_set():
                self.wfile.write(b" ")
                time.sleep(0.05)
