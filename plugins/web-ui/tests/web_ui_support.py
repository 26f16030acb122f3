"""A running `kernel ui`, and a client that reads pages and fills in forms as a browser without scripts would."""

import shutil
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from urllib.parse import urljoin

import httpx2
import pytest
from bs4 import BeautifulSoup
from web_ui_sample import add_work, make_sample

from kernel.testing import Session
from kernel_support import Place, wait_for

OFFLINE = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


def find_chromium():
    return next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)


class Shown(BeautifulSoup):
    def __init__(self, response):
        super().__init__(response.text, "html.parser")
        self.status, self.address = response.status_code, str(response.url)

    def words(self, selector="main"):
        return " ".join(" ".join(each.get_text() for each in self.select(selector)).split())


class Reader:
    def __init__(self, address, **options):
        self.http = httpx2.Client(follow_redirects=True, trust_env=False, timeout=120, **options)
        self.origin = urljoin(address, "/").rstrip("/")

    def get(self, path):
        return Shown(self.http.get(urljoin(self.origin, path)))

    def post(self, path, fields):
        return Shown(self.http.post(urljoin(self.origin, path), data=fields, headers={"Origin": self.origin}))

    def send(self, page, selector, changes=None):
        form, fields = page.select_one(selector), {}
        for control in form.select("input[name], textarea, select"):
            if control.name == "textarea":
                fields[control["name"]] = control.get_text().removeprefix("\n").replace("\n", "\r\n")
            else:
                chosen = control.select_one("[selected]") or control.select_one("option") or control
                fields[control["name"]] = chosen.get("value", "")
        return self.post(urljoin(page.address, form.get("action", "")), fields | (changes or {}))


@contextmanager
def running_ui(place, *args, env=None):
    """Yields the address that it printed."""
    command = [sys.executable, "-P", "-m", "kernel", "ui", *map(str, args)]
    with (place.base / "ui.log").open("ab") as log:
        process = subprocess.Popen(
            command, cwd=place.root, env=place.environment(env), stdout=subprocess.PIPE, stderr=log, text=True
        )
    with process:
        try:
            address = process.stdout.readline().strip()
            assert address.startswith("http://127.0.0.1:"), address + (place.base / "ui.log").read_text()
            yield address
        finally:
            process.kill()


@dataclass
class Site:
    """`agent` is another server on the same project."""

    place: Place
    address: str
    reader: Reader
    agent: Session

    def note(self, name, text):
        """Save a file as an editor would, and return it with the address of its page."""
        path = self.place.root / "kb" / f"{name}.md"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path, f"/ui/entry?kb=team&id={name}"


@contextmanager
def sample_site(folder):
    place = Place(folder)
    with make_sample(place) as agent, running_ui(place, "--no-open", "--port", 0) as address:
        add_work(place, agent)
        reader = Reader(address)
        wait_for(lambda: "agent-2" in reader.get(address).words("#working"))
        yield Site(place, address, reader, agent)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with sample_site(tmp_path_factory.mktemp("web-ui")) as running:
        yield running
