"""Every installed tool, called with arguments made from its own schema, answers or refuses clearly."""

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from kernel import KernelError
from kernel.packs.discovery import Packs
from kernel_support import Place

TOOLS = [tool for pack in Packs().loaded() for tool in pack.tools]
FILES = {
    "src/pay.py": "LIMIT = 5\ndef pay(amount):\n    if amount > LIMIT:\n        raise ValueError('too much')\n",
    "src/shop.py": "from pay import pay\n",
    "kb/kb.yaml": "name: kb\nkb_type: software\n",
    "kb/a.md": "---\ntitle: A\ntags: [x]\ndate: 2025-01-31\n---\n## Part\n\nSee [[b]] and `src/pay.py`.\n",
    "kb/b.md": "---\ntitle: B\ntype: task\nstatus: open\ndependencies: [b, c]\nparent: b\n---\n",
    "kb/c.md": "---\ntitle: C\ntype: backlog_item\nstatus: accepted\nkind: epic\n---\nText.\n",
    "kb/broken.md": "---\ntitle: [\n---\n",
    "vault/demos/one.md": "---\nartist: A\ntitle: B\nstage: Listening\n---\n",
}
# Real names get a call past its look-ups. No text here is an absolute path or leads out of the test's folder.
REAL = {"kb": ["kb"], "id": ["a", "b", "c", "broken"], "path": ["src/pay.py", "src", "kb", "kb/a.md"]}
AWKWARD = [
    "",
    " ",
    "*",
    "..",
    ".",
    "-x",
    "--help",
    "a\0b",
    "'\"; --",
    "%_\\",
    "a\nb: c",
    "---",
    "[[a]]",
    "{x}",
    "é数😀",
]
AWKWARD += [
    "2025-01-31",
    "0001-01-01",
    "9999-12-31T23:59:59-23:59",
    "x" * 300,
    "CON",
    "\u2028",
    "\x1b",
    "(a OR",
    "Part",
]
NUMBERS = [0, 1, 2, 7, -1, 1000, 2**31, 2**63 - 1]


def values(name, schema):
    kind = schema.get("type")
    if "enum" in schema:
        return st.sampled_from(schema["enum"])
    if kind == "string":
        real = next((names for part, names in REAL.items() if part in name), REAL["id"])
        return st.integers(0, 3).flatmap(lambda turn: st.sampled_from(AWKWARD if turn == 3 else real))
    if kind in ("integer", "number"):
        return st.sampled_from(NUMBERS + [0.5, 1e308] * (kind == "number"))
    if kind == "array":
        return st.lists(values(name, schema["items"]), max_size=3)
    if "properties" in schema:
        members = {key: values(key, each) for key, each in schema["properties"].items()}
        required = {key: members.pop(key) for key in schema.get("required", ())}
        return st.fixed_dictionaries(required, optional=members)
    if kind == "object":
        anything = st.recursive(st.sampled_from([*AWKWARD, *NUMBERS, None, True]), st.lists, max_leaves=3)
        keys = st.sampled_from(["title", "status", "links", "fields", "required", "types", "id", "", "a: b"])
        return st.dictionaries(keys, anything | st.dictionaries(keys, anything, max_size=2), max_size=3)
    return st.booleans()


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    place = Place(tmp_path_factory.mktemp("every")).write(FILES).commit()
    (place.home / ".gitconfig").write_text("[user]\nname = Test\nemail = test@example.invalid\n")
    env = {"GIT_ALLOW_PROTOCOL": "file", "VAULT_WRITE_PAT": "", "VAULT_LOCAL_COMMITS": "1"}
    with place.serve("--tier", "admin", "--vault", "vault", "--auto-generate", env=env) as server:
        yield place, server


@pytest.mark.slow
@pytest.mark.xdist_group("every tool")
@pytest.mark.parametrize("tool", TOOLS, ids=lambda tool: tool.name)
def test_no_arguments_crash_a_tool(project, tool, examples):
    place, server = project
    for name, text in FILES.items():  # an earlier tool may have changed or deleted them
        if not (path := place.root / name).exists() or path.read_text() != text:
            path.write_text(text)

    @settings(
        max_examples=examples,
        derandomize=True,
        deadline=None,
        database=None,
        suppress_health_check=HealthCheck,
    )
    @given(values("", tool.signature.schema))
    def check(arguments):
        try:
            reply = server.call(tool.name, **arguments)
        except KernelError as refusal:
            assert refusal.code != "INTERNAL" and refusal.message, server.stderr[-3000:]
        else:
            assert "INTERNAL" not in str(reply), server.stderr[-3000:]

    check()
