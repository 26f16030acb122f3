"""What a path says about a file: whether it is a test, its domain, and its likely job."""

import re

COMPONENTS = (".vue", ".svelte", ".astro")
SCRIPTS = (".ts", ".tsx", ".mts", ".cts", ".js", ".jsx", ".mjs", ".cjs", *COMPONENTS)
C_HEADERS = (".h", ".hh", ".hpp", ".hxx", ".inl", ".ipp", ".tpp")
CPP_SOURCES = (".cc", ".cpp", ".cxx")
_FAMILIES = {
    "script": SCRIPTS,
    "c": (".c", *CPP_SOURCES, *C_HEADERS),
    "java": (".kt", ".kts"),
    "py": (".ipynb",),
    "rb": (".rake", ".gemspec", ".ru"),
}
_GROUPS = ("packages", "apps", "libs", "modules", "services")
_TEST_NAME = re.compile(
    r"(?:^|/)(?:test_([^/]+)\.py|([^/]+)_tests?\.(?:py|go|rs)|tests?\.(?:py|rs|[cm]?[jt]s)"
    r"|([^/]+)[._-](?:test|spec|test-d|cy)\.[cm]?[jt]sx?"
    r"|(?:test|spec)_(?!helper)([^/]+)\.rb|([^/]+)_(?:test|spec)\.rb"
    r"|test[_-]([^/]+)\.(?:c|cc|cpp|cxx)|([^/]+)[._-](?:unit)?tests?\.(?:c|cc|cpp|cxx))$"
)
# Where a file is named after its class. A `Spec` is often no test, so it counts only in a test folder.
_CLASS_TEST = re.compile(
    r"(?:^|/)(?:Test([A-Z]\w*)(?=\.java)|(\w+?)(?:Tests?|IT(?=\.java|\.kt)|TestCase))\.(?:java|kt|cs|php|swift|cpp)$"
)
_CLASS_SPEC = re.compile(r"(?:^|/)(\w+?)(?:Specs?|Facts|Cest)\.(?:kt|cs|php|swift)$")
_UNITTEST = re.compile(r"/test(?!ing|utils?|case|base|data|lib)(\w+)\.py$")
_JVM_TEST_SET = re.compile(r"(?:^|/)src/(?:it|test\w+|\w+Test)/(?:java|kotlin)/")
_OWN_TEST_FOLDER = re.compile(
    r"(?:^|/)(?:(?:[\w.]*Tests|[\w.]+\.Tests?(?:\.\w+)?)/.*\.(?:cs|swift|php)|spec/.*\.(?:rb|php)|unittests?/.*\.(?:[ch]|cc|cpp))$"
)
_TEST_FOLDER = re.compile(r"(?:^|/)(?:tests?|__tests__|__mocks__|__fixtures__|testdata|e2e)/")
_ALWAYS_TESTS = re.compile(r"(?:^|/)(?:testdata/|conftest\.py$)")
_JOBS = {
    "service": "Service: business logic for its callers",
    "controller": "Controller: takes requests and answers them",
    "handler": "Handler: responds to requests or events",
    "repository": "Repository: reads and writes stored data",
    "middleware": "Middleware: runs around requests",
    "router": "Router: maps addresses to handlers",
    "route": "Routes: map addresses to handlers",
    "model": "Model: the shape of the domain's data",
    "entity": "Entity: a stored object of the domain",
    "schema": "Schema: the shape that data must have",
    "dto": "DTO: data as it crosses a boundary",
    "guard": "Guard: decides who may go on",
    "store": "Store: holds state",
    "client": "Client: talks to another system",
    "config": "Configuration",
    "setting": "Configuration",
    "type": "Type definitions",
    "constant": "Constants",
    "util": "Helpers",
    "helper": "Helpers",
    "main": "Entry point",
}


def family_of(path: str) -> str:
    """The same for all files that can import one another."""
    return next((name for name, ends in _FAMILIES.items() if path.endswith(ends)), path.rpartition(".")[2])


def is_test(path: str) -> bool:
    """Whether the file is a test, or is there for the tests."""
    if _ALWAYS_TESTS.search(path):
        return True
    if path.endswith(".go"):
        return path.endswith("_test.go")
    if path.endswith((".java", ".kt")):
        marks = (_TEST_FOLDER, _CLASS_TEST, _JVM_TEST_SET)
        return not re.search(r"src/(?:main|\w+Main)/", path) and any(mark.search(path) for mark in marks)
    return bool(_named_as_test(path) or _TEST_FOLDER.search(path) or _OWN_TEST_FOLDER.search(path))


def _named_as_test(path: str) -> re.Match[str] | None:
    return _TEST_NAME.search(path) or _CLASS_TEST.search(path)


def is_runnable(path: str, *, is_imported: bool = False) -> bool:
    """Whether a test runner would run this test file. It would not run a helper or a fixture."""
    if re.search(r"(?:^|/)(?:testdata|_*fixtures_*|__mocks__)/", path):
        return False
    if _named_as_test(path) or _CLASS_SPEC.search(path) or _UNITTEST.search(path):
        return True
    if path.endswith(SCRIPTS) and (is_imported or ".stories." in path):
        return False
    helper = re.search(r"(?:^|/)(?:helpers?|utils?|support|setup|common|mod)[./]", path)
    return path.endswith((".rs", ".c", *CPP_SOURCES, *SCRIPTS)) and not helper


def subject_of(test: str) -> str:
    """The stem of the file that a test is named after."""
    found = _named_as_test(test) or _CLASS_SPEC.search(test) or _UNITTEST.search(test)
    return "".join(filter(None, found.groups())) if found else stem_of(test)


def stem_of(path: str) -> str:
    return path.rpartition("/")[2].rpartition(".")[0]


def domain_of(path: str) -> str:
    *folders, _ = path.split("/")
    return "/".join(folders[: 2 if folders[0] in _GROUPS else 1]) if folders else "."


def job_of(path: str) -> str | None:
    words = re.findall(r"[A-Z]?[a-z]+", stem_of(path))
    return _JOBS.get(words[-1].lower().removesuffix("s")) if words else None
