"""Links, sections, renames and searches read a file as an editor shows it."""

import random
import re

import pytest
from pyrite_support import found, get, ids, on_entry, refused

KANBAN = '%% kanban:settings\n```\n{"kanban-plugin":"basic"}\n```\n%%\n'


def replace_section(host, entry_id, heading, text):
    return on_entry(host, "kb_edit", entry_id, action="replace_section", heading=heading, text=text)


def backlinks(host, entry_id):
    return ids(on_entry(host, "kb_backlinks", entry_id), "backlinks")


@pytest.mark.parametrize("ending", [KANBAN, "[k]: kiln.md\n", "[^1]: A footnote.\n"])
def test_what_belongs_to_the_whole_file_outlives_its_last_section(host, project, ending):
    project.write("board.md", f"## Doing\n\n- [a][k][^1]\n\n## Done\n\n- old\n\n{ending}")
    replace_section(host, "board", "Done", "- new")
    assert project.text("board.md") == f"## Doing\n\n- [a][k][^1]\n\n## Done\n\n- new\n\n{ending}"


def test_a_heading_in_a_comment_is_no_heading(host, project):
    text = "## Now\n\nOld.\n\n<!--\n## Draft\n\nSecret.\n-->\n\n## Later\n\nRest.\n"
    project.write("plan.md", text)
    with refused("NOT_FOUND"):
        replace_section(host, "plan", "Draft", "Live.")
    replace_section(host, "plan", "Now", "New.")
    assert project.text("plan.md") == text.replace("Old.", "New.")


@pytest.mark.parametrize(
    "code", ["    {}", "- item\n\n      {}", "~~~\n{}\n~~~", "> ```\n> {}\n> ```", "``{}``"]
)
def test_code_holds_no_links(host, project, code):
    body = code.format("if [[ -d build ]]; then cat [[kiln]] [k](kiln.md); fi")
    project.note("kiln")
    project.write("script.md", f"Run:\n\n{body}\n")
    assert not get(host, "script").get("outlinks")
    assert "broken_link" not in host.call("kb_qa_status")["issues_by_rule"]
    on_entry(host, "kb_rename", "kiln", new_id="oven")
    assert project.text("script.md") == f"Run:\n\n{body}\n"


def test_links_by_reference_and_in_html_are_followed_and_rewritten(host, project):
    project.write("kiln.md", '<img src="pics/kiln.png">\n\n![side][s]\n\n[s]: pics/side.png\n')
    project.write("pics/kiln.png", b"")
    project.write("pics/side.png", b"")
    project.write("glaze.md", "Into [the oven][k].\n\n[k]: kiln.md 'Hot'\n")
    project.write("clay.md", 'See <a href="kiln.md#top">this</a>.\n')
    assert sorted(backlinks(host, "kiln")) == ["clay", "glaze"]
    on_entry(host, "kb_rename", "kiln", new_id="oven", folder="tools")
    assert project.text("glaze.md") == "Into [the oven][k].\n\n[k]: tools/oven.md 'Hot'\n"
    assert project.text("clay.md") == 'See <a href="tools/oven.md#top">this</a>.\n'
    assert project.text("tools/oven.md").endswith(
        'src="../pics/kiln.png">\n\n![side][s]\n\n[s]: ../pics/side.png\n'
    )


def test_a_link_may_use_the_longest_title(host, project):
    title = "On kilns. " * 99 + "Conclusion"
    project.note("kiln", title=title)
    project.note("glaze", f"See [[{title}]].")
    assert backlinks(host, "kiln") == ["glaze"]


def test_a_shared_file_name_leads_to_the_linking_notes_own_folder(host, project):
    for folder in ("algebra", "botany"):
        project.write(f"{folder}/terms.md", f"---\nid: {folder}-terms\n---\nWords.\n")
        project.write(f"{folder}/lesson.md", f"---\nid: {folder}-lesson\n---\n[[terms]]\n")
    project.write("botany/exam.md", "[[algebra/terms]]\n")
    assert backlinks(host, "botany-terms") == ["botany-lesson"]
    assert sorted(backlinks(host, "algebra-terms")) == ["algebra-lesson", "exam"]
    on_entry(host, "kb_rename", "algebra-terms", folder="archive")
    assert project.text("botany/lesson.md").endswith("[[terms]]\n")
    assert backlinks(host, "botany-terms") == ["botany-lesson"]
    assert sorted(backlinks(host, "algebra-terms")) == ["algebra-lesson", "exam"]


