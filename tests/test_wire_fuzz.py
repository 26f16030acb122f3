"""Whatever arrives on stdin gets a clear answer, and the server carries on."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kernel_support import Place

SEEDED = settings(max_examples=600, derandomize=True, deadline=None, database=None)
WORDS = ["tool", "resource", "echo", "sample://pages/a", "2.0", "tools/call", "prompts/get", "resources/read"]
WORDS += [
    "completion/complete",
    "tools/list",
    "read_aloud",
    "ref/prompt",
    "",
    ".",
    "\0",
    "\ud800",
    "x" * 300,
]
KEYS = [
    "jsonrpc",
    "method",
    "params",
    "kind",
    "tool",
    "args",
    "uri",
    "cwd",
    "name",
    "arguments",
    "text",
    "_meta",
]
SCALARS = st.sampled_from([*WORDS, None, True, 0, -1, 1.5, 10**30, float("nan")])
VALUES = st.recursive(
    SCALARS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYS), inner, max_size=3),
)
TYPED = st.fixed_dictionaries(
    {"kind": st.sampled_from(["tool", "resource"]) | VALUES},
    optional={
        "id": SCALARS,
        "tool": st.just("echo") | VALUES,
        "args": VALUES,
        "uri": SCALARS,
        "cwd": SCALARS,
    },
)
REQUESTS = st.fixed_dictionaries(
    {"jsonrpc": st.just("2.0"), "id": st.just(7) | VALUES, "method": st.sampled_from(WORDS), "params": VALUES}
)
MESSAGES = (TYPED | REQUESTS | VALUES).map(lambda message: json.dumps(message).encode())
DAMAGED = st.builds(
    lambda line, at, byte: line[:at] + byte + line[at:], MESSAGES, st.integers(0, 60), st.binary(max_size=2)
)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Place(tmp_path_factory.mktemp("wire")).with_pack("sample").serve() as running:
        yield running


@pytest.mark.slow
@SEEDED
@given((MESSAGES | DAMAGED).filter(lambda line: b"\n" not in line))
def test_every_line_gets_one_answer_that_is_no_crash(server, line):
    server.send(line)
    answer = json.dumps(server.receive())
    assert "INTERNAL" not in answer and "-32603" not in answer
    assert server.call("echo", text="still here")["text"] == "still here"
