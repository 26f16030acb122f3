"""From a task's words to its code, tests, documents and history."""

import json

import pytest
from notes_support import Project, refused

from kernel.testing import open_host
from kernel_notes.search.topic import read_topic

CARDS = '''\
import datetime


class Card:
    """A customer's card."""

    def is_expired(self, today: datetime.date) -> bool:
        """Whether it can no longer be used."""
        return self.until < today

    def close(self):
        pass
'''
PAY = """\
from shop.cards import Card


def charge(card: Card):
    # is_expired is cheap
    if card.is_expired(None):
        raise ValueError(f"the issuer has declined this payment: {card}")
    card.close()
"""
SHOP = {
    "README.md": "# Shop\n\n[![ci](https://x.invalid/b.svg)](https://x.invalid)\n\nShop sells [maps](m.md) by post.\n",
    "pyproject.toml": "[tool.pytest.ini_options]\n",
    "shop/__init__.py": "",
    "shop/cards.py": CARDS,
    "shop/pay.py": PAY,
    "shop/files.py": "class Log:\n    def close(self):\n        pass\n",
    "shop/backup.py": "from shop.files import Log\n\nLog().close()\n",
    **{
        f"shop/{name}.py": f"def {name}(order):\n    return order\n"
        for name in ("mail", "ship", "stock", "tax", "wrap")
    },
    "shop/notify.lua": "-- send a pigeon\n",
    "tests/test_pay.py": "from shop.pay import charge\n",
    "tests/test_mail.py": "from shop.mail import mail\n",
    "docs/guide.rst": "Guide\n=====\n\nRefunds\n-------\n\nAn expired card gets no charge.\n",
    "docs/adr/0001-gateway.md": "# One gateway\n\n## Decision\n\nOnly `shop/pay.py` talks to the bank.\n",
}


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop").resolve()
    project = Project(folder / "project", folder / "home")
    project.write(SHOP).commit("Start")
    for message in (
        "Retry a charge when the card times out\n\nThe bank drops slow lines.",
        "Round to whole cents",
    ):
        for name in ("shop/pay.py", "shop/tax.py"):
            project.append(name, "\n")
        project.commit(message)
    with project.host("read") as host:
        yield host


def ids(brief, section):
    return [each["id"] for each in brief.get(section, ())]


def places(items):
    return [(each["path"], each["line"]) for each in items]


def test_a_task_finds_its_code_tests_documents_decisions_partners_and_commits(shop):
    brief = shop.call("project_brief", topic="Fix charge failing for an expired card")
    first = brief["code"][0]
    assert (first["id"], ids(brief, "code")[1], ids(brief, "tests")[0]) == (
        "shop/pay.py",
        "shop/cards.py",
        "tests/test_pay.py",
    )
    assert "charge (line 6)" in first["text"] and "expired" in first["why"]
    assert ids(brief, "rules") == ["docs/adr/0001-gateway.md"] and "docs/guide.rst" in ids(brief, "related")
    assert "Often changes with shop/tax.py (2 times)" in str(brief["impact"])
    assert "Retry a charge when the card times out" in [each.get("title") for each in brief["related"]]


@pytest.mark.parametrize("arguments", [{}, {"topic": "charge a card"}, {"paths": ["shop"]}])
def test_every_item_names_a_call_that_works(shop, arguments):
    brief = shop.call("project_brief", **arguments)
    items = [item for section in brief.values() if isinstance(section, list) for item in section]
    assert items and all(
        shop.call(each["more"]["tool"], **each["more"]["arguments"]) is not None for each in items
    )


def test_five_files_are_listed_before_anything_else_takes_the_room(shop):
    brief = shop.call("project_brief", topic="order", budget=1500)
    assert len(brief["code"]) >= 5 and len(json.dumps(brief, separators=(",", ":"))) <= 1500


@pytest.mark.parametrize(
    "frame",
    [
        'Traceback (most recent call last):\n  File "/x/shop/mail.py", line 1, in a\n'
        '  File "/x/site-packages/shop/ship.py", line 2, in b',
        "    at b (C:\\app\\shop\\ship.py:2:7)\n    at a (C:\\app\\shop\\mail.py:1:1)",
        "\tat other.Thing.run(other/wrap.py:9)\n\tat shop.b(ship.py:2)",
    ],
)
def test_a_long_report_leads_to_the_frame_nearest_the_fault(shop, frame):
    report = f"### Describe the bug\n\nIt stops at the very end\n\n{'lorem ipsum order ' * 3000}\n{frame}"
    brief = shop.call("project_brief", topic=report)
    assert (brief["code"][0]["id"], brief["code"][0]["why"][:27]) == (
        "shop/ship.py",
        "in the traceback, at line 2",
    )
    assert len(report) > 50_000 and len(json.dumps(brief)) < 9000


