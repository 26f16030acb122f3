"""Where settings come from, and what a cloned project may not decide."""

import pytest

from kernel import NotConfigured
from kernel_support import git


@pytest.mark.slow
def test_flag_beats_environment_beats_project_beats_user(place):
    def size(*args, **env):
        return place.json("sample", *args, env=env)["size"]

    (place.home / "kernel.toml").write_text("[sample]\nsize = 2\n")
    assert size() == 2
    (place.root / "kernel.toml").write_text("[sample]\nsize = 3\n")
    assert size() == 3
    assert size(SAMPLE_SIZE="4") == 4
    assert size("--sample-size", "5", SAMPLE_SIZE="4") == 5


def test_the_root_is_the_work_tree_and_typed_paths_start_where_the_user_stands(place):
    git(place.root, "init")
    project, place.root = place.root, place.root / "src"
    place.root.mkdir()
    reply = place.json("sample", "--sample-extra", "here")
    assert (reply["folder"], reply["extra"]) == (str(project / "pages"), [str(project / "src" / "here")])
    assert place.json("sample", env={"CLAUDE_PROJECT_DIR": str(place.site)})["folder"] == str(
        place.site / "pages"
    )


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_the_file_reads_the_same_however_it_was_saved(place, encoding):
    (place.root / "kernel.toml").write_bytes('\r\n[Sample]\r\n\tFolder = "crème"\r\n'.encode(encoding))
    with place.host() as host:
        assert host.call("settings")["folder"] == str(place.root / "crème")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('folder = "../elsewhere"', "outside the project"),
        ('extra = ["ok", "~/.ssh"]', "outside the project"),
        ('folder = "link"', "outside the project"),
        ('url = "https://example.invalid"', "may not be set by a project"),
        ('token = "hunter2"', "may not be set by a project"),
        ("sise = 3", "Use one of: size"),
        ('size = "big"', "size in .*kernel.toml is wrong as 'big'"),
    ],
)
def test_a_bad_pack_setting_leaves_the_tools_listed_and_a_call_names_it(place, line, cause):
    (place.root / "link").symlink_to(place.site)
    (place.root / "kernel.toml").write_text(f"[sample]\n{line}\n")
    with place.host() as host:
        assert "echo" in [each["name"] for each in host.tools()]
        with pytest.raises(NotConfigured, match=cause):
            host.call("echo")


def test_a_project_can_lower_the_tier_and_never_raise_it(place):
    (place.root / "kernel.toml").write_text('tier = "Read"\n')
    assert place.json("call", "whoami")["tier"] == "read"
    (place.root / "kernel.toml").write_text('tier = "admin"\nexclude_tools = []\n')
    (place.home / "kernel.toml").write_text('exclude_tools = ["crash"]\n')
    done = place.cli("tools")
    assert '"put"' in done.stdout
    assert '"publish"' not in done.stdout and '"crash"' not in done.stdout
    assert "cannot widen tier" in done.stderr


def test_a_file_that_does_not_parse_stops_the_server_with_the_line(place):
    (place.root / "kernel.toml").write_text('tier = "read"\ntools = [\n= 3')
    done = place.cli("mcp")
    assert (done.returncode, done.stdout) == (1, "")
    assert "kernel.toml cannot be read" in done.stderr and "line 3" in done.stderr


def test_settings_for_no_pack_and_filters_that_match_nothing_are_reported(place):
    (place.root / "kernel.toml").write_text("[sampel]\nsize = 2\n")
    stderr = place.cli("tools", "--exclude-tools", "putt").stderr
    assert "'sampel', which is not an installed pack" in stderr
    assert "'putt' matches no tool" in stderr


def test_a_wrong_address_is_not_quoted_since_it_may_hold_a_password(place):
    done = place.cli("tools", env={"KERNEL_JWKS_URL": "https://ada:hunter2@127.0.0.1/keys"})
    assert "KERNEL_JWKS_URL is wrong" in done.stderr and "hunter2" not in done.stderr + done.stdout


def test_the_kernels_keys_hold_under_a_table_of_its_name_too(place):
    (place.root / "kernel.toml").write_text('[kernel]\ntier = "read"\n')
    done = place.cli("call", "put")
    assert "READ_ONLY" in done.stderr and "not an installed pack" not in done.stderr


@pytest.mark.parametrize(
    "text", ['exclude-tools = ["put"]\nexclude_tools = []', "[Sample]\nsize = 1\n[sample]\nsize = 2"]
)
def test_a_setting_under_two_spellings_is_refused_and_neither_is_lost(place, text):
    (place.root / "kernel.toml").write_text(text)
    assert "twice" in place.cli("call", "settings").stderr


def test_a_project_cannot_bring_back_a_pack_that_the_user_left_out(place):
    del place.env["KERNEL_PACKS"]
    (place.home / "kernel.toml").write_text('packs = ["builtin"]')
    (place.root / "kernel.toml").write_text('packs = ["sample"]')
    done = place.cli("call", "echo")
    assert "cannot widen packs" in done.stderr and "UNKNOWN_TOOL" in done.stderr
