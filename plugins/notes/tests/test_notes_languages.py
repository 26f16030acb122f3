"""Imports, tests and business rules in C, C++, C#, Ruby, PHP, Kotlin, Swift, components and notebooks."""

from pathlib import Path

import pytest

from kernel_notes.source.languages import Languages
from kernel_notes.source.roles import is_runnable, is_test, subject_of
from kernel_notes.source.syntax.business_rules import find_rules
from kernel_notes.source.syntax.extract import read_facts

LANGUAGES = Languages()
# Each project's first file must depend on the files named `yes` and on no other, and leave these unresolved.
PROJECTS = {
    "C": (
        {
            "src/main.c": '#include "yes.h"\n#include <lib/yes.h>\n#include <time.h>\n#include "gtest/gtest.h"\n'
            '#include "config.h"\n#include HEADER\nint main() { pay(); hidden(); }',
            "src/yes.h": "",
            "src/yes.c": '#include "yes.h"',
            "include/lib/yes.h": "",
            "other/yes/pay.c": "int pay() {}",
            "compat/time.h": "",
            "src/no.c": "static int hidden() {}",
        },
        ["<HEADER>", "config.h"],
    ),
    "C#": (
        {
            "App/Main.cs": "using Shop.Cards; using static Shop.Far.Sums; using System.Linq; using Shop.Gone;\n"
            "namespace Shop.App; [Audit] class Main { void Run(Card a) { a.Till.Twice<Coin>(); Desk.Open(); } }",
            "App/App.csproj": '<Using Include="Shop.Coins" />',
            "App/Usings.cs": "global using Shop.Audits;",
            "yes/Card.cs": "namespace Shop.Cards { class Card {} }",
            "yes/Card.More.cs": "namespace Shop.Cards { partial class Card {} }",
            "yes/Sums.cs": "namespace Shop.Far; class Sums {}",
            "yes/Coin.cs": "namespace Shop.Coins; struct Coin {}",
            "yes/Audit.cs": "namespace Shop.Audits; class AuditAttribute {}",
            "yes/Desk.cs": "namespace Shop; class Desk {}",
            "yes/More.cs": "namespace Shop; static class More { public static void Twice<T>(this T a) {} }",
            "no/Till.cs": "namespace Shop; class Till {}",
            "no/Card.cs": "namespace Other; class Card {}",
        },
        ["Shop.Gone"],
    ),
    "Ruby": (
        {
            "lib/shop/main.rb": "require 'shop/yes'\nrequire_relative '../yes'\nrequire 'json'\nrequire name\n"
            "require 'shop/gone'\nrequire File.expand_path('../yes/up', __FILE__)\n"
            "module Shop\n  class Main\n    CreditCard::LIMIT\n  end\nend",
            "lib/shop.rb": "module Shop; end",
            "lib/shop/yes.rb": "",
            "lib/shop/yes/up.rb": "",
            "lib/yes.rb": "",
            "app/yes/credit_card.rb": "module Shop\n  class CreditCard; end\nend",
            "app/no/credit_card.rb": "class CreditCard; end",
            "lib/shop/json.rb": "",
        },
        ["<require name>", "shop/gone"],
    ),
    "PHP": (
        {
            "src/Main.php": "<?php namespace Shop; use Shop\\Cards\\{Card as C, Gone}; use Psr\\Log\\Logger;\n"
            "require __DIR__ . '/../yes.php'; require 'vendor/autoload.php'; include $page;\n"
            "class Main extends Desk { function run(\\Far\\Coin $a) { Cards\\Pin::check(); pay(); } }",
            "yes.php": "<?php",
            "yes/Card.php": "<?php namespace Shop\\Cards; class Card {}",
            "yes/Pin.php": "<?php namespace Shop\\Cards; class Pin {}",
            "yes/Desk.php": "<?php namespace Shop; class Desk {}",
            "yes/Coin.php": "<?php namespace Far; enum Coin {}",
            "yes/pay.php": "<?php function pay() {}",
            "no/Desk.php": "<?php namespace Far; class Desk {}",
        },
        ["<include $page>", "Shop\\Cards\\Gone"],
    ),
    "Kotlin": (
        {
            "Main.kt": "package shop\nimport far.pay\nimport far.gone\nimport cards.*\nimport lib.Desk as Other\n"
            "fun main(a: Card) { Desk().twice() }\n",
            "yes/Pay.kt": "package far\nfun pay() {}\n",
            "yes/Card.java": "package cards; class Card {}",
            "yes/Desk.kt": "package shop\nclass Desk\n",
            "yes/Twice.kt": "package shop\nfun Desk.twice() {}\n",
            "no/Desk.kt": "package far\nclass Desk\n",
            "no/Hidden.kt": "package shop\nprivate fun twice() {}\n",
        },
        ["far.gone"],
    ),
    "Swift": (
        {
            "Sources/App/Main.swift": "import Cards\nimport Foundation\nlet a: Card = Desk().twice(Coin.cent)",
            "Package.swift": '.target(name: "App"); .target(name: "Cards"); .target(name: "Coins")',
            "Sources/Cards/yes.swift": "public struct Card {}",
            "Sources/App/yes.swift": "class Desk {}",
            "Sources/App/yes+More.swift": "extension Desk { func twice() {} }",
            "Sources/App/no.swift": "private struct Card {}",
            "Sources/Coins/no.swift": "public enum Coin {}",
        },
        [],
    ),
    "Svelte": (
        {
            "src/Main.svelte": "<script>import a from '$lib/yes'; import b from '$app/state'</script>\n"
            "{#await import('./yes.svelte') then c}{/await} {#await import(page)}{/await}\n"
            "<!-- {#await import('./no.svelte')} -->",
            "package.json": {"devDependencies": {"@sveltejs/kit": "2"}},
            "src/lib/yes.js": "",
            "src/yes.svelte": "",
            "src/no.svelte": "",
        },
        ["<import(page)>"],
    ),
    "Vue": (
        {
            "Main.vue": "<script src=\"./yes.ts\"></script><script lang=ts src='yes/b.js' />\n"
            '<script src="https://example.invalid/no.js"></script><script src="./gone.js"></script>',
            "yes.ts": "",
            "yes/b.js": "",
            "no.js": "",
        },
        ["./gone.js"],
    ),
    "Jupyter": (
        {
            "work/main.ipynb": {
                "cells": [
                    {"cell_type": "code", "source": ["!pip list\n", "from shop import yes\n", "%run a.py"]},
                    {"cell_type": "code", "source": "%%time\nimport numpy, yes_beside"},
                    {"cell_type": "code", "source": "%%bash\nimport shop.no"},
                    {"cell_type": "markdown", "source": "import shop.no"},
                ]
            },
            "work/yes_beside.py": "",
            "shop/yes.py": "",
            "shop/no.py": "",
        },
        ["<__import__(run('a.py'))>"],
    ),
}


