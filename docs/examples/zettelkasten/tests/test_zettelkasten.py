import pytest

import kernel_zettelkasten
from kernel import KernelError
from kernel.testing import check_pack, open_host


@pytest.fixture
def host(tmp_path):
    (tmp_path / "kb.yaml").write_text("name: box\n")
    settings = {"pyrite-kb": {"kbs": [str(tmp_path)]}}
    with open_host(
        root=tmp_path, settings=settings, plugins={"zettelkasten": kernel_zettelkasten}
    ) as session:
        yield session


def add(host, title, **fields):
    host.call("kb_create", kb_name="box", entry_type="zettel", title=title, **fields)


def test_the_pack_meets_the_rules():
    check_pack("zettelkasten", kernel_zettelkasten)


def test_the_inbox_holds_fleeting_notes_until_they_are_connected(host):
    add(host, "Raw")
    add(host, "Asked", processing_stage="question")
    add(host, "Done", processing_stage="Connect")
    add(host, "Hub", zettel_type="hub")
    inbox = host.call("zettel_inbox")["inbox"]
    assert {each["id"]: each["processing_stage"] for each in inbox} == {"raw": "capture", "asked": "question"}
    assert "a hub note needs 3" in str(host.call("kb_qa_validate", entry_id="hub")["issues"])
    with pytest.raises(KernelError, match="maturity"):
        add(host, "Odd", maturity="ripe")


def test_the_graph_reaches_as_deep_as_it_is_asked(host):
    add(host, "A", body="[[b]] [[gone]]")
    add(host, "B", links=[{"target": "c", "relation": "elaborates"}])
    add(host, "C")
    graphs = [host.call("zettel_graph", entry_id="a", kb_name="box", depth=depth) for depth in (1, 2, 3)]
    assert [each["id"] for each in graphs[0]["outlinks"]] == ["b", "gone"]
    assert [list(each.get("neighbors", ())) for each in graphs] == [[], ["b"], ["b", "c"]]
    assert graphs[2]["neighbors"]["c"]["backlinks"][0]["relation"] == "elaborated_by"
