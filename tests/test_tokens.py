"""Tokens: scopes reach every pack, the subject is recorded, and real issuers' claims work."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx2
import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import rsa

from kernel import Caller, KernelError, ReadOnly
from kernel.testing import open_host
from kernel_support import SECRET, Place, post, reply_of, signed

FILES = {
    "open/kb.yaml": "name: open\n",
    "open/job.md": "---\nid: job\ntitle: Job\ntype: backlog_item\nstatus: accepted\npath: hidden/merger.py\n---\n",
    "open/chore.md": "---\nid: chore\ntitle: Chore\ntype: task\nstatus: open\n---\n",
    "hidden/kb.yaml": "name: hidden\n",
    "hidden/merger.py": "import pay\n",
    "hidden/demos/merger.md": "---\nartist: Merger\ntitle: Merger\n---\n",
    "pay.py": "def pay(): ...\n",
}


@pytest.fixture
def office(tmp_path, monkeypatch):
    place = Place(tmp_path).write(FILES).commit()
    monkeypatch.setenv("HOME", str(place.home))
    return place


def test_no_pack_shows_a_knowledge_base_that_the_token_leaves_out(office):
    settings = {"berbotu-vault": {"path": office.root}}
    with open_host(root=office.root, home=office.home, settings=settings) as host:
        (office.root / "hidden" / "merger.py").write_text("import pay  # NOTE: soon\n")
        host.call("branxa_save", message="Work")
        host.call("notes_generate")
    calls = [("branxa_resume", {}), ("get_index", {}), ("list_demos", {}), ("search_all", {"query": "soon"})]
    calls += [(name, {"file_path": "pay.py"}) for name in ("get_impact", "get_file_note")]
    calls += [("project_brief", {"paths": ["pay.py"]}), ("get_architecture_context", {})]

    def reply(host, name, **arguments):
        try:
            return json.dumps(host.call(name, **arguments)).lower()
        except KernelError as error:
            return json.dumps(error.to_dict()).lower()

    for scopes in ({}, {"kb": frozenset({"open"})}):
        with open_host(
            root=office.root, home=office.home, settings=settings, caller=Caller("kim", "read", scopes)
        ) as host:
            naming = [name for name, arguments in calls if "merger" in reply(host, name, **arguments)]
            assert naming == ([] if scopes else [name for name, _ in calls])
            for name, key in (
                ("project_brief", "paths"),
                ("get_impact", "file_path"),
                ("get_business_rules", "path"),
            ):
                real, unreal = (
                    reply(host, name, **{key: [path] if key == "paths" else path}).replace(path, "")
                    for path in ("hidden/kb.yaml", "hidden/no.yaml")
                )
                assert (real == unreal) == bool(scopes), name


def as_kim(office, **settings):
    settings = {"pyrite-kb": settings}
    return open_host(root=office.root, home=office.home, settings=settings, caller=Caller("kim", "write"))


def hand_over(office):
    with open_host(root=office.root, home=office.home) as host:
        host.call("task_claim", kb_name="open", task_id="chore", assignee="boss")
        host.call("sw_claim", item_id="job", assignee="ana")
        host.call("sw_submit", item_id="job", assignee="ana")


REVIEW = {"item_id": "job", "outcome": "approved", "reviewer": "boss"}
RELEASE = {"kb_name": "open", "task_id": "chore"}


def test_a_move_under_another_name_records_the_tokens_subject_and_warns(office):
    hand_over(office)
    with as_kim(office) as host:
        assert "'kim' acts as 'boss'" in host.call("sw_review", **REVIEW)["warnings"][0]
        assert "'kim' releases the claim of 'boss'" in host.call("task_release", **RELEASE)["warnings"][0]
        assert "warnings" not in host.call("task_claim", **RELEASE, assignee="Kim")
    assert "  by: boss\n  subject: kim\n" in (office.root / "open" / "job.md").read_text()


def test_require_own_name_refuses_such_moves(office):
    hand_over(office)
    with as_kim(office, require_own_name=True) as host:
        for name, arguments in (("sw_review", REVIEW), ("task_release", RELEASE)):
            with pytest.raises(ReadOnly, match="'boss'"):
                host.call(name, **arguments)
        with pytest.raises(ReadOnly, match="'boss'"):
            host.call("task_update", **RELEASE, assignee="kim")
        assert host.call("sw_review", **REVIEW | {"reviewer": "kim"})["reviewed"]


class Issuer(BaseHTTPRequestHandler):
    def do_GET(self):
        keys = [
            jwt.algorithms.RSAAlgorithm.to_jwk(key.public_key(), as_dict=True) | {"kid": kid, "use": "sig"}
            for kid, key in self.server.keys.items()
        ]
        self.send_response(self.server.status)
        self.end_headers()
        self.wfile.write(json.dumps({"keys": keys}).encode())


@pytest.fixture
def login(place):
    """A team server behind an issuer, and a way to call it with a token of that issuer."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Issuer) as issuer:
        issuer.keys, issuer.status = {"one": rsa.generate_private_key(65537, 2048)}, 200
        threading.Thread(target=issuer.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{issuer.server_port}"
        env = {
            "KERNEL_JWKS_URL": url,
            "KERNEL_JWT_ISSUER": url,
            "KERNEL_JWT_AUDIENCE": "team",
            "no_proxy": "127.0.0.1",
        }
        with place.http("--tier", "admin", env=env) as team:

            def ask(kid="one", **changes):
                valid = {"key": issuer.keys.get(kid), "algorithm": "RS256", "headers": {"kid": kid}}
                valid |= {"iss": url, "aud": "team", "tier": None}
                return post(team.url, "whoami", token=signed(**valid | changes))

            yield issuer, team, ask
        issuer.shutdown()


@pytest.mark.slow
def test_an_issuers_published_keys_are_used_and_nothing_else(login):
    ask = login[2]
    wrong = [{"key": rsa.generate_private_key(65537, 2048)}, {"iss": "x"}, {"headers": {"kid": "two"}}]
    wrong += [{"key": SECRET, "algorithm": "HS256"}]
    assert [ask(**changes).status_code for changes in ({}, *wrong)] == [200, *[401] * 4]


@pytest.mark.slow
def test_scp_and_lists_of_scopes_grant_their_tier(login):
    ask = login[2]
    assert reply_of(ask(scope="openid"))["tier"] == "read"
    for claim in ("scope", "scp"):
        for value in ("openid kernel:write", ["openid", "kernel:write"]):
            assert reply_of(ask(**{claim: value}))["tier"] == "write"


@pytest.mark.slow
def test_clock_skew_an_outage_and_a_new_key_are_not_called_a_bad_token(login):
    issuer, _, ask = login
    issuer.status = 503
    assert ask().status_code == 503
    issuer.status = 200
    assert [ask(nbf=time.time() + ahead).status_code for ahead in (2, 300)] == [200, 401]
    assert ask(exp=time.time() - 2).status_code == 401
    issuer.keys["two"] = rsa.generate_private_key(65537, 2048)
    assert ask("two").status_code == 200


@pytest.mark.slow
def test_a_login_is_not_told_to_ask_for_admin(login):
    url = login[1].url
    metadata = httpx2.get(url.replace("/mcp", "/.well-known/oauth-protected-resource/mcp"), trust_env=False)
    assert metadata.json()["scopes_supported"] == ["kernel:read", "kernel:write"]
    assert "admin" not in post(url, "whoami").headers["www-authenticate"]
