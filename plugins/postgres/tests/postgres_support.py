"""Replicas that share nothing but a database: each has its own project and its own home."""

import time
from contextlib import ExitStack

from kernel import KernelError
from kernel.testing import open_host
from kernel_support import Place, wait_for, write_files

KB = {"kb.yaml": "name: team\n", "plan.md": "---\ntitle: Plan\n---\nFirst.\n", "deep/idea.md": "# Idea\n"}


def encoded(files):
    return {name: text.encode() for name, text in files.items()}


def files_in(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()
    }


def until_accepted(call):
    def attempt():
        try:
            return [call()]
        except KernelError as error:
            assert error.retryable, error
            time.sleep(0.05)
            return None

    return wait_for(attempt)[0]


class Machine:
    """A replica in the test's process. `place` runs the real program on the same folders."""

    def __init__(self, base, url, files):
        self.place = Place(
            base, {"KERNEL_DATABASE_URL": url, "KERNEL_KBS": "team=kb", "KERNEL_PACKS": "pyrite-kb"}
        )
        self.kb, self.url, self._stack = self.place.root / "kb", url, ExitStack()
        self.kb.mkdir()
        write_files(self.kb, files)

    def start(self, *, kbs=None, **options):
        settings = {"pyrite-kb": {"kbs": [f"team={self.kb}"] if kbs is None else kbs}}
        env, place = {"KERNEL_DATABASE_URL": self.url} if self.url else {}, self.place
        opened = open_host(
            "pyrite-kb", root=place.root, home=place.home, env=env, settings=settings, **options
        )
        self.session = self._stack.enter_context(opened)
        self.call = self.session.call
        self.call("kb_list")
        return self

    def stop(self):
        self._stack.close()

    def create(self, title, body="Text."):
        return self.call("kb_create", kb_name="team", entry_type="note", title=title, body=body)

    def update(self, entry_id, body):
        return self.call("kb_update", kb_name="team", entry_id=entry_id, body=body)

    def get(self, entry_id):
        return self.call("kb_get", kb_name="team", entry_id=entry_id)

    def files(self):
        try:
            return files_in(self.kb)
        except FileNotFoundError:  # one went as it was listed
            return self.files()

    def problems(self):
        def ask(library):
            answers = library.context.ask("kernel_doctor")
            return [error.message for each in answers if each.pack == "postgres" for error in each.value]

        return self.session.run(ask)


def same_files(*machines):
    """Wait until all have the same files, and return them."""

    def agreed():
        first, *rest = [each.files() for each in machines]
        return all(each == first for each in rest) and first

    return wait_for(agreed)
