"""Imports lead where each language's toolchain says."""

import pytest
from notes_support import Project, problems

PACKAGE = dict.fromkeys(
    ["src/app/__init__.py", "src/app/db.py", "src/app/web/__init__.py", "src/app/json.py"], ""
)


@pytest.mark.parametrize(
    ("source", "targets"),
    [
        ("import app.db", ["db.py"]),
        ("import os, app.db as store", ["db.py"]),
        ("from app import db", ["db.py"]),
        ("from app import VERSION", ["__init__.py"]),
        ("from app import (\n    db,  # why\n    web as w,\n)", ["db.py", "web/__init__.py"]),
        ("from .. import db", ["db.py"]),
        ("from ..db import *", ["db.py"]),
        ("from . import thing", ["web/__init__.py"]),
        ("def f():\n    if True:\n        from app.db import connect", ["db.py"]),
        ("import importlib\nimportlib.import_module('app.db')", ["db.py"]),
        ("import json\n'''\nimport app.db\n'''\n# import app.db", []),
        ("x = (\nimport app.db\n", ["db.py"]),
    ],
)
def test_python_imports_lead_to_the_module_named(project, source, targets):
    project.generate(PACKAGE | {"src/app/web/views.py": source})
    assert project.imports("src/app/web/views.py") == {f"src/app/{each}" for each in targets}
    assert project.unresolved() == []


def test_python_finds_namespace_packages_scripts_and_sibling_projects(project):
    project.generate(
        {
            "one/pyproject.toml": "",
            "one/src/acme/left/a.py": "from acme.right import b\nimport requests",
            "two/pyproject.toml": "",
            "two/src/acme/right/b.py": "",
            "scripts/run.py": "import helper\nimport acme.left.a",
            "scripts/helper.py": "",
            "tests/sample/requests/__init__.py": "",
        }
    )
    assert project.imports("one/src/acme/left/a.py") == {"two/src/acme/right/b.py"}
    assert project.imports("scripts/run.py") == {"scripts/helper.py", "one/src/acme/left/a.py"}


def test_a_root_that_is_itself_a_package_is_imported_by_its_name(tmp_path):
    project = Project(tmp_path.resolve() / "shop", tmp_path / "home")
    project.generate(
        {"__init__.py": "", "a.py": "from shop import b\nimport yaml", "b.py": "", "yaml.py": ""}
    )
    assert project.imports("a.py") == {"b.py"}


def test_python_counts_what_it_cannot_resolve_but_not_libraries_or_compiled_modules(project):
    source = "import numpy\nimport app.gone\nfrom .lost import x\nfrom .fast import y\n__import__(name)"
    project.generate(PACKAGE | {"src/app/a.py": source, "src/app/fast.pyi": ""})
    assert project.unresolved() == [".lost", "<__import__(name)>", "app.gone"]


@pytest.mark.parametrize(
    ("name", "source", "target"),
    [
        ("a.ts", "import { x } from './x.js'", "x.ts"),
        ("a.ts", "import type { X } from './x'", "x.ts"),
        ("a.ts", "export * from './x'", "x.ts"),
        ("a.ts", "export type * as all from './x'", "x.ts"),
        ("a.ts", "export { y } from './dir'", "dir/index.tsx"),
        ("a.ts", "import x = require('./x')", "x.ts"),
        ("a.ts", "type T = import('./x').T", "x.ts"),
        ("a.ts", "const f = () => import(/* lazy */ `./x`)", "x.ts"),
        ("a.ts", "import './m.mjs'", "m.mts"),
        ("a.ts", "import type { T } from './types'", "types.d.ts"),
        ("a.ts", '/// <reference path="types.d.ts" />', "types.d.ts"),
        ("a.tsx", "import V from './x?raw'\nconst v = <V a='1' />", "x.ts"),
        ("a.cjs", "function f() { return require('./old') }", "old.js"),
        ("a.js", "/** @type {import('./x').T} */\nconst v = <b />", "x.ts"),
        ("a.js", "/** @type {Map<string, import('./x').T>} */", "x.ts"),
        ("dir/b.ts", "import '.'", "dir/index.tsx"),
        ("a.vue", "<template>import './old'</template>\n<script setup>\nimport './x'\n</script>", "x.ts"),
        ("a.ts", "class { ((( \nimport { x } from './x'\n", "x.ts"),
    ],
)
def test_script_imports_lead_to_the_source(project, name, source, target):
    project.generate(
        dict.fromkeys(["x.ts", "dir/index.tsx", "m.mts", "types.d.ts", "old.js"], "") | {name: source}
    )
    assert project.imports(name) == {target}


