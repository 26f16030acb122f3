import itertools
import os
from contextlib import ExitStack, closing

import pytest
from postgres_cluster import Line, find_programs, running_cluster
from postgres_servers import Server
from postgres_support import KB, Machine

from kernel_support import write_files


@pytest.fixture(scope="session")
def cluster():
    if not find_programs() or os.name != "posix":
        reason = "PostgreSQL's server is not installed. On Debian: apt-get install postgresql"
        (pytest.fail if os.environ.get("TESTS_NEED_POSTGRES") else pytest.skip)(reason)
    with running_cluster() as running:
        yield running


@pytest.fixture
def database(cluster):
    """The same one for every test, since a database is 300 files to copy and to delete."""
    cluster.empty("postgres")
    return "postgres"


@pytest.fixture
def line(cluster):
    with closing(Line(cluster.port)) as opened:
        yield opened


@pytest.fixture
def machine(cluster, database, tmp_path):
    """Makes a machine with these files in its knowledge base, which reaches the database through `line` if given."""
    numbers = itertools.count(1)
    with ExitStack() as stack:

        def make(files=(), line=None):
            made = Machine(
                tmp_path / f"m{next(numbers)}", cluster.url(database, line and line.port), dict(files)
            )
            stack.callback(made.stop)
            return made

        yield make


@pytest.fixture
def pair(machine):
    return machine(KB).start(), machine().start()


@pytest.fixture
def server(cluster, database, tmp_path):
    """Makes a replica that runs as a process of its own, once it is started."""
    numbers = itertools.count(1)
    with ExitStack() as stack:

        def make(*options, files=(), line=None, env=None):
            url = cluster.url(database, line and line.port)
            made = Server(tmp_path / f"s{next(numbers)}", url, *options, env=env)
            write_files(made.kb, dict(files))
            stack.callback(made.kill)
            return made

        yield make
