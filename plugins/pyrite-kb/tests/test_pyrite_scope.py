"""To a token, a knowledge base outside its scope is one that does not exist."""

import itertools
import json
import re
import shutil

import jwt
import pytest
from pyrite_support import refused

from kernel import Caller, KernelError
from kernel.testing import open_host
from kernel_support import GUARDED, SECRET

LIMITED = Caller("guest", "admin", {"kb": frozenset({"main"})})
ASKED = {
    "kb": ["main", "vault", "v", "vaul"],
    "id": ["shared", "job", "hidden", "hiden"],
    "text": ["wombat", "zebra*", "zebrafsh", "open", "src/pay.py"],
}
UNSTABLE = re.compile(r'"(last_indexed|score)": [^,}]+')


def fill(project, kb, mark):
    """The same ids in both, so that a query which forgets its scope finds the wrong ones."""
    common = {
        "folder": f"../{kb}",
        "tags": f"[wombat, {mark}]",
        "date": "2020-01-01",
        "due_date": "2020-01-01",
    }
    common |= {"location": f"wombat {mark}", "assignee": "wombat", "path": "src/pay.py"}
    body = f"wombat {mark} [[main:shared]] [[vault:hidden]] [[v:shared]]"
    project.note("shared", body, title=f"Wombat {mark}", status="open", **common)
    project.note("job", body, title=f"Job {mark}", type="task", **common)
    for kind in ("adr", "component", "standard", "backlog_item", "milestone", f"{mark}_edge"):
        project.note(f"{kind}-{mark}", body, type=kind, status="accepted", kind="epic", **common)
    project.write(f"../{kb}/broken-{mark}.md", "---\n[\n---\n")


def values_for(name, schema, required):
    if name in ("kb", "name") or "kb" in name.split("_"):
        return ASKED["kb"] + [None] * (not required)
    if name.endswith(("_id", "_a", "_b")):
        return ASKED["id"] + [None] * (not required)
    if name == "entries":
        return [[{"entry_id": each, "kb_name": kb} for each in ASKED["id"] for kb in ASKED["kb"]]]
    special = {"paths": [["src/pay.py"]], "mode": ["keyword"], "severity": ["info"], "topic": ASKED["text"]}
    return special.get(name) or (schema.get("enum", ASKED["text"]) if required else [None])


def sweep(host):
    """What each read tool, prompt, resource and completion answers, for every combination of telling arguments."""
    inner, answers = host._host, {}

    def ask(method, name, /, **arguments):
        try:
            reply = method(name, **{key: value for key, value in arguments.items() if value is not None})
        except KernelError as error:
            reply = error.to_dict()
        answers[name, json.dumps(arguments)] = UNSTABLE.sub("", json.dumps(reply))

    schemas = [
        (host.call, t["name"], t["inputSchema"]) for t in host.tools() if t["annotations"]["readOnlyHint"]
    ]
    schemas += [
        (host.prompt, name, owned.item.signature.schema) for name, owned in inner.registry.prompts.items()
    ]
    for method, name, schema in schemas:
        choices = {
            k: values_for(k, v, k in schema.get("required", ())) for k, v in schema["properties"].items()
        }
        for values in itertools.product(*choices.values()):
            ask(method, name, **dict(zip(choices, values, strict=True)))
    for uri in inner.registry.resources:
        for value in (*ASKED["kb"], *ASKED["id"], "vault:hidden"):
            ask(host.resource, re.sub(r"\{\w+\}", value, uri))
    for target, owned in (*inner.registry.prompts.items(), *inner.registry.resources.items()):
        for argument in owned.item.signature.parameters:
            answers[target, argument] = inner.complete(target, argument, "", host._channel).text
    return answers


@pytest.fixture
def two(project):
    project.write("kb.yaml", "name: main\nkb_type: software\n")
    project.write(
        "../vault/kb.yaml", "shortname: v\ndescription: zebrafish\ntypes: {zebrafish_edge: {edge_type: true}}"
    )
    fill(project, "kb", "plain")
    fill(project, "vault", "zebrafish")
    project.note("hidden", "zebrafish [[main:shared]]", folder="../vault")
    return project


def packs_on_top():
    """pyrite-kb and every installed pack that builds on it."""
    from kernel.packs.discovery import Packs

    return [pack.name for pack in Packs().loaded() if "pyrite-kb" in (pack.name, *pack.requires)]


@pytest.mark.slow
def test_no_read_tool_prompt_or_resource_can_tell_that_a_hidden_knowledge_base_exists(two):
    def answers(caller):
        with open_host(*packs_on_top(), root=two.root, home=two.home, caller=caller) as host:
            return sweep(host)

    unlimited, limited = answers(None), answers(LIMITED)
    shutil.rmtree(two.root / "vault")
    assert limited == answers(LIMITED)
    assert not [key for key, text in limited.items() if "zebrafish" in text or "INTERNAL" in text]
    # The sweep has teeth: without the token, most tools do show the hidden words.
    assert len({name for (name, _), text in unlimited.items() if "zebrafish" in text}) > 25


def test_a_limited_token_cannot_write_to_link_to_or_register_a_hidden_knowledge_base(two):
    with two.host(caller=LIMITED) as host:
        for tool, arguments in (
            ("kb_delete", {"kb_name": "vault", "entry_id": "hidden"}),
            (
                "kb_link",
                {"source_id": "job", "source_kb": "main", "target_id": "hidden", "target_kb": "vault"},
            ),
            ("kb_commit", {"kb": "vault", "message": "m"}),
            ("kb_index_sync", {"kb_name": "v"}),
        ):
            with refused("KB_NOT_FOUND"):
                host.call(tool, **arguments)
        for tool, arguments in (
            ("kb_registry_add", {"name": "x", "path": "vault"}),
            ("kb_manage", {"action": "discover"}),
        ):
            with refused("READ_ONLY"):
                host.call(tool, **arguments)
        assert "vault" not in json.dumps(
            host.call("kb_rename", kb_name="main", entry_id="shared", new_id="moved")
        )
    assert "[[main:shared]]" in two.text("../vault/hidden.md")


def test_a_token_names_its_knowledge_bases(project):
    made = project.cli("token", "--sub", "kim", "--tier", "read", "--kb", "a", "--kb", "b", env=GUARDED)
    assert '"kb": ["a", "b"]' in json.dumps(
        jwt.decode(made.stdout.strip(), SECRET, ["HS256"], audience="kernel")
    )