def test_comments_strings_and_assets_make_no_edge_and_no_alarm(project):
    source = (
        "// import './x'\nconst s = \"require('./x')\"\nimport './a.css'\nimport 'react'\nimport 'node:fs'"
    )
    project.generate({"x.ts": "", "a.css": "", "a.ts": source})
    assert (project.imports("a.ts"), project.unresolved()) == (set(), [])


def test_aliases_that_lead_nowhere_are_counted(project):
    project.generate(
        {"src/a.ts": "import './gone'\nimport '@/b'\nimport 'src/b'\nimport(name)", "src/b.ts": ""}
    )
    assert project.unresolved() == ["./gone", "<import(name)>", "@/b", "src/b"]


def test_the_nearest_tsconfig_wins_and_inherits_through_extends(project):
    project.generate(
        {
            "config/base.json": '{ /* shared */ "compilerOptions": {"paths": {"@/*": ["../lib/*"],},}, } // end',
            "tsconfig.json": {"extends": ["@tsconfig/node20", "./config/base"]},
            "web/jsconfig.json": {"compilerOptions": {"baseUrl": "src", "paths": {"@/*": ["no/*", "./*"]}}},
            "a.ts": "import '@/util'",
            "web/a.js": "import '@/util'\nimport 'parts/button'",
            **dict.fromkeys(["lib/util.ts", "web/src/util.js", "web/src/parts/button.jsx"], ""),
        }
    )
    assert project.imports("a.ts") == {"lib/util.ts"}
    assert project.imports("web/a.js") == {"web/src/util.js", "web/src/parts/button.jsx"}


@pytest.mark.parametrize(
    "files",
    [
        {
            "tsconfig.json": {"references": [{"path": "./tsconfig.app.json"}]},
            "tsconfig.app.json": {"compilerOptions": {"paths": {"@/*": ["./src/*"]}}},
        },
        {
            "tsconfig.json": {"extends": "./c/base.json"},
            "c/base.json": {"compilerOptions": {"paths": {"@/*": ["${configDir}/src/*"]}}},
        },
        {
            "vite.config.ts": "export default { resolve: { alias: { '@': path.resolve(__dirname, './src') } } }"
        },
        {
            "vite.config.js": "x({ alias: [{ find: '@', replacement: f(new URL('./src', import.meta.url)) }] })"
        },
        {
            "ai-notes.config.ts": "export default { tsconfigPath: './c/own.json' }",
            "c/own.json": {"compilerOptions": {"baseUrl": "..", "paths": {"@/*": ["src/*"]}}},
        },
    ],
)
def test_an_alias_is_found_wherever_projects_declare_it(project, files):
    project.generate(files | {"src/a.ts": "import '@/b'", "src/b.ts": ""})
    assert project.imports("src/a.ts") == {"src/b.ts"}


def test_a_package_of_a_monorepo_inherits_the_tsconfig_above_its_root(project):
    shared = {"compilerOptions": {"paths": {"@/*": ["web/src/*"]}}}
    project.write({"base.json": shared, "web/tsconfig.json": {"extends": "../base.json"}}).commit()
    web = Project(project.root / "web", project.home)
    web.generate({"src/a.ts": "import '@/b'", "src/b.ts": ""})
    assert web.imports("src/a.ts") == {"src/b.ts"}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{\n"a": 1\n"b": 2}', "Line 3"),
        ({"extends": "./tsconfig.json"}, "loop"),
        ({"extends": "./gone.json"}, "gone.json"),
        ({"compilerOptions": {"baseURL": "."}}, "'baseUrl'"),
    ],
)
def test_a_tsconfig_that_cannot_be_used_is_named_with_the_cause(project, content, cause):
    assert cause in problems(project.generate({"tsconfig.json": content, "a.ts": ""}))["tsconfig.json"]


def test_workspace_packages_lead_to_their_source_rather_than_their_build(project):
    exports = {".": {"types": "./dist/index.d.ts", "import": "./dist/index.js"}, "./parts/*": "./dist/p/*.js"}
    project.generate(
        {
            "packages/ui/package.json": {"name": "@acme/ui", "exports": exports},
            "packages/db/package.json": {"name": "db", "main": "main.js"},
            "apps/web/package.json": {"name": "web", "imports": {"#lib/*": "./lib/*.ts"}},
            "apps/web/a.ts": "import '@acme/ui'\nimport '@acme/ui/parts/x'\nimport 'db'\nimport '#lib/y'",
            "packages/ui/dist/index.js": "",
        }
        | (
            targets := dict.fromkeys(
                [
                    "packages/ui/src/index.ts",
                    "packages/ui/src/p/x.tsx",
                    "packages/db/main.js",
                    "apps/web/lib/y.ts",
                ],
                "",
            )
        )
    )
    assert project.imports("apps/web/a.ts") == targets.keys()


