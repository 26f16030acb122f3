"""A real PostgreSQL of the tests' own on loopback, and a line to it that can be cut. The benchmarks use it too."""

import os
import secrets
import shutil
import socket
import subprocess
import tempfile
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

import psycopg

PASSWORD = "hunter2-Zq8"


def find_programs():
    """The folder of initdb, which Debian keeps off the PATH."""
    installed = sorted(
        Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda each: float(each.parts[-3])
    )
    found = installed[-1] if installed else shutil.which("initdb")
    return found and Path(found).resolve().parent


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Cluster:
    def __init__(self, folder):
        self.folder, self.port = folder, free_port()
        # PostgreSQL refuses to run as root.
        self._user = "postgres" if os.geteuid() == 0 else None
        (folder / "password").write_text(PASSWORD)
        if self._user:
            shutil.chown(folder, self._user)
        self._run(
            "initdb",
            "-D",
            "data",
            "-U",
            "kernel",
            "--pwfile=password",
            "-A",
            "scram-sha-256",
            "-N",
            "-E",
            "UTF8",
            "--no-locale",
        )
        with (folder / "data" / "postgresql.conf").open("a") as settings:
            settings.write(
                f"port = {self.port}\nlisten_addresses = '127.0.0.1'\nunix_socket_directories = ''\n"
            )

    def start(self):
        self._run("pg_ctl", "-D", "data", "-l", "log", "-w", "-t", "120", "start")

    def stop(self):
        """As a crash does: the next start recovers from the write-ahead log."""
        if (self.folder / "data" / "postmaster.pid").exists():
            self._run("pg_ctl", "-D", "data", "-m", "immediate", "-w", "stop")

    @contextmanager
    def stopped(self):
        self.stop()
        try:
            yield
        finally:
            self.start()

    def url(self, name, port=None):
        return f"postgresql://kernel:{PASSWORD}@127.0.0.1:{port or self.port}/{name}"

    def create(self):
        self.sql("postgres", f"CREATE DATABASE {(name := f'test_{secrets.token_hex(4)}')}")
        return name

    def empty(self, name):
        self.sql(name, "DROP SCHEMA public CASCADE; CREATE SCHEMA public")

    def sql(self, name, statement):
        with psycopg.connect(self.url(name), autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def dump(self, name):
        options = "--inserts", "--no-owner", "--clean", "--if-exists"
        lines = self._run("pg_dump", *options, self.url(name)).splitlines(keepends=True)
        return "".join(
            line
            for line in lines
            if line.strip() and not line.startswith(("--", "\\", "SET ", "SELECT pg_catalog.set_config"))
        )

    def _run(self, program, *arguments):
        done = subprocess.run(
            [find_programs() / program, *arguments],
            cwd=self.folder,
            user=self._user,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=180,
            check=False,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout


@contextmanager
def running_cluster():
    # Not under pytest's own folder, which only its owner may enter.
    with tempfile.TemporaryDirectory(prefix="kernel-postgres-") as folder:
        cluster = Cluster(Path(folder))
        try:
            cluster.start()
            yield cluster
        finally:
            cluster.stop()


class Line:
    """Passes bytes between a replica and the database. `on_commit(send)` takes over the next COMMIT."""

    def __init__(self, port):
        self._target, self._listener = port, socket.create_server(("127.0.0.1", 0))
        self.port, self.on_commit = self._listener.getsockname()[1], None
        self.is_down = False
        self.flowing = threading.Event()
        self.flowing.set()
        self._ends = []
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self):
        ends, self._ends = self._ends, []
        _shut(*ends)

    def close(self):
        self.flowing.set()
        _shut(self._listener)
        self._listener.close()
        self.cut()

    def _accept(self):
        with suppress(OSError):
            while True:
                threading.Thread(target=self._join, args=(self._listener.accept()[0],), daemon=True).start()

    def _join(self, near):
        if self.is_down:
            return near.close()
        with suppress(OSError), near, socket.create_connection(("127.0.0.1", self._target)) as far:
            for end in (near, far):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._ends += [near, far]
            back = threading.Thread(target=self._pass, args=(far, near), daemon=True)
            back.start()
            self._pass(near, far)
            back.join()
        return None

    def _pass(self, source, sink):
        with suppress(OSError):
            while data := source.recv(65536):
                self.flowing.wait()
                if data.endswith(b"COMMIT\0") and (action := self.on_commit):
                    self.on_commit = None
                    action(lambda data=data: (_shut(source), sink.sendall(data)))
                    break
                sink.sendall(data)
        _shut(source, sink)


def _shut(*ends):
    for end in ends:
        with suppress(OSError):
            end.shutdown(socket.SHUT_RDWR)
