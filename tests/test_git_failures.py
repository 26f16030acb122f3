"""git's failures, short histories and ignore rules are never read as answers, and annotations outlive branches."""

import json
import os
import shutil

import pytest

from kernel import KernelError
from kernel.testing import open_host
from kernel_support import CHECKOUT, Place, git

FILES = {
    "kb/kb.yaml": "name: main\n",
    "kb/pay.md": "---\ntitle: Pay\npath: src/pay.py\n---\n",
    "src/pay.py": "def pay(): ...\n",
    "src/tax.py": "import pay\n",
    ".gitignore": ".ai-notes\n",
}


@pytest.fixture
def repo(tmp_path, monkeypatch):
    place = Place(tmp_path)
    monkeypatch.setenv("HOME", str(place.home))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    git(place.root, "init", "-qb", "main")
    for name, text in FILES.items():
        place.write({name: text})
        git(place.root, "add", name)
        git(place.root, "commit", "-qm", f"Add {name}")
    return place


def call(place, tool, root=None, **arguments):
    with open_host(root=root or place.root, home=place.home) as host:
        return host.call(tool, **arguments)


def wrap_git(place, monkeypatch, command, action):
    """Put a git on PATH that does `action` for one command."""
    script = place.site / "git"
    script.write_text(
        f'#!/bin/sh\ncase " $* " in *" {command} "*) {action};; esac\nexec {shutil.which("git")} "$@"\n'
    )
    script.chmod(0o755)
    monkeypatch.setenv("PATH", f"{place.site}{os.pathsep}{os.environ['PATH']}")


def test_a_killed_git_is_no_detached_head(repo, monkeypatch):
    wrap_git(repo, monkeypatch, "symbolic-ref", "kill -9 $$")
    with pytest.raises(KernelError, match="killed by signal 9") as caught:
        call(repo, "branxa_save", message="Half done")
    assert caught.value.retryable and not (repo.root / ".branxa").exists()


def test_a_killed_git_log_does_not_replace_notes_with_ones_that_have_no_history(repo, monkeypatch):
    wrap_git(repo, monkeypatch, "log", "kill -9 $$")
    with pytest.raises(KernelError, match="killed by signal 9"):
        call(repo, "notes_generate")
    assert "killed by signal 9" in json.dumps(call(repo, "kb_get", entry_id="pay")["warnings"])


def test_a_repository_that_git_distrusts_is_named_as_such(repo, monkeypatch):
    monkeypatch.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
    with pytest.raises(KernelError, match=r"safe\.directory"):
        call(repo, "branxa_resume")
    brief = json.dumps(call(repo, "project_brief"))
    assert "safe.directory" in brief and "not a git repository" not in brief
    doctor = repo.cli("doctor")
    assert doctor.returncode == 1 and "safe.directory" in doctor.stdout


def test_the_boundary_of_a_shallow_clone_counts_for_nothing_until_it_is_deepened(repo):
    shallow = repo.base / "shallow"
    git(repo.base, "clone", "-q", "--depth", "1", repo.root.as_uri(), shallow)
    assert "History is short" in json.dumps(call(repo, "notes_generate", shallow)["warnings"])
    note = call(repo, "get_file_note", shallow, file_path="src/pay.py")
    assert (note["recentChanges"], note["debugSignals"]["authorCount"]) == ([], 0)
    assert "History is short" in note["warnings"][0]
    brief = call(repo, "project_brief", shallow)["focus"]
    assert "shallow clone" in brief["basis"] and not brief.get("paths")
    git(shallow, "fetch", "-q", "--unshallow")
    call(repo, "notes_generate", shallow)
    note = call(repo, "get_file_note", shallow, file_path="src/pay.py")
    assert [each["message"] for each in note["recentChanges"]] == [
        "Add src/pay.py"
    ] and "warnings" not in note