@pytest.mark.parametrize("name", PROJECTS)
def test_an_import_is_an_edge_or_a_library_or_is_counted_as_unresolved(project, name):
    files, unresolved = PROJECTS[name]
    first = next(iter(files))
    saved_on_windows = "\ufeff" + files[first].replace("\n", "\r\n") if name != "Jupyter" else files[first]
    assert not project.generate(files | {first: saved_on_windows}).get("problems")
    assert project.imports(first) == {path for path in files if "yes" in path}
    assert project.unresolved() == unresolved


def test_a_c_test_belongs_to_the_source_file_and_reaches_its_header(project):
    project.generate({"till.h": "", "till.cc": '#include "till.h"', "tests/till_test.cc": ""})
    for path in ("till.h", "till.cc"):
        assert project.call("get_impact", path=path)["tests"] == ["tests/till_test.cc"]


@pytest.mark.parametrize(
    "path",
    [
        "db/till_test.cc",
        "tests/test_till.c",
        "spec/models/till_spec.rb",
        "test/spec_till.rb",
        "Shop.Tests/TillTests.cs",
        "tests/Unit/TillTest.php",
        "src/commonTest/kotlin/TillSpec.kt",
        "Tests/ShopTests/TillTests.swift",
    ],
)
def test_a_test_is_known_by_its_name_and_names_its_subject(path):
    assert (is_test(path), is_runnable(path), subject_of(path).lower()) == (True, True, "till")


