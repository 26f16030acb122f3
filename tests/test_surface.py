"""The rules that every installed tool meets, and the snapshots that show any change to the public surface."""

import json
import re

import pytest
import surface

from kernel.packs.discovery import Packs
from kernel.testing import check_pack
from kernel_support import CHECKOUT, Place, hello

PACKS = ["builtin", *sorted(path.name for path in (CHECKOUT / "plugins").iterdir() if path.is_dir())]


@pytest.mark.parametrize("name", PACKS)
def test_each_pack_meets_the_rules_that_third_parties_get(name):
    check_pack(name)
    pack = (packs := Packs()).all[name]
    assert pack.tools or pack.routes or packs.implementation(pack, "kernel_storage")


def test_the_reference_and_the_snapshots_are_those_of_the_code():
    for path, text in surface.render().items():
        assert (CHECKOUT / path).read_text("utf-8") == text, (
            f"Run `python tests/surface.py` and review {path}."
        )


@pytest.mark.slow
def test_what_a_client_receives_is_plain_honest_and_small(tmp_path):
    place = Place(tmp_path)
    with place.serve("--tier", "admin", handshake=False) as server:
        instructions = server.request("initialize", hello())["result"]["instructions"]
        server.send({"jsonrpc": "2.0", "method": "notifications/initialized"})
        tools = server.request("tools/list")["result"]["tools"]
    readers = {each["name"] for each in place.json("tools", "--tier", "read")}
    text = json.dumps(tools, ensure_ascii=False, separators=(",", ":"))
    assert {each["name"] for each in tools if each["annotations"]["readOnlyHint"]} == readers
    assert not re.search(r'"(\$ref|\$defs|anyOf|oneOf|allOf|outputSchema)":|"type":\[|\{body_', text)
    assert len(instructions.encode()) < 2000
    assert len(text.encode()) / len(tools) < 630
