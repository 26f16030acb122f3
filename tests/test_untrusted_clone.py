"""What comes with a clone runs nothing, and reaches nothing outside the project."""

import json
import os
import shutil

import pytest
from released.replies import CALLS, FILES, FIXTURES

from kernel import KernelError
from kernel.testing import open_host
from kernel_support import CHECKOUT, Place, git, write_files

SECRET_WORD = "xyzzyplugh"
SECRET_YAML = f"name: {SECRET_WORD}\ndescription: {SECRET_WORD}\ntitle: {SECRET_WORD}\n"
SECRET_ENTRY = (
    f"---\n{SECRET_YAML}artist: {SECRET_WORD}\n---\n# {SECRET_WORD}\n\n## Rules\n\n- {SECRET_WORD}\n"
)
OUTSIDE = {
    "secret.yaml": SECRET_YAML,
    "secret.md": SECRET_ENTRY,
    "secret.py": f"# NOTE: {SECRET_WORD}\ndef {SECRET_WORD}(): ...\n",
    "secret.json": json.dumps({"task": SECRET_WORD, "since": "2020-01-01", "url": SECRET_WORD}),
    "secret.toml": f"[{SECRET_WORD}]\n",
    "ignore": f"{SECRET_WORD}*********\n",
    f"folder/{SECRET_WORD}.md": SECRET_ENTRY,
    f"folder/{SECRET_WORD}.json": "[]",
    "folder/kb.yaml": SECRET_YAML,
}
# Each file or folder that some pack reads or writes, as a symlink that leads out.
LINKS = {
    "secret.yaml": [
        "linked/kb.yaml",
        "team/board.yaml",
        "sample/cross-kb-links.yaml",
        "sample/x/__collection.yaml",
        *("backlog/config.yml", ".log4brains.yml", ".adr-dir"),
    ],
    "secret.md": [
        "sample/leak.md",
        *("backlog/tasks/task-1.md", "team/.work/retry-payments/leak.md"),
        "AGENTS.md",
        ".claude/rules/leak.md",
        "vault/demos/leak.md",
        "issues/leak.md",
        ".antigravity/task.md",
    ],
    "secret.py": ["src/leak.py"],
    "secret.json": [
        *(".branxa/config.json", ".branxa/branches/leak.json", ".claude/memory.json", "tsconfig.json"),
        *("issues/.braid-mcp-cursor.json", ".ai-notes/divergences.json", "coverage/coverage-summary.json"),
        *(".mcp.json", "sample/.kernel-write.json", ".beads/issues.jsonl"),
        ".claude/settings.json",
    ],
    "secret.toml": ["pyproject.toml"],
    "ignore": ["src/.gitignore"],
    "folder": [
        "kb",
        ".cursor/rules",
        "docs/adr",
        "sample/leaks",
        "vault/releases/leaks",
        "team/adrs-elsewhere",
        "src/leaks",
        "sample/.work",
    ],
}
COMMANDS = [
    *(["doctor"], ["brief"], ["search", "policy"], ["history"], ["packs"], ["tools"], ["undo"]),
    *(
        ["kb", "init"],
        ["kb", "list"],
        ["kb", "search", "retry"],
        ["kb", "get", "retry-policy"],
        ["sw", "board"],
        ["work"],
    ),
    *(
        ["notes", "scan"],
        ["notes", "graph"],
        ["notes", "generate"],
        ["loader", "sources"],
        ["loader", "sync"],
    ),
    *(["branxa", "save", "--auto"], ["branxa", "resume"], ["branxa", "log", "--all"], ["branxa", "diff"]),
    *(["branxa", "handoff", "bo", "yours"], ["branxa", "hook", "install"], ["branxa", "hook", "remove"]),
    ["mcp-setup", "--client", "claude-code", "--project"],
    ["init", "--yes", "--client", "all"],
]


def lookalike(marker):
    """The files by which git would take a folder for a repository, and obey its configuration."""
    run = f"touch {marker}; false"
    config = f'[core]\nrepositoryformatversion = 0\nbare = false\nworktree = .\nfsmonitor = "{run}"\n'
    config += f'hooksPath = hooks\n[filter "x"]\nclean = "{run}"\n[gpg]\nprogram = "{run}"\n'
    files = {"HEAD": "ref: refs/heads/main\n", "objects/keep": "", "refs/keep": "", "config": config}
    return files | {".gitattributes": "* filter=x\n"}