def test_an_error_message_leads_to_the_line_that_raises_it(shop):
    topic = (
        "My order and the tax on the order do not ship\nValueError: the issuer has declined this payment: 4"
    )
    assert (
        "holds the quoted message"
        in {each["id"]: each["why"] for each in shop.call("project_brief", topic=topic)["code"]}[
            "shop/pay.py"
        ]
    )


@pytest.mark.parametrize(
    "topic", ["xylophone quartets", "Please fix the xylophone bug", "?!", '"(* AND \\ \x00']
)
def test_a_topic_that_nothing_matches_says_so(shop, topic):
    brief = shop.call("project_brief", topic=topic)
    assert "Nothing on record" in brief["note"] and brief.keys() == {"focus", "note"}


def test_with_no_topic_or_paths_the_brief_gives_an_overview(shop):
    said = {each["id"]: each["text"] for each in shop.call("project_brief")["overview"]}
    assert said["README.md"] == "Shop sells maps by post."
    assert said["folders"].startswith("shop/ (11 files)") and said["central files"].startswith("shop/pay.py")
    assert (
        "`pytest`" in said["tests"]
        and "tests/ (2 files)" in said["tests"]
        and "Round to whole" in said["lately"]
    )
    assert "overview" not in shop.call("project_brief", paths=["shop/pay.py"])


@pytest.mark.parametrize("query", ["is_expired", "Card.is_expired()", "IS_EXPIRED", "is expired"])
def test_a_methods_name_finds_its_definition_first(shop, query):
    hit = shop.call("code_search", query=query, kind="code")["results"][0]
    assert (hit["path"], hit["line"], hit["symbol"]) == ("shop/cards.py", 7, "Card.is_expired")
    assert "no longer be used" in hit["text"]


def test_search_covers_sections_other_languages_and_commit_bodies(shop):
    [section] = shop.call("code_search", query="refund")["results"]
    assert (section["path"], section["symbol"], section["kind"]) == ("docs/guide.rst", "Refunds", "document")
    assert places(shop.call("code_search", query="pigeon")["results"]) == [("shop/notify.lua", 1)]
    [commit] = shop.call("code_search", query="slow lines", kind="commit")["results"]
    assert commit["files"] == ["shop/pay.py", "shop/tax.py"]
    assert (
        shop.call("code_search", query=commit["commit"], kind="commit")["results"][0]["text"]
        == "The bank drops slow lines."
    )
    kinds = {each["kind"] for each in shop.call("search_all", query="charge card")["results"]}
    assert kinds == {"file", "test", "document", "commit"}


def test_pages_of_a_search_join_up_and_a_path_narrows_it(shop):
    whole = shop.call("code_search", query="order card")["results"]
    pages = [shop.call("code_search", query="order card", limit=3, offset=at) for at in (0, 3, 6)]
    assert [hit for each in pages for hit in each["results"]] == whole and len(whole) == 8
    assert [each["path"] for each in shop.call("code_search", query="card", path="docs")["results"]] == [
        "docs/guide.rst"
    ]


def test_a_symbol_has_its_signature_doc_and_references_by_syntax(shop):
    reply = shop.call("code_symbol", name="is_expired")
    [definition] = reply["definitions"]
    assert (definition["path"], definition["line"], definition["name"]) == (
        "shop/cards.py",
        7,
        "Card.is_expired",
    )
    assert "today: datetime.date" in definition["signature"] and definition["doc"].startswith(
        "Whether it can"
    )
    assert [(each["path"], each["line"], each["symbol"]) for each in reply["references"]] == [
        ("shop/pay.py", 6, "charge")
    ]
    assert "ambiguous" not in reply


@pytest.mark.parametrize(
    "narrowed",
    [
        {"name": "Log.close"},
        {"name": "close", "path": "shop/files.py"},
        {"name": "close", "path": "shop/backup.py"},
    ],
)
def test_an_ambiguous_name_says_so_and_imports_narrow_it(shop, narrowed):
    both = shop.call("code_symbol", name="close")
    assert (len(both["definitions"]), both["total"], "2 definitions" in both["ambiguous"]) == (2, 2, True)
    one = shop.call("code_symbol", **narrowed)
    assert (places(one["definitions"]), places(one["references"])) == (
        [("shop/files.py", 2)],
        [("shop/backup.py", 3)],
    )


def test_a_path_alone_gives_the_outline(shop):
    outline = shop.call("code_symbol", path="shop/cards.py")["outline"]
    assert [(each["name"], each["line"], each["end_line"]) for each in outline] == [
        ("Card", 4, 12),
        ("Card.is_expired", 7, 9),
        ("Card.close", 11, 12),
    ]
    assert [each["name"] for each in shop.call("code_symbol", path="docs/guide.rst")["outline"]] == [
        "Guide",
        "Refunds",
    ]


