"""One module a language. To add one, write its `Language` and give it a suffix here and in `roles`."""

from kernel_notes.source.languages.base import Language
from kernel_notes.source.languages.go import GO
from kernel_notes.source.languages.java import JAVA
from kernel_notes.source.languages.javascript import JAVASCRIPT, TSX, TYPESCRIPT, scripts_of
from kernel_notes.source.languages.python import PYTHON
from kernel_notes.source.languages.rust import RUST
from kernel_notes.source.roles import COMPONENTS

_BY_SUFFIX = {
    ".py": PYTHON,
    ".go": GO,
    ".rs": RUST,
    ".java": JAVA,
    ".tsx": TSX,
    **dict.fromkeys((".ts", ".mts", ".cts", *COMPONENTS), TYPESCRIPT),
    **dict.fromkeys((".js", ".jsx", ".mjs", ".cjs"), JAVASCRIPT),
}


def language_of(path: str) -> Language:
    return _BY_SUFFIX[f".{path.rpartition('.')[2]}"]


def code_of(path: str, text: str) -> bytes:
    """What the parser is given for a file."""
    return (scripts_of(text) if path.endswith(COMPONENTS) else text).encode()
