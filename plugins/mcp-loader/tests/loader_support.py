"""A project with one source, and the pack served on it."""

import json
from dataclasses import dataclass, field
from pathlib import Path

import pytest
import yaml
from loader_server import Tracker, running

from kernel import KernelError
from kernel.kit.frontmatter import Document
from kernel.testing import open_host, run_cli

PACK = "mcp-loader"
MARK = ".braid-mcp-cursor.json"
FIXTURES = Path(__file__).parent / "fixtures"


@dataclass
class Site:
    root: Path
    home: Path
    tracker: Tracker
    settings: dict = field(default_factory=dict)

    @property
    def file(self):
        return self.root / "sources.yaml"

    @property
    def folder(self):
        return self.root / "issues"

    def source(self, id="issues", path=None, **config):
        loader = {"kind": "mcp", "config": {"url": self.tracker.url, "retries": 0} | config}
        return {"kind": "filesystem", "id": id, "role": "intent", "path": path or f"./{id}", "loader": loader}

    def declare(self, content):
        self.file.write_text(yaml.safe_dump(content, sort_keys=False), "utf-8")

    def configure(self, **config):
        self.declare(self.source(**config))

    def host(self, *packs, settings=None, **options):
        settings = {PACK: {"sources": [self.file], **self.settings}} if settings is None else settings
        return open_host(
            PACK, "builtin", *packs, root=self.root, home=self.home, settings=settings, **options
        )

    def call(self, tool, /, **arguments):
        with self.host() as host:
            return host.call(tool, **arguments)

    def sync(self, **arguments):
        self.tracker.calls.clear()
        return self.call("loader_sync", **arguments)

    def mirror(self, *items, **config):
        self.configure(**config)
        self.tracker.answer = lambda _: {"items": list(items)}
        return self.sync()

    def failure(self, tool="loader_sync", /, **arguments):
        with pytest.raises(KernelError) as caught:
            self.call(tool, **arguments)
        assert caught.value.code != "INTERNAL"
        return caught.value

    def cli(self, *args, status=0, cwd=None, env=None):
        done = run_cli(*args, cwd=cwd or self.root, home=self.home, env=env)
        assert done.returncode == status, done.stderr
        return done

    def documents(self):
        return {path.name: Document.parse(path.read_bytes()) for path in self.folder.glob("*.md")}

    def ids(self):
        return {document.fields.get("id") for document in self.documents().values()}

    def mark(self):
        path = self.folder / MARK
        return json.loads(path.read_text("utf-8"))["since"] if path.exists() else None


def counts(report):
    return report["added"], report["updated"], report["unchanged"]


def warned(reply, text):
    return any(text in warning for warning in reply.get("warnings", ()))


def snapshot(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in files}


@pytest.fixture(scope="session")
def tracker_server():
    with running(Tracker()) as tracker:
        yield tracker


@pytest.fixture
def tracker(tracker_server):
    tracker_server.reset()
    return tracker_server


@pytest.fixture
def site(tmp_path, tracker, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    site = Site(tmp_path.resolve() / "shop", tmp_path.resolve() / "home", tracker)
    site.root.mkdir()
    site.home.mkdir()
    site.configure()
    return site


@pytest.fixture
def constant_url(site, tracker, monkeypatch):
    """The tracker's address as a stored mirror has it. The port varies, so it is a secret, which is never stored."""
    monkeypatch.setenv("SECRET", tracker.url.split(":")[2].removesuffix("/mcp"))
    site.settings["allow"] = [f"SECRET={tracker.url}"]
    return "http://127.0.0.1:${SECRET}/mcp"