def test_toml_frontmatter_is_read_and_edited_as_toml(host, project):
    project.write("post.md", '+++\ntitle = "Firing" # keep\ntags = ["clay"]\n+++\n\nText.\n')
    entry = get(host, "post")
    assert (entry["title"], entry["tags"], entry["body"]) == ("Firing", ["clay"], "Text.")
    on_entry(host, "kb_update", "post", status="draft")
    assert project.text("post.md").startswith(
        '+++\ntitle = "Firing" # keep\ntags = ["clay"]\nstatus = "draft"\n'
    )
    assert "---" not in project.text("post.md")


@pytest.mark.parametrize("head", ['+++\ntitle = "Café"\n+++', '{\n  "title": "Café"\n}'])
@pytest.mark.parametrize(("newline", "encoding"), [("\r\n", "utf-8-sig"), ("\r", "utf-8"), ("\n", "utf-16")])
def test_other_frontmatter_reads_the_same_however_it_was_saved(host, project, head, newline, encoding):
    file = project.write("post.md", f"{head}\n\nText.\n".replace("\n", newline).encode(encoding))
    on_entry(host, "kb_update", "post", status="draft")
    entry = get(host, "post")
    assert (entry["title"], entry["status"], entry["body"]) == ("Café", "draft", "Text.")
    assert set(re.findall(r"\r\n?|\n", file.read_bytes().decode(encoding))) == {newline}


def test_json_frontmatter_is_read_and_edited_as_json(host, project):
    project.write("post.md", '{\n  "title": "Firing"\n}\n\nText.\n')
    on_entry(host, "kb_update", "post", status="draft")
    entry = get(host, "post")
    assert (entry["title"], entry["status"], entry["body"]) == ("Firing", "draft", "Text.")
    assert project.text("post.md").startswith('{\n  "title": "Firing",\n  "status": "draft"')


def test_a_body_that_opens_with_frontmatter_draws_a_warning(host):
    reply = host.call(
        "kb_create", kb_name="main", title="Kiln", entry_type="note", body="---\ntags: [a]\n---\nHot."
    )
    assert "opens with frontmatter" in str(reply["warnings"])


@pytest.mark.parametrize("name", ["guide.mdx", "guide.markdown", "guide.MD"])
def test_each_markdown_ending_makes_an_entry(host, project, name):
    project.write(name, "About walruses.\n")
    project.write("home.md", f"[[guide]] and [it]({name})\n")
    assert (found(host, "walrus"), set(backlinks(host, "guide"))) == (["guide"], {"home"})
    on_entry(host, "kb_edit", "guide", action="append", text="More.")
    assert project.text(name).endswith("More.\n")


@pytest.mark.parametrize(
    "path", ["src/app/[id]/page.tsx", "lib/main.dart", "app/(shop)/cart.tsx", "Dockerfile"]
)
def test_the_brief_finds_a_path_that_is_named_without_backticks(project, path):
    project.write(f"../{path}", "")
    project.note("why", f"Be careful in {path}, always.", type="decision")
    with project.host() as host:
        assert ids(host.call("project_brief", paths=[path]), "rules") == ["why"]


@pytest.mark.parametrize(
    ("text", "query"),
    [("refreshInvoiceCache", "invoice"), ("HTTPServer", "server"), ("مَدْرَسَة", "مدرسة"), ("שָׁלוֹם", "שלום")],
)
def test_words_match_by_their_parts_and_without_vowel_marks(host, project, text, query):
    project.note("word", f"See {text} here.")
    [hit] = host.call("kb_search", query=query, mode="keyword")["results"]
    assert hit["snippet"].endswith(f"{text[-5:]}</mark> here.")


