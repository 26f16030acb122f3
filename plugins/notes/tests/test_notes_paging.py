"""The pages of a search fit together, even if each comes from another replica's index."""

from contextlib import contextmanager

from notes_support import Project, paths


@contextmanager
def two_indexes(project, earlier, later, tool="code_search"):
    """Two servers on the same files. The first read `later` after `earlier`, and the second read all at once."""
    with project.write(earlier).host() as first, Project(project.root, project.home / "2").host() as second:
        first.call(tool, query="anything")
        project.write(later)
        yield first, second


def test_files_with_many_equal_parts_rank_the_same_in_every_index(project):
    body = "".join(f"def step{number}():\n" + "    invoice()\n" * 8 for number in range(30))
    files = [(f"m{number:02}.py", f"{body}# {number}\n") for number in range(60)]
    earlier, later = dict(files[10:]), dict(files[:10])
    with two_indexes(project, earlier, later) as hosts:
        pages = [
            hosts[at // 20 % 2].call("code_search", query="invoice", limit=20, offset=at)
            for at in (0, 20, 40)
        ]
    hits = [(hit["path"], hit["symbol"]) for page in pages for hit in page["results"]]
    assert hits == [(path, "step0") for path, _ in files]


def test_of_identical_documents_every_index_names_the_same_one(project):
    text = "Keep pay.py small.\n"
    earlier = {"pay.py": "", **dict.fromkeys(["x.md", "y.md", "z.md"], text)}
    with two_indexes(project, earlier, {"a.md": text}) as hosts:
        briefs = [host.call("project_brief", paths=["pay.py"]) for host in hosts]
    assert briefs[0] == briefs[1] and briefs[0]["related"][0]["id"] == "a.md"


def test_a_prefix_of_thousands_of_words_finds_the_shortest_in_every_index(project):
    words = [f"zq{a}{b}{c}" for a in "bcdfghjklmnpqr" for b in "bcdfghjklmnpqr" for c in "bcdfghjklmnpqr"]
    lines = [f"# NOTE: {' '.join(words[at : at + 28])}\n" for at in range(0, len(words), 28)]
    earlier = {f"m{at}.py": "".join(lines[at : at + 14]) for at in range(0, len(lines), 14)}
    with two_indexes(project, earlier, {"short.py": "# NOTE: zqz\n"}, "search") as hosts:
        found = [sorted(paths(host.call("search", query="zq")["results"])) for host in hosts]
    assert found == [["m0.py", "short.py"]] * 2


def test_equal_commits_come_newest_first(project):
    subjects = [f"Bump to v{number}" for number in range(8)]
    for subject in subjects:
        project.write({"a.py": f"# {subject}"}).commit(subject)
    found = project.call("code_search", query="bump", kind="commit")["results"]
    assert [each["subject"] for each in found] == subjects[::-1]


def test_pages_of_search_all_join_up_where_one_file_has_many_annotations(project):
    project.write({"a.py": "", "b.py": ""} | {f"m{n}.py": f"walrus = {n}" for n in range(4)})
    with project.host() as host:
        for number in range(4):
            host.call("notes_annotate", path="a.py", text=f"Walrus {number}")
        host.call("notes_annotate", path="b.py", text="The walrus is in this longer line too")
        pages = [host.call("search_all", query="walrus", limit=2, offset=at) for at in (0, 2, 4)]
    found = [hit["id"] for page in pages for hit in page["results"]]
    assert found == ["a.py", "b.py", "m0.py", "m1.py", "m2.py", "m3.py"]
