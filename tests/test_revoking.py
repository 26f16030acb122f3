"""Revoking one token, and the store through which replicas share that and their rate limits."""

import json
import time

import pytest

from kernel.transport.tokens import token_id
from kernel_support import GUARDED, Place, install, post, reply_of, signed, wait_for

FOLDER_STORE = """
import os
from pathlib import Path
from kernel import Busy, hookimpl

class Store:
    @property
    def folder(self):
        if not (folder := Path(os.environ["STORE"])).exists():
            raise Busy("The store is down.")
        return folder

    def count_call(self, caller, calls_a_minute):
        with (self.folder / f"{caller}.calls").open("a") as calls:
            calls.write(".")
            return 7 if calls.tell() > calls_a_minute else 0

    def revoke(self, token_id):
        (self.folder / f"{token_id}.revoked").touch()

    def revoked(self):
        return [each.stem for each in self.folder.glob("*.revoked")]

    def close(self):
        pass

@hookimpl
def kernel_team_store(context):
    return Store()
"""


def released_token(sub):
    """With the claims that release 0.1 gave a token: it has no id of its own."""
    return signed(sub=sub, iat=int(time.time()))


def status(team, token):
    return post(team.url, "whoami", token=token).status_code


@pytest.mark.slow
def test_a_revoked_token_is_refused_at_once_and_its_holders_others_are_not(place):
    place.env |= GUARDED
    old, new = released_token("ada"), place.cli("token", "--sub", "ada", "--tier", "write").stdout.strip()
    with place.http() as team:
        assert [status(team, each) for each in (old, new)] == [200, 200]
        new_id = json.loads(team.log.read_text().splitlines()[-1])["token_id"]
        done = place.cli("token", "--revoke", "-", stdin=f"{old}\r\n")
        assert "of ada" in done.stdout and old not in done.stdout + done.stderr
        assert [status(team, each) for each in (old, f"{old}=", new)] == [401, 401, 200]
        assert place.cli("token", "--revoke", new_id).returncode == 0
        assert status(team, new) == 401


@pytest.mark.slow
def test_what_is_no_whole_token_is_not_called_revoked(place):
    for given in (released_token("ada")[:-4], "../ada"):
        done = place.cli("token", "--revoke", given, env=GUARDED)
        assert (done.returncode, done.stdout, "Nothing was revoked" in done.stderr) == (1, "", True)
    assert not list(place.home.rglob("revoked-tokens"))


def test_the_stored_form_of_a_revoked_token_stays_the_same():
    assert token_id("header.claims.signature") == "81b2237054046a8f"


@pytest.mark.slow
def test_replicas_share_revoked_tokens_and_the_rate_through_a_packs_store(tmp_path):
    store, ada, bo = tmp_path / "store", released_token("ada"), released_token("bo")
    store.mkdir()
    env = GUARDED | {"STORE": str(store), "KERNEL_RATE_LIMIT": "2"}
    here, there = (Place(tmp_path / name, dict(env)).with_pack("sample") for name in ("here", "there"))
    for each in (here, there):
        install(each.site, "store", FOLDER_STORE)
        each.env["KERNEL_PACKS"] = "sample,store"
    with there.http() as team:
        (store / "bo.calls").write_text("..")  # as another replica would have counted them
        assert reply_of(post(team.url, "whoami", token=bo))["retry_after"] == 7
        assert "other replicas" in here.cli("token", "--revoke", ada).stdout
        wait_for(lambda: status(team, ada) == 401)
        store.rename(tmp_path / "down")
        replies = [reply_of(post(team.url, "whoami", token=bo)) for _ in range(3)]
        assert [each.get("error_code") for each in replies] == [None, None, "RATE_LIMITED"]
        assert status(team, ada) == 401
        wait_for(lambda: "The store is down" in team.log.read_text())
