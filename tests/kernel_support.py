"""A project with the sample pack, and the ways to reach it."""

import json
import os
import re
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import httpx2
import jwt
import psutil

from kernel import hookimpl
from kernel.testing import open_host, run_cli, serve

CHECKOUT = Path(__file__).parent.parent
REAL_DATA = CHECKOUT.parent / "shared" / "data"
SECRET = "c1f0a7e2d94b8635c1f0a7e2d94b86359d27e4b1a0f3c856"
GUARDED = {"KERNEL_JWT_SECRET": SECRET}


def install(site, name, source):
    """Make a pack discoverable as pip would: a module and a distribution with an entry point."""
    module = f"pack_{name.replace('-', '_')}"
    info = site / f"{module}-1.0.dist-info"
    info.mkdir(parents=True)
    (site / f"{module}.py").write_text(source, "utf-8")
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {module}\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(f"[kernel.packs]\n{name} = {module}\n")


def plugin(**hooks):
    """A pack of inline hooks. A value that is not callable is what its hook returns."""

    def returning(value):
        return lambda: value

    members = {k: staticmethod(hookimpl(v if callable(v) else returning(v))) for k, v in hooks.items()}
    return type("Plugin", (), members)()


def git(folder, *args):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
    done = subprocess.run(["git", *identity, *args], cwd=folder, capture_output=True, text=True, check=True)
    return done.stdout.strip()


def write_files(folder, files):
    for name, content in files.items():
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())


def files_of(folder):
    """The bytes of each file that is not git's own, by its path in the folder."""
    found = (path for path in folder.rglob("*") if path.is_file() and ".git" not in path.parts)
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in found}


def put(session, **bodies):
    """Write pages with the sample pack. The call's id in the history."""
    session.call("put", pages=[{"name": name, "body": body} for name, body in bodies.items()])
    return session.call("history")["calls"][0]["id"]


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def hello(client="test", version="2025-11-25"):
    """The parameters of `initialize`."""
    return {"protocolVersion": version, "capabilities": {}, "clientInfo": {"name": client, "version": "0"}}


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return value


def signed(key=SECRET, algorithm="HS256", headers=None, **claims):
    """A token. A claim that is None is left out."""
    claims = {"sub": "ada", "tier": "write", "aud": "kernel", "exp": time.time() + 3600} | claims
    return jwt.encode({k: v for k, v in claims.items() if v is not None}, key, algorithm, headers)


def post(url, tool, arguments=None, token=None, headers=None):
    """One stateless tools/call over HTTP."""
    version = "2026-07-28"
    meta = {
        "io.modelcontextprotocol/protocolVersion": version,
        "io.modelcontextprotocol/clientCapabilities": {},
    }
    params = {"name": tool, "arguments": arguments or {}, "_meta": meta}
    sent = {"Accept": "application/json, text/event-stream", "MCP-Protocol-Version": version}
    sent |= {"Mcp-Method": "tools/call", "Mcp-Name": tool, **(headers or {})}
    sent |= {"Authorization": f"Bearer {token}"} if token else {}
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    return httpx2.post(url, json=message, headers=sent, trust_env=False, timeout=120)


def reply_of(response):
    text = json.loads(re.findall(r"^(?:data: )?(\{.*)$", response.text, re.MULTILINE)[-1])["result"][
        "content"
    ][0]["text"]
    return json.loads(text) if text.startswith("{") else text


@dataclass
class Team:
    process: subprocess.Popen
    url: str
    log: Path


@dataclass
class Place:
    """A project folder, a home and a folder of extra packs."""

    base: Path
    env: dict = field(default_factory=dict)

    def __post_init__(self):
        self.root, self.home, self.site = self.base / "project", self.base / "home", self.base / "site"
        for folder in (self.root, self.home, self.site):
            folder.mkdir(parents=True)
        self.env["PYTHONPATH"] = str(self.site)

    def write(self, files):
        write_files(self.root, files)
        return self

    def commit(self):
        """Make the project a repository, with all its files in the first commit."""
        git(self.root, "init", "-b", "main")
        git(self.root, "add", "-A")
        git(self.root, "commit", "-m", "Start")
        return self

    def with_pack(self, name):
        install(self.site, name, (CHECKOUT / "tests" / "packs" / f"{name}.py").read_text("utf-8"))
        self.env["KERNEL_PACKS"] = name
        return self

    def cli(self, *args, env=None, stdin=""):
        return run_cli(*args, cwd=self.root, home=self.home, env=self.env | (env or {}), stdin=stdin)

    def json(self, *args, env=None):
        done = self.cli(*args, env=env)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    def serve(self, *args, env=None, handshake=True):
        return serve(*args, cwd=self.root, home=self.home, env=self.env | (env or {}), handshake=handshake)

    def host(self, plugins=None, **options):
        if plugins is None:
            from packs import sample

            plugins = {"sample": sample}
        return open_host(root=self.root, home=self.home, plugins=plugins, **options)

    def environment(self, env=None):
        inherited = {
            k: v for k, v in os.environ.items() if not k.startswith(("KERNEL_", "PYRITE_", "CLAUDE_"))
        }
        return inherited | {"KERNEL_HOME": str(self.home), "HOME": str(self.home)} | self.env | (env or {})

    @contextmanager
    def http(self, *args, env=None):
        log = self.base / f"http-{time.time_ns()}.log"
        command = [sys.executable, "-P", "-m", "kernel", "mcp", "--http", "127.0.0.1:0", *map(str, args)]
        with log.open("wb") as stderr:
            process = subprocess.Popen(
                command, cwd=self.root, env=self.environment(env), stdin=subprocess.DEVNULL, stderr=stderr
            )

        def announced():
            assert process.poll() is None, log.read_text()
            return re.search(r" at (http://\S+)\n", log.read_text())

        try:
            yield Team(process, wait_for(announced)[1], log)
        finally:
            workers = psutil.Process(process.pid).children() if process.poll() is None else []
            for each in (process, *workers):
                with suppress(psutil.NoSuchProcess):
                    each.kill()
            process.wait()
