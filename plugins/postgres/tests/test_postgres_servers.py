"""The real program: starting, /health, tokens, limits, and the password."""

import re
import socket

import pytest
from postgres_cluster import PASSWORD
from postgres_support import KB

from kernel import NotConfigured
from kernel_postgres.shared.database import Database
from kernel_support import Place, install, signed, wait_for

pytestmark = pytest.mark.slow


@pytest.fixture
def unheard_port():
    """Held, so that no real server can be there."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


def test_two_replicas_are_one_server_to_their_clients(server, cluster):
    limit = {"KERNEL_RATE_LIMIT": "8"}
    first, second = server(files=KB, env=limit).start(), server(env=limit).start()
    assert first.ready().health() == second.ready().health() == {"status": "ok", "database": "ok"}

    kim = signed(sub="kim")
    second.call(kim, "kb_create", kb_name="team", entry_type="note", title="Older")
    first.call(kim, "kb_update", kb_name="team", entry_id="plan", body="Newer.")
    first.call(signed(sub="bo"), "kb_create", kb_name="team", entry_type="note", title="Not kim's")
    undone = second.call(kim, "undo")
    assert undone["restored"] == ["kb/plan.md"] and "warnings" not in undone

    greedy = signed(sub="greedy")
    codes = [each.call(greedy, "kb_list").get("error_code") for each in (first, second) * 7]
    assert codes[:8] == [None] * 8 and "RATE_LIMITED" in codes  # which 7 calls on each would not reach

    assert first.place.cli("token", "--revoke", kim, "--database", first.options[3]).returncode == 0
    wait_for(lambda: second.call(kim, "kb_list") == {"error_code": 401})

    with cluster.stopped():
        wait_for(lambda: second.health() == {"status": "degraded", "database": "down"})
        refused = second.call(signed(sub="ana"), "kb_update", kb_name="team", entry_id="plan", body="No.")
        assert (refused["error_code"], refused["retryable"]) == ("DATABASE_DOWN", True)
        assert second.call(signed(sub="ana"), "kb_get", kb_name="team", entry_id="plan")["warnings"]
        assert second.call(kim, "kb_list") == {"error_code": 401}
    wait_for(lambda: second.health()["status"] == "ok")
    log = second.log.read_text()
    assert "The database is down" in log and "The database is back" in log and PASSWORD not in log


@pytest.mark.parametrize("transport", [["--http", "127.0.0.1:0"], []], ids=["http", "stdio"])
def test_a_server_does_not_start_with_a_wrong_password(cluster, database, tmp_path, transport):
    url = cluster.url(database).replace(PASSWORD, "wrong-secret")
    done = Place(tmp_path).cli("mcp", *transport, "--packs", "builtin", "--database", url)
    assert done.returncode == 1 and "password authentication failed" in done.stderr
    assert "wrong-secret" not in done.stderr + done.stdout and "Traceback" not in done.stderr


def test_a_server_does_not_start_if_the_pack_is_broken(tmp_path, unheard_port):
    place = Place(tmp_path)
    install(place.site, "postgres", "")  # two of one name
    url = f"postgresql://u:wrong-secret@127.0.0.1:{unheard_port}/x"
    done = place.cli("mcp", "--http", "127.0.0.1:0", "--database", url)
    assert (
        done.returncode == 1
        and "The pack postgres is broken" in done.stderr
        and "wrong-secret" not in done.stderr
    )


def test_a_database_of_a_later_format_is_refused(cluster, database):
    Database(cluster.url(database), 1).check()
    cluster.sql(database, "UPDATE kernel_format SET version = 2")
    with pytest.raises(NotConfigured, match=r"format 2.*Upgrade"):
        Database(cluster.url(database), 1).check()


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://u:sec@ret@127.0.0.1:{port}/x",
        "postgresql://127.0.0.1:sec/ret@127.0.0.1:{port}/x",
        "postgresql://127.0.0.1:{port}/secret@127.0.0.1:{port}/x",
        "postgresql://u:sec%ret@127.0.0.1:{port}/x",
        "postgresql://u:secret@127.0.0.1:{port}/x?nonsense=1",
        "postgresql://u:secret@127.0.0.1:{port}/x",
        "postgresql://u@127.0.0.1:{port}/x?password=secret",
        "postgresql://u:secret@127.0.0.1:{port}/x?connect_timeout=soon",
        "mysql://u:secret@127.0.0.1:{port}/x",
    ],
)
def test_no_part_of_a_password_shows_in_an_error(url, caplog, unheard_port):
    with pytest.raises(NotConfigured) as refused:
        Database(url.format(port=unheard_port), 1).check()
    assert not re.search(r"sec|\bret\b", f"{refused.value} {caplog.text}")


def test_without_a_database_nothing_of_it_is_imported(tmp_path):
    done = Place(tmp_path).cli("doctor", "--packs", "postgres", env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert done.returncode == 0 and "pack postgres" in done.stdout
    imported = set(re.findall(r"\| +([\w.]+)$", done.stderr, re.MULTILINE))
    assert "pluggy" in imported and not imported & {"psycopg", "sqlalchemy", "kernel.kit.storage"}
    assert not [name for name in imported if name.startswith("kernel_postgres.")]