@pytest.mark.parametrize("configured", [True, False])
def test_the_users_global_excludes_hide_what_git_hides(repo, configured):
    excludes = repo.home / ("excludes" if configured else ".config/git/ignore")
    excludes.parent.mkdir(parents=True, exist_ok=True)
    excludes.write_text("private_*\ntax.py\n")
    if configured:
        (repo.home / ".gitconfig").write_text("[core]\nexcludesFile = ~/excludes\n")
    (repo.root / "src" / "private_plans.py").write_text("import pay\n")
    call(repo, "notes_generate")
    index = (repo.root / ".ai-notes" / "index.json").read_text()
    assert "private_plans" not in index and "src/tax.py" in index  # git ignores no file that it tracks


@pytest.mark.slow
def test_a_write_and_doctor_say_that_git_ignores_an_entry(repo):
    assert "warnings" not in call(repo, "kb_create", kb_name="main", entry_type="note", title="Kept")
    (repo.root / ".gitignore").write_text("*.md\n")
    reply = call(repo, "kb_create", kb_name="main", entry_type="note", title="Lost")
    assert "git ignores" in json.dumps(reply["warnings"])
    assert "git ignores 2 of its entries" in repo.cli("doctor").stdout


def inferred(place, path, root=None):
    call(place, "notes_generate", root)
    return call(place, "get_file_note", root, file_path=path)["knownPitfalls"]["inferred"]


def annotate(place, path, root=None, **arguments):
    call(place, "notes_generate", root)
    call(place, "notes_annotate", root, file_path=path, section="knownPitfalls", **arguments)


def test_an_annotation_outlives_its_worktree_and_so_does_its_removal(repo):
    tree = repo.base / "tree"
    git(repo.root, "worktree", "add", "-q", tree)
    annotate(repo, "src/pay.py", tree, text="Rounds down.")
    annotate(repo, "src/pay.py", text="Wrong.")
    annotate(repo, "src/pay.py", tree, remove=["Wrong."])
    git(repo.root, "worktree", "remove", "--force", tree)
    assert inferred(repo, "src/pay.py") == ["Rounds down."]
    shutil.rmtree(repo.root / ".ai-notes")
    assert inferred(repo, "src/pay.py") == ["Rounds down."]


def test_an_annotation_outlives_a_rename_on_another_branch(repo):
    annotate(repo, "src/pay.py", text="Rounds down.")
    git(repo.root, "switch", "-qc", "rename")
    git(repo.root, "mv", "src/pay.py", "src/charge.py")
    git(repo.root, "commit", "-qm", "Rename")
    assert inferred(repo, "src/charge.py") == ["Rounds down."]
    (repo.root / "src" / "charge.py").write_text("def charge(): ...\n")
    git(repo.root, "commit", "-qam", "Change")
    assert inferred(repo, "src/charge.py") == ["Rounds down."]
    git(repo.root, "switch", "-q", "main")
    assert inferred(repo, "src/pay.py") == ["Rounds down."]


def test_annotations_that_only_the_notes_hold_are_carried_over_by_the_first_read(repo):
    annotate(repo, "src/pay.py", text="Rounds down.")
    shutil.rmtree(repo.home / "data")
    call(repo, "get_index")
    shutil.rmtree(repo.root / ".ai-notes")
    assert inferred(repo, "src/pay.py") == ["Rounds down."]


def test_annotations_of_format_1_open(repo):
    annotate(repo, "src/pay.py", text="Replaced below.")
    (stored,) = (repo.home / "data").rglob("annotations/*/*.json")
    shutil.copy(CHECKOUT / "plugins/notes/tests/fixtures/annotations-1.json", stored)
    shutil.rmtree(repo.root / ".ai-notes")
    assert inferred(repo, "src/pay.py") == ["Rounds down."]


def test_the_caches_of_a_deleted_worktree_are_removed(repo):
    def caches():
        return {path for path in (repo.home / "cache").rglob("*") if path.suffix in (".db", ".json")}

    def use(root):
        call(repo, "notes_generate", root)
        call(repo, "kb_list", root)

    use(repo.root)
    own = caches()
    git(repo.root, "worktree", "add", "-q", repo.base / "tree")
    use(repo.base / "tree")
    assert caches() > own
    git(repo.root, "worktree", "remove", "--force", repo.base / "tree")
    use(repo.root)
    assert caches() == own
