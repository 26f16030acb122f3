"""Imports across the projects of one repository, and in the layouts that toolchains allow."""

import pytest


def edges(project, files, *empty):
    project.generate(dict.fromkeys(empty, "") | files)
    return {(edge["from"], edge["to"]) for edge in project.stored("graph")["edges"]}


def test_a_package_name_that_two_projects_use_means_the_importers_own(project):
    files = {f"{each}/ui/package.json": {"name": "@repo/ui"} for each in "ab"}
    files |= {f"{each}/app/m.ts": "import '@repo/ui'" for each in "ab"}
    assert edges(project, files, "a/ui/index.ts", "b/ui/index.ts") == {
        ("a/app/m.ts", "a/ui/index.ts"),
        ("b/app/m.ts", "b/ui/index.ts"),
    }


@pytest.mark.parametrize(
    ("name", "wanted", "local"),
    [
        ("common", "file:../tests/kit", True),
        ("common", "link:../tests/kit/", True),
        ("common", "workspace:@x/kit@*", True),
        ("@x/kit", "workspace:*", True),
        ("@x/kit", "^1.0.0", True),
        ("@x/kit", "^18.2.0", False),
        ("common", "file:../common.tgz", False),
    ],
)
def test_a_dependency_leads_where_the_package_manager_would_link_it(project, name, wanted, local):
    files = {
        "app/package.json": {"dependencies": {name: wanted}},
        "app/m.js": f"require('{name}')",
        "tests/kit/package.json": {"name": "@x/kit", "version": "1.2.0"},
    }
    assert edges(project, files, "tests/kit/index.js") == (
        {("app/m.js", "tests/kit/index.js")} if local else set()
    )
    assert project.unresolved() == []


def test_every_condition_of_exports_and_imports_is_an_edge(project):
    files = {
        "lib/package.json": {"name": "lib", "exports": {"browser": "./b.js", "node": {"require": "./n.cjs"}}},
        "package.json": {
            "imports": {"#db": {"node": "./pg.js", "default": "./idb.js"}, "#get": "node-fetch"}
        },
        "m.js": "import 'lib'\nimport '#db'\nimport '#get'",
    }
    targets = ("lib/b.js", "lib/n.cjs", "pg.js", "idb.js")
    assert edges(project, files, *targets) == {("m.js", each) for each in targets}
    assert project.unresolved() == []


def test_react_native_imports_lead_to_the_file_of_each_platform(project):
    files = {"package.json": {"dependencies": {"react-native": "*"}}, "a.tsx": "import './B'\nimport './c'"}
    targets = ("B.tsx", "B.ios.tsx", "c/index.android.tsx")
    assert edges(project, files, *targets) == {("a.tsx", each) for each in targets}


ALIAS = {"compilerOptions": {"paths": {"@app/*": ["${configDir}/src/*"]}}}


@pytest.mark.parametrize(
    "files",
    [
        {"tsconfig.base.json": {"compilerOptions": {"paths": {"@app/*": ["web/src/*"]}}}},
        {
            "web/tsconfig.json": {"references": [{"path": "./config/tsconfig.app.json"}]},
            "web/config/tsconfig.app.json": {"compilerOptions": {"paths": {"@app/*": ["../src/*"]}}},
        },
        {
            "shared/package.json": {"name": "configs", "exports": {"./base": "./ts/strict.json"}},
            "shared/ts/strict.json": ALIAS,
            "web/tsconfig.json": {"extends": "configs/base"},
        },
        {"web/package.json": {"_moduleAliases": {"@app": "src"}}},
        {"web/package.json": {}, "web/tsconfig.json": {"compilerOptions": {"paths": {"@app/*": ["dist/*"]}}}},
    ],
)
def test_an_alias_of_a_workspace_is_found(project, files):
    found = edges(project, files | {"web/src/a.ts": "import '@app/b'"}, "web/src/b.ts")
    assert found == {("web/src/a.ts", "web/src/b.ts")}


def test_a_tsconfig_without_aliases_does_not_borrow_those_above_it(project):
    files = {"tsconfig.json": ALIAS, "tsconfig.app.json": ALIAS, "web/tsconfig.json": {}}
    assert edges(project, files | {"web/a.ts": "import '@app/b'"}, "src/b.ts", "web/src/b.ts") == set()


def test_an_undeclared_package_that_bears_a_local_name_is_counted(project):
    files = {
        "package.json": {"dependencies": {"@nestjs/common": "10"}},
        "a.js": "require('@shared/money')\nrequire('@nestjs/common')\nrequire('node:util')\nrequire('tslib')",
    }
    edges(project, files, "lib/money.js", "common/util.js")
    assert project.unresolved() == ["@shared/money"]


def test_an_import_of_a_builds_output_leads_to_its_source(project):
    files = {
        "core/tsconfig.json": {"compilerOptions": {"outDir": "../out/core", "rootDir": "."}},
        "app/tsconfig.json": {"references": [{"path": "../core"}]},
        "app/a.ts": "import '../out/core/u'",
        "cli/package.json": {},
        "cli/test/run.test.js": "require('../dist/run.js')\nrequire('../dist')",
    }
    assert edges(project, files, "core/u.ts", "cli/src/run.ts", "cli/src/index.ts") == {
        ("app/a.ts", "core/u.ts"),
        ("cli/test/run.test.js", "cli/src/run.ts"),
        ("cli/test/run.test.js", "cli/src/index.ts"),
    }


@pytest.mark.parametrize(
    "source",
    [
        "new Worker(new URL('./w.js', import.meta.url))",
        "fork(require.resolve('./w'))",
        "jest.requireActual('./w')",
    ],
)
def test_a_file_that_is_loaded_without_import_is_an_edge(project, source):
    decoys = "\npath.resolve('./x')\nnew URL('./x.js', site)"
    assert edges(project, {"a.js": source + decoys}, "w.js", "x.js") == {("a.js", "w.js")}