def test_helpers_are_not_run_and_names_that_resemble_tests_are_source():
    helpers = ["spec/spec_helper.rb", "test/test_helper.rb", "Shop.Tests/Some.cs", "tests/util.c"]
    assert [(is_test(path), is_runnable(path)) for path in helpers] == [(True, False)] * 4
    assert not any(
        map(is_test, ["src/latest.c", "Shop/FileSpec.cs", "src/jvmMain/kotlin/AbTest.kt", "Contest.php"])
    )


@pytest.mark.parametrize(
    ("path", "source", "exports"),
    [
        ("a.c", "#define A_H\nint pay(int a) {}\nstatic int hide() {}", ["int pay(int a)"]),
        ("a.cs", "class A { public void Pay() {} void Hide() {} }", ["class A", "public void Pay()"]),
        ("a.rb", "class A\n def pay; end\n private\n def hide; end\nend", ["class A", "def pay"]),
        ("a.php", "class A { function pay() {} private function hide() {} }", ["class A", "function pay()"]),
        ("a.kt", "fun pay() {}\nprivate class A {\n fun hide() {}\n}\n", ["fun pay()"]),
        ("a.swift", "func pay() {}\nfileprivate func hide() {}", ["func pay()"]),
    ],
)
def test_a_file_has_its_summary_remarks_and_public_names(path, source, exports):
    head = "// Copyright the authors\n\n// Runs the till. And more.\n\n// TODO: round\n\n"
    head = {"a.rb": head.replace("//", "#"), "a.php": f"<?php\n{head}"}.get(path, head)
    facts = read_facts(LANGUAGES[path], head + source)[0]
    assert (facts.summary, facts.remarks) == ("Runs the till.", [("knownPitfalls", "TODO: round")])
    assert [each.signature for each in facts.exports] == exports


def rules(path, source):
    return [each["description"] for each in find_rules(LANGUAGES[path], path, source)[0]]


@pytest.mark.parametrize(
    ("path", "source", "rule"),
    [
        ("a.py", "if customer.age < 18: pass", "Limit: customer.age < 18"),
        ("a.py", "ok = len(name) > 40", "Limit: len(name) > 40"),
        ("a.py", "ok = len(items) <= MAX_ITEMS", "Limit: len(items) <= MAX_ITEMS"),
        ("a.py", "ok = 0 >= order.amount", "Limit: 0 >= order.amount"),
        ("a.py", "RETURN_DAYS = 30", "Constant: RETURN_DAYS = 30"),
        ("a.c", "#define MAX_SEATS 9\n", "Limit: #define MAX_SEATS 9"),
        ("a.cpp", 'void f() { if (late) { throw E("Too late"); } }', 'Refuses when late: "Too late"'),
        ("a.cs", "class A { void F() { if (late) throw new E(); } }", "Refuses when late"),
        ("a.rb", "raise Late unless open?", "Refuses unless open?"),
        ("a.rb", "validates :name, presence: true", "Validation: validates :name, presence: true"),
        ("a.php", "<?php if ($late) { throw new E(); }", "Refuses when $late"),
        ("a.kt", "fun f() { if (late) throw E() }", "Refuses when late"),
        ("a.swift", "func f() { guard open, paid else { throw E.late } }", "Refuses unless open, paid"),
    ],
)
def test_a_rule_is_stated_so_that_it_reads_alone(path, source, rule):
    assert rules(path, source) == [rule]


def test_the_mechanics_of_a_program_are_no_rules():
    source = """if counts[key] > 0 and len(args) == 2 and i < 10 or len(parts) >= 3: pass
if sys.version_info.minor >= 11 or response.status >= 400 or flags & 0xFF > 0x7F or n > INT_MAX: pass
while remaining > 100: pass
max_width = 0
KIND = "call"
ARG_STAR = 2
form = Form(can_delete=False)
if unknown: raise NotImplementedError
if failed: raise
"""
    assert rules("a.py", source) == []


def test_the_manuals_language_has_definitions_and_counts_its_imports():
    page = (Path(__file__).parents[3] / "docs/extending/adding-a-language.md").read_text("utf-8")
    pack = {}
    exec(page.partition("```python")[2].partition("```")[0], pack)
    facts, symbols = read_facts(*pack["notes_languages"](), 'load("//a:b.bzl", "c")\ndef build(): pass')
    assert ([each.spec for each in facts.imports], [each.name for each in symbols]) == (
        ["//a:b.bzl"],
        ["build"],
    )