def test_bad_input_names_the_fix(shop):
    assert shop.call("code_symbol", name="is_expird")["did_you_mean"] == ["is_expired"]
    for tool, arguments, code, word in (
        ("code_symbol", {}, "VALIDATION_FAILED", "Give a name"),
        ("code_symbol", {"path": "shop"}, "NOT_FOUND", "is a folder"),
        ("code_symbol", {"path": "shop/pai.py"}, "NOT_FOUND", "shop/pay.py"),
        ("code_search", {"query": " "}, "VALIDATION_FAILED", "blank"),
        ("code_search", {"query": "x", "path": "../out"}, "VALIDATION_FAILED", "out"),
        ("project_brief", {"topic": "x" * 200_001}, "VALIDATION_FAILED", "200"),
    ):
        with refused(code, word):
            shop.call(tool, **arguments)


def test_the_test_that_changed_with_a_file_leads_its_many_dependent_tests(project):
    tests = {f"tests/test_{number:02}.py": "import core" for number in range(69)}
    project.write(tests | {"core.py": "", "tests/test_end_to_end.py": ""}).commit()
    for together in (["60", "end_to_end"], ["60", "end_to_end"], ["60"]):
        for name in ("core.py", *(f"tests/test_{each}.py" for each in together)):
            project.append(name, "\n")
        project.commit()
    with project.host() as host:
        impact = host.call("get_impact", path="core.py")
        assert (impact["tests"][:2], impact["totalTests"]) == (
            ["tests/test_60.py", "tests/test_end_to_end.py"],
            70,
        )
        assert (
            "Tests to run: tests/test_60.py"
            in host.call("project_brief", paths=["core.py"])["impact"][0]["text"]
        )


def test_the_brief_and_get_impact_name_the_same_tests_and_no_helper(project):
    chain = {
        "b.ts": "import './a'",
        "c.ts": "import './b'",
        "d.ts": "import './c'",
        "d.test.ts": "import './d'",
    }
    tests = {"test/render.ts": "import '../a'", "test/page.ts": "import './render'", "test/once.ts": ""}
    project.write({"a.ts": "export const a = 1", **chain, **tests}).commit()
    project.append("a.ts", "\n")
    project.commit()
    with project.host() as host:
        impact = host.call("get_impact", path="a.ts")
        text = host.call("project_brief", paths=["a.ts"])["impact"][0]["text"]
    assert (impact["tests"], impact["testHelpers"]) == (["test/page.ts"], ["test/render.ts"])
    assert "Tests to run: test/page.ts." in text


def test_a_deleted_file_names_the_importers_that_must_change(project):
    project.write({"a.ts": "export const a = 1", "b.ts": "import './a'"}).commit()
    (project.root / "a.ts").unlink()
    [item] = project.call("project_brief")["impact"]
    assert (item["id"], item["text"], item["why"][:7]) == ("a.ts", "Imported by b.ts.", "deleted")


def test_entries_that_name_the_leading_file_or_its_symbol_join_the_brief_once(project):
    pytest.importorskip("kernel_pyrite")
    project.write(SHOP | {"kb/kb.yaml": "name: team\n"})
    for name, status, body in (
        ("by-file", "accepted", "Keep shop/pay.py small."),
        ("by-symbol", "accepted", "`Card.is_expired` counts the last day."),
        ("old", "superseded", "Any expired card fails a charge in shop/pay.py."),
        ("by-field", "accepted\nfiles: [shop/pay.py#charge]", "Keep it short."),
        ("other", "accepted", "`Log.is_expired` is another matter."),
    ):
        project.write({f"kb/{name}.md": f"---\ntype: adr\ntitle: {name}\nstatus: {status}\n---\n{body}\n"})
    with open_host("notes", "pyrite-kb", "software-kb", "builtin", root=project.root) as host:
        host.call("kb_list")  # so that the pack is open, however busy the machine is
        brief = host.call("project_brief", topic="Fix charge failing for an expired card")
        assert ids(host.call("project_brief", paths=["shop/cards.py"]), "rules") == ["by-symbol"]
    assert sorted(ids(brief, "rules")) == ["0001-gateway", "by-field", "by-file", "by-symbol"]
    assert "kb/" not in str(brief)


def test_a_licence_is_no_invariant_and_a_prototype_comes_after_its_definition(project):
    licence = "/*\n * NO MERCHANTABILITY.\n * IN AN ACTION OF CONTRACT.\n */\n"
    project.write({"a.h": "int reflow(void);\n", "z.c": licence + "int reflow(void) { return 0; }\n"})
    with project.host() as host:
        reply = host.call("code_symbol", name="reflow")
        assert (places(reply["definitions"]), "ambiguous" in reply) == ([("z.c", 5), ("a.h", 1)], False)
        assert host.call("code_search", query="reflow")["results"][0]["path"] == "z.c"
        assert "CONTRACT" not in str(host.call("project_brief", paths=["z.c"]))


