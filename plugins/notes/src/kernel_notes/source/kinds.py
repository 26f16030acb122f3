"""What a file is to someone who searches: code, a test, a document, or other text."""

import re
from collections.abc import Callable
from typing import Literal, get_args

from kernel.kit.markdown import SUFFIXES
from kernel_notes.source.roles import is_test
from kernel_notes.source.selection import Role

Kind = Literal["code", "test", "document", "other"]
KINDS: tuple[Kind, ...] = get_args(Kind)
_DOCUMENT = re.compile(
    r"\.(?:rst|adoc|asciidoc|rdoc|org|[1-8])$"
    r"|(?:^|/)(?!cmakelists|[\w.-]*(?:requirements|constraints))[^/]*\.te?xt$"
    r"|(?:^|/)(?:readme|changelog|changes|contributing|hacking|install|news|faq|todo)$"
)
# Programs in a language that is not parsed are found by their words.
_UNPARSED_CODE = re.compile(
    r"\.(?:sh|bash|zsh|ps1|lua|scala|groovy|exs?|erl|hs|dart|zig|nim|sql|p[lm]|r|jl|clj[sc]?|mli?|mm?|fs|vb|elm"
    r"|y|proto|tf|cu|f90|sol|pyx|el|nix|s?css|less|erb|razor|cshtml|xaml)$"
)
_FIXTURES = re.compile(r"(?:^|/)(?:test[-_]?data|_*fixtures_*)/")
_TEST_CASES = (".test", ".feature", ".bats", ".phpt", ".t")
_TEST_DATA = re.compile(r"(?:^|/)(?:tests?[-_]\w+|regress|specs?|_*fixtures_*)/")
_TEST_SCRIPT = re.compile(
    r"\.(?:sh|bash|ps1)$|(?i:test|spec|suite)[^/]*\.(?:lua|scala|groovy|exs|erl|hs|dart|zig|nim|sql|[rR]|jl|clj|ml|m|fs)$"
)
# Not taken from `mimetypes`, which may have read the system's list, where `.nim` is a video.
_MEDIA = re.compile(
    r"\.(?:png|jpe?g|gif|svg|ico|bmp|tiff?|webp|avif|hei[cf]|p[bgnp]m|x[bp]m|mp[234]|mpe?g|mov|webm|avi|wav|aiff?"
    r"|aac|opus|ogg|flac|woff2?|[ot]tf|pdf|zip|tar|gz|jar|wasm)$"
)


def is_page(path: str) -> bool:
    return path.lower().endswith(SUFFIXES)


def is_markdown(path: str) -> bool:
    return path.lower().endswith((*SUFFIXES, ".mdc"))


def is_document(path: str) -> bool:
    return is_markdown(path) or bool(_DOCUMENT.search(path.lower()))


def is_media(path: str) -> bool:
    """Pictures, sounds and archives are not worth opening."""
    return bool(_MEDIA.search(path.lower()))


def holds_tests(path: str) -> bool:
    """For a test file that is not parsed: whether it is a script or a list of cases, rather than a fixture."""
    return path.endswith(_TEST_CASES) or bool(_TEST_SCRIPT.search(path) and not _FIXTURES.search(path))


def kind_of(path: str, role_of: Callable[[str], Role | None]) -> Kind:
    if role := role_of(path):
        return "test" if role == "test" or _FIXTURES.search(path) else "code"
    if is_test(path) or _TEST_DATA.search(path) or path.endswith(_TEST_CASES):
        return "test"
    if is_document(path):
        return "document"
    return (
        "code" if _UNPARSED_CODE.search(path.lower()) or re.search(r"(?:^|/)bin/[\w-]+$", path) else "other"
    )
