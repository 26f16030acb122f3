"""Whatever is in a file or a query, the answer is a result or a clear refusal."""

import json
import os
import tempfile
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from notes_support import FEES, LIBRARY, Project

from kernel import KernelError
from kernel.kit import jsonc
from kernel_notes.source.languages import Languages
from kernel_notes.source.syntax.business_rules import find_rules
from kernel_notes.source.syntax.extract import read_facts

SCALE = int(os.environ.get("FUZZ_SCALE", "1"))


def examples(count):
    return settings(
        max_examples=count * SCALE,
        derandomize=True,
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
    )


def soup(words):
    return st.lists(st.sampled_from([*words.split(), " ", " ", "\n", "\t", "é", "\0"]), max_size=40).map(
        "".join
    )


CODE = soup(
    """import from export default require use mod pub package class def fn func const if throw raise extern crate
    super self as module.exports = a b A . .. :: * , ; : ( ) { } [ ] < > ' " ` ''' // /* */ # #[path="a.rs"] m! TODO
    import_module ./a ${ ... include output impl type 1 <script> </script> ---
    #include #define #if using namespace <?php $a require_relative end fun func guard else"""
)
PROSE = soup(
    "# ## - ` ** src/core src/web .. / . , or must not depend on Rules --- Status: ``` > | ! * [ \\ module =>"
)
KEYS = st.sampled_from(
    """compilerOptions paths baseUrl extends references path rootDirs outDir name main exports imports . * #* @/*
    entries relativePath domain criticalityScore dependents nodes edges from to purpose invariants observed inferred
    evidence type detail sourceHash confidence divergences severity model generatedAt
    autoload psr-4 cells cell_type code source""".split()  # noqa: SIM905
)
DATA = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-2, 2)
    | KEYS
    | st.sampled_from(["", "..", "./src/*", FEES, "/", "a//b /*,]", "\0"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=4),
    max_leaves=12,
)
SOURCES = ["a.py", "a.ts", "a.tsx", "a.js", "a.go", "a.rs", "A.java", "a.vue"]
SOURCES += ["a.c", "a.hpp", "A.cs", "A.kt", "a.php", "a.rb", "A.swift", "a.svelte"]


def attempt(host, tool, **arguments):
    try:
        reply = host.call(tool, **arguments)
    except KernelError as error:
        assert error.code != "INTERNAL", (tool, arguments)
    else:
        assert "INTERNAL" not in json.dumps(reply)


@examples(150)
@given(DATA, st.sampled_from(["", '// "x\n', "/* a, ] // */", " /**/ "]))
def test_comments_and_trailing_commas_never_change_what_json_means(data, comment):
    lines = json.dumps([data], indent=1).split("\n")
    commas = [
        line + "," * (after.strip()[0] in "]}" and line[-1] not in "[{") for line, after in pairwise(lines)
    ]
    assert jsonc.load(f"{comment}\n".join([*commas, lines[-1]])) == [data]


@examples(200)
@given(CODE)
def test_any_text_gives_facts_and_rules_on_lines_that_exist(source):
    last = source.count("\n") + 1
    for path in SOURCES:
        assert all(each.line <= last for each in read_facts(Languages()[path], source)[0].imports)
        with suppress(KernelError):
            assert all(
                int(rule["location"][5:]) <= last for rule in find_rules(Languages()[path], path, source)[0]
            )


@pytest.mark.slow
@examples(30)
@given(
    st.dictionaries(
        st.sampled_from([*SOURCES, "lib.rs", "Cargo.toml", "vite.config.ts", "Package.swift", "a.csproj"]),
        CODE,
    ),
    st.dictionaries(
        st.sampled_from(["ARCHITECTURE.md", "adr/1.md", ".gitignore", "go.mod", "coverage/lcov.info"]), PROSE
    ),
    st.dictionaries(
        st.sampled_from(
            ["tsconfig.json", "package.json", "coverage/coverage-summary.json", "composer.json", "a.ipynb"]
        ),
        DATA.map(json.dumps),
    ),
    st.just("{}") | CODE | DATA.map(json.dumps),
)
def test_any_project_generates_or_is_refused(code, prose, manifests, config):
    with tempfile.TemporaryDirectory() as scratch:
        project = Project(Path(scratch).resolve() / "p", Path(scratch) / "home")
        project.write(
            LIBRARY | code | prose | manifests | {"b.ts": "import '@/a'\nimport '#a'\nimport 'name/x'"}
        )
        with project.host() as host:
            for tool in ("notes_generate", "get_architecture_context"):
                attempt(host, tool)
            project.write({"ai-notes.config.ts": f"export default {config}"})
            attempt(host, "notes_generate")


@pytest.mark.slow
@examples(40)
@given(
    st.sampled_from(["index.json", "graph.json", "divergences.json", "sources.jsonl", f"{FEES}.json"]),
    DATA,
    st.data(),
)
def test_a_damaged_folder_is_refused_or_served_and_then_fixed(name, value, data):
    with tempfile.TemporaryDirectory() as scratch:
        project = Project(Path(scratch).resolve() / "p", Path(scratch) / "home")
        project.generate(LIBRARY | {"ARCHITECTURE.md": "src/gone.ts"})
        text = project.bytes()[name].decode()
        top = holder = [json.loads(text.split("\n")[0] if name.endswith("l") else text)]
        key = 0
        while isinstance(holder[key], dict | list) and holder[key] and data.draw(st.integers(0, 5)):
            holder = holder[key]
            key = data.draw(st.sampled_from(list(holder) if isinstance(holder, dict) else range(len(holder))))
        holder[key] = value
        with project.write({f".ai-notes/{name}": json.dumps(top[0])}).host() as host:
            for tool in ("get_index", "get_divergences", "get_architecture_context"):
                attempt(host, tool)
            attempt(host, "get_impact", path=FEES, include_notes=True)
            attempt(host, "project_brief", paths=["src"], topic="fine")
            attempt(host, "notes_annotate", path=FEES, text="x")
            host.call("notes_generate")
            assert host.call("get_impact", path=FEES)["totalAffected"] == 2


def test_no_typed_text_crashes_a_tool(library):
    with library.host() as host:

        @examples(60)
        @given(st.text(max_size=60) | PROSE)
        def check(text):
            for tool, name in (
                ("search", "query"),
                ("get_domain", "domain"),
                ("get_impact", "path"),
                ("get_business_rules", "path"),
            ):
                attempt(host, tool, **{name: text})

        check()
