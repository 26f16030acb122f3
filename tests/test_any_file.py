"""Whatever becomes of a file, each call answers or refuses clearly, and the files beside it are still served.

FUZZ_EXAMPLES=1000 runs it long.
"""

import json
import random
import re

import pytest
from sample_project import FILES, Sample

from kernel import KernelError
from kernel_support import files_of

MARKS = [
    *(
        "\n",
        "\r",
        "\n\n",
        "\n---\n",
        "\n# ",
        "\n## ",
        "\n===\n",
        "\n- ",
        "\n> ",
        "\n    ",
        "\n```\n",
        "\t",
        " ",
    ),
    *(
        "[[",
        "]]",
        "](",
        "[",
        "]",
        "{",
        "}",
        "(",
        "|",
        "#",
        "^",
        "::",
        ": ",
        ",",
        "@",
        "*",
        "`",
        "'",
        '"',
        "\\",
    ),
    *(
        "<!--",
        "-->",
        "\n<div>\n",
        "%%",
        "\0",
        "\x0c",
        "\x85",
        "\u2028",
        "\ufeff",
        "İ",
        "ß",
        "٣",
        "²",
        "😀",
        "%ff",
    ),
    *("\n<<<<<<< a\n", "\n=======\n", "\n>>>>>>> b\n", "../", "\\ud83d", "9" * 5000, "[" * 2000, "> " * 500),
]
VALUES = [
    None,
    True,
    0,
    -1,
    1.5,
    10**30,
    float("inf"),
    float("nan"),
    "",
    " ",
    "a\nb",
    "a\0b",
    "\ud83d",
    "..",
    "/",
]
VALUES += ["[[", "[[a]]", "*", "/(/", "{a,b", "0000-00-00", "9999-12-31T23:59:59-23:59", "x" * 3000, "task-1"]
VALUES += [[], [[]], [None], [1, {}], {}, {"a": {"b": []}}, [{"target": []}], ["a", "A"], {"": ""}]
_VALUE = re.compile(r'(?m)(?<=": )(?:"[^"]*"|\d+|\[[^\]]*\])|(?<=\w: ).+$|(?<=:: ).+$')
CALLS = [
    ("kb_index_sync", {}),
    ("project_brief", {"paths": ["src/pay.py", "src/shop.py"]}),
    ("project_brief", {"topic": "retry the zeppelin"}),
    ("work_list", {"status": "all"}),
    ("sw_adrs", {}),
    ("sw_board", {}),
    ("kb_qa_validate", {}),
    ("kb_list_entries", {"count_by": "status", "open_items": True}),
    ("kb_list_entries", {"sort_by": "priority", "where": {"date": {"gt": "2020"}}}),
    ("loader_sources", {}),
    *(("work_list", {"id": name}) for name in ("b", "c", "task-1", "task-2", "bd-2")),
    *(
        ("kb_get", {"entry_id": name, "outline": True})
        for name in ("a", "kiln", "ada", "0001-queue", "cents")
    ),
    ("kb_get", {"entry_id": "kiln", "section": "Heat"}),
    ("kb_get", {"entry_id": "a", "section": "^one"}),
]
WRITES = [
    *(("work_claim", {"id": name, "assignee": "ana"}) for name in ("c", "task-1")),
    *(("work_update", {"id": name, "action": "log", "text": "So.", "tick": [1]}) for name in ("b", "task-1")),
    ("work_update", {"id": "task-2", "action": "submit"}),
    ("remember", {"text": "Now floats.", "supersedes": ["cents"]}),
    *(("sw_new_adr", {"title": "Anew", "supersedes": [name]}) for name in ("0002-retry", "0003-log")),
    ("kb_update", {"kb_name": "wiki", "entry_id": "ada", "metadata": {"born": 1}}),
    ("kb_rename", {"kb_name": "wiki", "entry_id": "kiln", "new_id": "Oven"}),
]
DAMAGED = [name for name in FILES if not name.endswith((".py", ".toml")) and name != "kb/kb.yaml"]


def damaged(text, chance):
    for _ in range(chance.randint(1, 3)):
        place, values = chance.randint(0, len(text)), list(_VALUE.finditer(text))
        if values and chance.random() < 0.6:
            start, end = chance.choice(values).span()
            text = text[:start] + json.dumps(chance.choice(VALUES)) + text[end:]
        else:
            text = text[:place] + chance.choice(MARKS) + text[place + chance.choice([0, 0, 1, 10]) :]
    return text


def answers(host, tool, arguments):
    """False if it refuses."""
    try:
        assert "INTERNAL" not in str(host.call(tool, **arguments)), (tool, arguments)
    except KernelError as refusal:
        assert refusal.code != "INTERNAL" and refusal.message, (tool, arguments)
        return False
    return True


def try_everything(sample, host):
    for tool, arguments in CALLS:
        answers(host, tool, arguments)
    assert host.call("kb_get", kb_name="kb", entry_id="sound")["entry"]["body"] == "Still here."
    before = files_of(sample.root)
    for tool, arguments in WRITES:
        if answers(host, tool, arguments) and files_of(sample.root) != before:
            host.call("undo")
        assert files_of(sample.root) == before, f"{tool} was refused or undone, and left a change"


@pytest.mark.slow
def test_damaged_files_crash_no_call(tmp_path, examples):
    sample = Sample(tmp_path).write(FILES | {"kb/sound.md": "Still here.\n"})
    with sample.open() as host:
        assert all(answers(host, *each) for each in CALLS)
        for seed in range(examples // 5):
            chance = random.Random(seed)
            files = {name: damaged(FILES[name], chance) for name in chance.sample(DAMAGED, 10)}
            print(seed, {name: ascii(text[:600]) for name, text in files.items()})
            sample.write(FILES | files)
            try_everything(sample, host)