def test_a_knowledge_base_keeps_its_name_when_its_kb_yaml_has_a_typo(project):
    project.write("kb.yaml", "name: café\ntypes: [\n")
    with project.host() as host:
        assert [each["name"] for each in host.call("kb_list")["knowledge_bases"]] == ["café"]


def test_adding_or_removing_a_knowledge_base_reads_no_other_again(project):
    project.note("kiln", "Walrus.")
    (project.root / "empty").mkdir()
    with project.host(tier="admin") as host:
        assert found(host, "walrus") == ["kiln"]
        host.call("kb_index_sync")
        written = {path: path.stat().st_mtime_ns for path in project.home.rglob("*.term")}
        host.call("kb_registry_add", name="empty", path="empty")
        host.call("kb_registry_remove", name="empty")
        assert found(host, "walrus") == ["kiln"]
        assert written and written == {path: path.stat().st_mtime_ns for path in project.home.rglob("*.term")}


LINKS = ["[a]({0}.md)", "[[{0}]]", "![[{0}#part]]", '<a href="{0}.md">a</a>', "[[{0}|label]]"]
PLACES = [
    *("{}\n", "- {}\n", "> {}\n", "!!! note\n\n    {}\n\n    {}\n", "# Head\n\t- {}\n\t\t- {}\n"),
    *("<Note>\n{}\n</Note>\n", "<Tabs>\n  <Tab>\n    {}\n  </Tab>\n</Tabs>\n"),
]


@pytest.mark.parametrize("seed", range(3))
def test_a_rename_changes_each_link_and_nothing_else_in_any_order_and_place(host, project, seed):
    chance = random.Random(seed)
    places = chance.sample(PLACES * 3, len(PLACES) * 3)
    body = "\né\n\n".join(
        place.format(*chance.sample(LINKS, 2)) + "\n" + " ".join(chance.sample(LINKS, 5)) + "\n"
        for place in places
    )
    project.note("kiln")
    project.write("mixed.mdx", body.format("kiln"))
    assert "not_rewritten" not in on_entry(host, "kb_rename", "kiln", new_id="oven")
    assert project.text("mixed.mdx") == body.format("oven")


def test_a_rename_names_the_files_that_keep_a_link_in_indented_code(host, project):
    project.note("kiln")
    project.write("indented.md", "Text.\n\n    See [[kiln]].\n")
    project.write("fenced.md", "```\n    [[kiln]]\n```\n")
    assert ids(on_entry(host, "kb_rename", "kiln", new_id="oven"), "not_rewritten") == ["indented"]


def test_a_move_keeps_each_image_of_a_srcset(host, project):
    for name in ("a.png", "b.png"):
        project.write(name, b"")
    project.write("kiln.md", '<img srcset="a.png 1x, b.png 2x">\n')
    on_entry(host, "kb_rename", "kiln", folder="tools")
    assert project.text("tools/kiln.md") == '<img srcset="../a.png 1x, ../b.png 2x">\n'


@pytest.mark.parametrize(
    "html", ["<details>\n\nText\n\n</details>", "<div>x</div>", "\n<br>", "\n<Chart />", "<!-- x -->"]
)
def test_a_heading_right_after_html_still_ends_a_section(host, project, html):
    project.write("plan.md", f"## A\nold\n{html}\n## B <b>\nkeep me\n")
    replace_section(host, "plan", "A", "new")
    assert "old" not in project.text("plan.md") and project.text("plan.md").endswith("\n## B <b>\nkeep me\n")
    replace_section(host, "plan", "B <b>", "newer")
    assert project.text("plan.md").endswith("\n## B <b>\nnewer\n")


@pytest.mark.parametrize("opening", ["```", "<!--", "<pre>"])
def test_a_section_that_is_left_open_does_not_take_the_later_ones_with_it(host, project, opening):
    before = project.write("plan.md", f"## A\n\n{opening}\nold\n\n## B\n\nkeep me\n").read_text()
    with refused("VALIDATION_FAILED", "never closed"):
        replace_section(host, "plan", "A", "new")
    assert project.text("plan.md") == before
