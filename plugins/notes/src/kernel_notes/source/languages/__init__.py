"""One module a language. To add one, write its `Language` and list it here, or give it from a pack of your own."""

from collections.abc import Iterable

from kernel_notes.source.languages.c import CPP, C
from kernel_notes.source.languages.csharp import CSHARP
from kernel_notes.source.languages.go import GO
from kernel_notes.source.languages.java import JAVA
from kernel_notes.source.languages.javascript import COMPONENT, JAVASCRIPT, TSX, TYPESCRIPT
from kernel_notes.source.languages.kotlin import KOTLIN
from kernel_notes.source.languages.php import PHP
from kernel_notes.source.languages.python import NOTEBOOK, PYTHON
from kernel_notes.source.languages.ruby import RUBY
from kernel_notes.source.languages.rust import RUST
from kernel_notes.source.languages.swift import SWIFT
from kernel_notes.source.syntax.base import Language

BUILT_IN = (
    PYTHON,
    NOTEBOOK,
    JAVASCRIPT,
    TYPESCRIPT,
    TSX,
    COMPONENT,
    GO,
    RUST,
    JAVA,
    KOTLIN,
    C,
    CPP,
    CSHARP,
    RUBY,
    PHP,
    SWIFT,
)


class Languages:
    """The languages that a server reads. Of two that claim a suffix, the later has it."""

    def __init__(self, languages: Iterable[Language] = BUILT_IN) -> None:
        self._by_suffix = {suffix: language for language in languages for suffix in language.suffixes}
        self.suffixes = tuple(sorted(self._by_suffix))

    @property
    def identity(self) -> list[tuple[str, str, str]]:
        """Differs when a file may be read differently."""
        return [(suffix, each.name, each.query) for suffix, each in sorted(self._by_suffix.items())]

    def of(self, path: str) -> Language | None:
        _, dot, ending = path.rpartition(".")
        return self._by_suffix.get(dot + ending)

    def __getitem__(self, path: str) -> Language:
        return self._by_suffix[f".{path.rpartition('.')[2]}"]