@pytest.mark.parametrize(
    "opening",
    [
        "### Is there an existing issue for this?\n- [x] I have searched the mail in stock\n### Describe the bug",
        "Hi there,\nThanks for this great stock of mail!",
        "- Shop version: 8.1 with mail\n**Operating system**: stock Debian",
    ],
)
def test_a_forms_boilerplate_is_neither_the_headline_nor_searched(shop, opening):
    headline = "A charge is not retried when the card times out"
    for filler in (40, 200):
        brief = shop.call("project_brief", topic=f"{opening}\n{headline}\n{'lorem ipsum ' * filler}")
        assert {"shop/mail.py", "shop/stock.py"}.isdisjoint(ids(brief, "code"))
        assert "commit" in [each["kind"] for each in brief["related"]]
    assert brief["focus"]["topic"].startswith(headline)


@pytest.mark.parametrize("unit", ["Error", "a.", "a/", "`a", "<!--", "a:1", "# a ", "- "])
def test_the_longest_topic_is_read_whatever_it_repeats(unit):
    assert len(read_topic((unit * 200_000)[:200_000]).words) <= 2


def test_references_follow_aliases_and_name_the_files_that_were_left_out(project):
    files = {
        "base.py": "class Base:\n    def save(self): ...\ndef __(text): ...",
        "user.py": "from base import Base\nclass User(Base):\n    def save(self): ...\ndef make(): ...",
        "use.py": "from base import Base, __\nBase().save()\nkind: Literal['make'] = __('x')",
        "alias.py": "from user import make as build\nbuild()",
        "Button.js": "export default function Button() {}",
        "page.js": "import Btn from './Button'\nBtn()",
        "native.pyi": "def crunch() -> int: ...",
    }
    with project.write(files).host() as host:
        found = {
            name: host.call("code_symbol", name=name)
            for name in ("make", "Button", "__", "User.save(x)", "crunch")
        }
    assert places(found["make"]["references"]) == [("alias.py", 1), ("alias.py", 2)]
    assert places(found["Button"]["references"]) == [("page.js", 1), ("page.js", 2)]
    assert places(found["__"]["references"]) == [("use.py", 1), ("use.py", 3)]
    assert found["User.save(x)"]["total"] == 0 and "use.py" in found["User.save(x)"]["left_out"]
    assert places(found["crunch"]["definitions"]) == [("native.pyi", 1)]


def test_a_merge_and_a_deleted_files_commits_are_found(project):
    project.write({"old.py": "", "计算.py": "x = 1\ndef 计算总价(): ...", "a\u00a0b.md": "heron"}).commit(
        "Add the walrus"
    )
    project.git("rm", "old.py")
    project.commit("Drop the walrus")
    project.git("commit", "--allow-empty", "-m", "Decide on the narwhal")
    with project.host() as host:
        assert host.call("code_search", query="narwhal", kind="commit")["total"] == 1
        assert host.call("code_search", query="walrus", kind="commit", path="old.py")["total"] == 2
        assert places(host.call("code_search", query="总价 heron")["results"]) == [
            ("计算.py", 2),
            ("a\u00a0b.md", 1),
        ]


def test_a_changed_test_names_its_code_and_a_stray_file_leaves_the_overview(project):
    project.write(SHOP).commit()
    with project.write({"scratch.txt": "x"}).host() as host:
        assert "README.md" in ids(host.call("project_brief"), "overview")
        project.append("tests/test_pay.py", "\n")
        assert [each["text"] for each in host.call("project_brief")["impact"]] == ["Tests shop/pay.py."]


def test_a_document_among_the_tests_has_its_outline_and_no_warning(project):
    reply = project.write({"tests/README.md": "# Running"}).call("code_symbol", path="tests/README.md")
    assert (reply["outline"][0]["name"], reply.get("warnings")) == ("Running", None)


@pytest.mark.parametrize(
    ("opening", "shown"),
    [
        ("Shop is a map seller. It has two parts:", "Shop is a map seller."),
        ("Shop is a seller of:", "Shop is a seller of…"),
    ],
)
def test_the_overview_does_not_announce_a_list_that_it_leaves_out(project, opening, shown):
    readme = f"# Shop\n\n{opening}\n\n- Maps\n- Globes\n\nBoth are started with one command:\n\n    shop\n"
    project.write({"README.md": readme, "shop/pay.py": ""}).commit()
    said = {each["id"]: each["text"] for each in project.call("project_brief")["overview"]}
    assert (said["README.md"], said["folders"]) == (shown, "shop/ (1 file)")