def test_imports_by_pattern_are_counted(project):
    edges(project, {"a.js": "import.meta.glob('./p/*.js')"})
    assert project.unresolved() == ["<import.meta.glob('./p/*.js')>"]


def crate(name, rest=""):
    return f'[package]\nname = "{name}"\nedition = "2021"\n{rest}'


@pytest.mark.parametrize(
    "dependency",
    [
        "[dependencies]\nmodel.workspace = true",
        '[dev-dependencies]\nmodel = { package = "shop-core", path = "../core" }',
        '[target."cfg(unix)".dependencies]\nmodel = { package = "shop-core", version = "1" }',
    ],
)
def test_a_crate_is_found_under_the_name_that_its_user_gives_it(project, dependency):
    files = {}
    for top in "ab":
        files |= {
            f"{top}/Cargo.toml": '[workspace.dependencies]\nmodel = { package = "shop-core", path = "core" }',
            f"{top}/core/Cargo.toml": crate("shop-core"),
            f"{top}/app/Cargo.toml": crate("app", dependency),
            f"{top}/app/src/main.rs": "use model::Money;",
        }
    assert edges(project, files, "a/core/src/lib.rs", "b/core/src/lib.rs") == {
        (f"{top}/app/src/main.rs", f"{top}/core/src/lib.rs") for top in "ab"
    }


def test_rust_follows_include_and_paths_in_attributes(project):
    source = 'include!("table.rs");\n#[derive(crate::m::X)]\nstruct S { #[serde(with = "crate::d")] a: u8 }'
    files = {"Cargo.toml": crate("a"), "src/lib.rs": "mod d; mod m; mod s;", "src/s.rs": source}
    edges(project, files, "src/d.rs", "src/m.rs", "src/table.rs")
    assert project.imports("src/s.rs") == {"src/d.rs", "src/m.rs", "src/table.rs"}


@pytest.mark.parametrize(
    "files",
    [
        {"pyproject.toml": '[tool.pytest.ini_options]\npythonpath = ["code/app"]'},
        {"pyproject.toml": '[tool.setuptools.packages.find]\nwhere = ["code/app"]'},
        {"pyproject.toml": '[tool.poetry]\npackages = [{ include = "models", from = "code/app" }]'},
        {"pytest.ini": "[pytest]\npythonpath = . code/app\n"},
        {"setup.cfg": "[options]\npackage_dir =\n    =code/app\n"},
        {"setup.py": "setup(package_dir={'': 'code/app'})"},
        {"tests/test_a.py": "import sys\nsys.path.insert(0, HERE)\nimport models"},
        {"tests/test_a.py": "from models import User", "code/app/models.py": "class User: ..."},
    ],
)
def test_a_python_module_is_found_in_a_folder_that_is_put_on_the_path(project, files):
    found = edges(project, {"tests/test_a.py": "import models"} | files, "code/app/models.py")
    assert found == {("tests/test_a.py", "code/app/models.py")}


def test_a_stray_init_file_hides_neither_a_src_layout_nor_a_scripts_neighbours(project):
    files = {
        "pyproject.toml": "",
        "src/shop/a.py": "import shop.b",
        "tests/test_a.py": "from src.shop import a",
        "app/main.py": "import models\nfrom routers import users\nif __name__ == '__main__': run()",
    }
    empty = ("src/__init__.py", "src/shop/b.py", "app/__init__.py", "app/models.py")
    assert edges(project, files, *empty, "app/routers/users.py") == {
        ("src/shop/a.py", "src/shop/b.py"),
        ("tests/test_a.py", "src/shop/a.py"),
        ("app/main.py", "app/models.py"),
        ("app/main.py", "app/routers/users.py"),
    }


def test_a_python_name_that_may_be_a_library_or_a_module_is_counted_unless_it_is_declared(project):
    files = {
        "requirements.txt": "Redis>=5\n",
        "app/a.py": "import redis, json, celery, models",
        "app/celery.py": "from celery import Celery",
    }
    assert edges(project, files, "app/__init__.py", "app/redis.py", "app/json.py", "app/models.py") == set()
    assert project.unresolved() == ["models"]


def test_a_pkgutil_namespace_spans_projects(project):
    files = {
        "a/ns/__init__.py": "__path__ = extend_path(__path__, __name__)",
        "a/ns/x.py": "from ns import y",
    }
    assert edges(project, files, "b/ns/__init__.py", "b/ns/y.py") == {("a/ns/x.py", "b/ns/y.py")}


def test_folders_that_only_look_like_output_are_read_and_the_others_are_named(project):
    report = project.generate(
        {
            "cache/redis.ts": "",
            "app/.server/db.ts": "",
            "build/pom.xml": "",
            "build/src/main/java/b/Plan.java": "",
            "api/src/integrationTest/java/a/Flow.java": "",
            "dist/bundle.js": "",
        }
    )
    assert project.indexed() == ["app/.server/db.ts", "build/src/main/java/b/Plan.java", "cache/redis.ts"]
    assert "dist/bundle.js" in report["warnings"][0]


def test_a_file_that_no_test_imports_is_given_its_own_projects_test_folder(project):
    edges(project, {}, "tests/test_all.py", "plugins/a/src/a/engine.py", "plugins/a/tests/test_cli.py")
    path = "plugins/a/src/a/engine.py"
    assert project.call("get_impact", path=path)["testFolder"] == "plugins/a/tests"
    assert "tests are in plugins/a/tests" in project.call("project_brief", paths=[path])["impact"][0]["text"]