def test_valid_typescript_that_the_grammar_lacks_is_no_problem(project):
    source = "export interface Box<in out T> {\n  <A>(a: A): T\n  <B>(b: B): T\n}\n"
    assert problems(project.generate({"a.ts": source})) == {}


def test_a_go_import_leads_to_every_file_of_the_package_but_its_tests(project):
    project.generate(
        {
            "go.mod": "module example.com/shop // ours\n\nreplace example.com/old => ./tools\n",
            "tools/go.mod": "module example.com/tools\n",
            "tools/t.go": "package tools",
            "main.go": 'package main\nimport (\n"fmt"\nc "example.com/shop/cache"\n_ "example.com/old"\n'
            '"example.com/shop/gone"\n"example.com/shopping/cache"\n)\n',
            "cache/a.go": "package cache\n",
            "cache/b_windows.go": "package cache\n",
            "cache/gen.go": "//go:build ignore\n\npackage main\n",
            "cache/a_test.go": "package cache\n",
            "vendor/x/x.go": "package x\n",
        }
    )
    assert project.imports("main.go") == {"cache/a.go", "cache/b_windows.go", "tools/t.go"}
    assert project.unresolved() == ["example.com/shop/gone"]
    impact = project.call("get_impact", path="cache/b_windows.go")
    assert (impact["tests"], "cache/a.go" in impact["samePackage"]) == (["cache/a_test.go"], True)


def test_rust_follows_mod_and_use_through_the_module_tree(project):
    project.generate(
        {
            "Cargo.toml": '[package]\nname = "my-shop"\nedition = "2021"\n',
            "src/lib.rs": 'pub mod db;\nmod web;\n#[path = "x/y.rs"]\nmod moved;\ncfg_net! { mod net; }\nmod gone;',
            "src/db.rs": "pub mod pool;\nuse std::io;\n#[cfg(test)]\nmod tests { use super::*;\n#[test] fn t() {} }",
            "src/db/pool.rs": "use super::Row;\nfn f() { crate::moved::go(); }",
            "src/web/mod.rs": "use crate::{db::{self, pool::Pool}, net as n};",
            "src/x/y.rs": 'use crate::db as store;\nfn f() { println!("{}", store::pool::size()); }',
            "src/net.rs": "",
            "tests/api.rs": "use my_shop::db::pool::Pool;",
        }
    )
    assert project.imports("src/lib.rs") == {"src/db.rs", "src/web/mod.rs", "src/x/y.rs", "src/net.rs"}
    assert project.imports("src/db.rs") == project.imports("tests/api.rs") == {"src/db/pool.rs"}
    assert project.imports("src/db/pool.rs") == {"src/db.rs", "src/x/y.rs"}
    assert project.imports("src/web/mod.rs") == {"src/db.rs", "src/db/pool.rs", "src/net.rs"}
    assert project.imports("src/x/y.rs") == {"src/db.rs", "src/db/pool.rs"}
    assert project.unresolved() == ["gone"]
    assert project.call("get_impact", path="src/db.rs", depth=1)["tests"][0] == "src/db.rs"


def test_java_depends_on_what_it_imports_and_on_what_it_names(project):
    def unit(package, name):
        return {f"src/main/java/{package}/{name}.java": f"package {package};\npublic class {name} {{}}"}

    used = (
        unit("a", "Near")
        | unit("b", "Plain")
        | unit("b", "Static")
        | unit("c", "Starred")
        | unit("d", "Full")
    )
    source = (
        "package a;\nimport b.Plain.Inner;\nimport static b.Static.go;\nimport c.*;\nimport b.Gone;\n"
        "import java.util.List;\n// Unused\nclass Main { Starred s = Near.make(new d.Full()); List l; }"
    )
    project.generate(
        used
        | unit("a", "Unused")
        | unit("c", "Other")
        | unit("a", "List")
        | {"src/main/java/a/Main.java": source}
    )
    assert project.imports("src/main/java/a/Main.java") == used.keys()
    assert project.unresolved() == ["b.Gone"]