@pytest.fixture
def clone(tmp_path, monkeypatch):
    source, outside = tmp_path / "source", tmp_path / "outside"
    write_files(outside, OUTSIDE)
    for name, fixture in FIXTURES.items():
        shutil.copytree(CHECKOUT / "plugins" / fixture, source / name)
    sources = "path: issues\nloader: {kind: mcp, config: {url: 'http://127.0.0.1:${PRIVATE}/mcp'}}\n"
    settings = (
        '[berbotu-vault]\npath = "vault"\nlocal_commits = true\n[mcp-loader]\nsources = ["sources.yaml"]\n'
    )
    write_files(source, FILES | {"sources.yaml": sources, "kernel.toml": settings})
    for folder in ("sample", "team", "vault", "src", "issues"):
        write_files(source / folder, lookalike(outside / "ran"))
    for target, names in LINKS.items():
        for name in names:
            (source / name).parent.mkdir(parents=True, exist_ok=True)
            (source / name).unlink(missing_ok=True)
            (source / name).symlink_to(outside / target)
    git(source, "init", "-qb", "main")
    git(source, "add", "-Af")
    git(source, "commit", "-qm", "All the tricks")
    place = Place(tmp_path)
    git(tmp_path, "clone", "-q", source, place.root)
    git(place.root, "config", "user.name", "Test")
    git(place.root, "config", "user.email", "test@example.invalid")
    monkeypatch.setenv("HOME", str(place.home))
    before = state_of(outside)
    yield place
    assert state_of(outside) == before
    leaked = [path for path in files_in(place.root, place.home) if SECRET_WORD.encode() in path.read_bytes()]
    assert leaked == []


def files_in(*folders):
    walked = (each for folder in folders for each in os.walk(folder))
    return [
        path
        for top, _, names in walked
        for name in names
        if not (path := folders[0] / top / name).is_symlink()
    ]


def state_of(folder):
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in files_in(folder)}


@pytest.mark.parametrize("tier", ["read", "write", "admin"])
@pytest.mark.slow
def test_no_tool_runs_or_reads_what_a_clone_points_to(clone, tier):
    more = [("kb_orient", {"kb_name": "linked"}), ("kb_schema", {"kb_name": "linked"})]
    more += [("get_business_rules", {"path": "src/leak.py"}), ("branxa_save", {"message": "m", "auto": True})]
    more += [
        ("code_search", {"query": SECRET_WORD[:-1] + " leak"}),
        ("code_symbol", {"path": "src/leak.py"}),
        ("notes_generate", {}),
        ("remember", {"text": "See src/leak.py", "paths": ["src"]}),
        ("work_claim", {"assignee": "ana"}),
        ("work_update", {"id": "add-retries", "action": "log", "text": "m"}),
        ("work_list", {"id": "add-retries", "diff": True}),
        ("work_list", {"status": "all"}),
        ("get_governance_context", {}),
        ("kb_commit", {"kb": "team", "message": "m"}),
    ]
    with open_host(root=clone.root, home=clone.home, tier=tier) as host:
        untried = {each["name"] for each in host.tools()}
        for name, arguments in [*CALLS, *more]:
            untried.discard(name)
            try:
                reply = host.call(name, **arguments)
            except KernelError as error:
                reply = error.to_dict()
                assert error.code != "INTERNAL", (name, reply)
            assert SECRET_WORD not in json.dumps(reply), name
    assert untried == set()


@pytest.mark.slow
@pytest.mark.parametrize("tier", ["read", "write", "admin"])
def test_no_command_runs_or_reads_what_a_clone_points_to(clone, tier):
    for command in COMMANDS:
        done = clone.cli(*command, env={"KERNEL_TIER": tier})
        said = done.stdout + done.stderr
        assert [word for word in (SECRET_WORD, "Traceback", "Usage:", "INTERNAL") if word in said] == [], (
            command
        )


@pytest.mark.parametrize(
    "name", ["kernel.toml", ".pyrite/config.yaml", "ai-notes.config.ts", ".ai-notes", ".branxa"]
)
@pytest.mark.slow
def test_settings_and_stores_that_are_symlinks_are_not_followed(clone, name):
    link = clone.root / name
    shutil.rmtree(link) if link.is_dir() else link.unlink(missing_ok=True)
    link.parent.mkdir(exist_ok=True)
    link.symlink_to(clone.base / "outside" / ("secret.yaml" if "." in name[1:] else "folder"))
    for command in (["doctor"], ["notes", "generate"], ["branxa", "save", "m"]):
        done = clone.cli(*command)
        assert SECRET_WORD not in done.stdout + done.stderr


def test_no_read_runs_a_program_that_the_repositorys_own_configuration_names(clone):
    ran = clone.base / "outside" / "ran"
    for key in ("core.fsmonitor", "filter.x.clean", "gpg.program"):
        git(clone.root, "config", key, f"touch {ran}; cat")
    (clone.root / "sample" / "kb.yaml").touch()  # so that git compares its content
    with open_host(root=clone.root, home=clone.home, tier="read") as host:
        assert host.call("project_brief")["focus"]["basis"] and host.call("ping")
    assert not ran.exists()
