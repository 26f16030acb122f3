"""What a replica has recorded of its folder opens from its fixture."""

import sqlite3
from contextlib import closing
from pathlib import Path

from postgres_support import KB

from kernel_postgres.local.known import Known, KnownFile
from kernel_postgres.model import Head, version_of


def test_a_record_of_layout_1_still_opens(tmp_path):
    with closing(sqlite3.connect(tmp_path / "5476e8e4117606e6.db")) as db:
        db.executescript((Path(__file__).with_name("fixtures") / "replica-1.sql").read_text("utf-8"))
    versions = {name: version_of(text.encode()) for name, text in KB.items()}
    coming = version_of(KB["plan.md"].replace("First", "Second").encode())
    with closing(Known(tmp_path, "pyrite-kb/team", Path("/project/kb"))) as known:
        assert known.head() == Head("fd460ce71aad0668", 1, "f1b72d2d79f20276")
        assert known.files() == {
            b"kb.yaml": KnownFile(versions["kb.yaml"], None, 11, True),
            b"plan.md": KnownFile(versions["plan.md"], coming, 12, False),
            b"deep/idea.md": KnownFile(versions["deep/idea.md"], None, 13, True),
        }
