"""The documents that govern a repository, and what they say of each file."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cache, cached_property

from kernel_notes.governance.documents import Content, named_paths, read_document
from kernel_notes.governance.locations import DOCUMENT_FOLDERS, RECORDS, category_of
from kernel_notes.source.roles import stem_of
from kernel_notes.source.tree import Tree, join, upwards

MAX_BYTES = 512 * 1024
SOURCE_ROOTS = ("src", "lib", "internal", "pkg", "packages", "apps", "modules")
_NEBULA = {f"docs/{stem}.md" for stem in ("brief", "project", "architecture", "plan")}


@dataclass(frozen=True)
class Document:
    path: str
    category: str
    is_record: bool
    content: Content

    @property
    def title(self) -> str:
        return self.content.title or stem_of(self.path)

    @property
    def maps_domains(self) -> bool:
        return self.category in ("architecture", "structure")


@dataclass
class FileRules:
    """What the documents say of one file."""

    documents: list[str] = field(default_factory=list)
    constraints: list[str] = field(default_factory=list)
    decisions: list[str] = field(default_factory=list)


class Governance:
    def __init__(self, tree: Tree, may_see: Callable[[str], bool] = lambda path: True) -> None:
        self._tree = tree
        self.documents = []
        for path, category, is_record in _find(tree):
            if may_see(path) and (text := tree.text(path, MAX_BYTES)) is not None:
                self.documents.append(Document(path, category, is_record, read_document(text, is_record)))

    @cached_property
    def source_roots(self) -> set[str]:
        """The usual ones, and any other top folder that holds source."""
        roots = set(SOURCE_ROOTS)
        for path in self._tree.files:
            if (top := path.partition("/")[0]) not in roots and self._tree.is_source(path):
                roots.add(top)
        return roots

    def _pattern_of(self, path: str) -> str:
        return path.rpartition(".")[0] if self._tree.is_source(path) else path

    def patterns_over(self, path: str) -> list[str]:
        """The patterns that cover a file: itself without its suffix, and each folder above it."""
        return list(upwards(self._pattern_of(path)))[:-1]

    def _names(self, line: str, patterns: list[str]) -> bool:
        return any(self._pattern_of(path) in patterns for path in named_paths(line))

    def paths_in(self, document: Document) -> list[str]:
        paths = [] if document.content.retired else document.content.paths
        return [path for path in paths if path.partition("/")[0] in self.source_roots]

    @cached_property
    def mappings(self) -> list[tuple[str, str]]:
        """Each pattern that an architecture document declares, with that document."""
        declaring = [each for each in self.documents if each.maps_domains]
        return list(
            dict.fromkeys(
                (self._pattern_of(path), each.path) for each in declaring for path in self.paths_in(each)
            )
        )

    @cached_property
    def naming(self) -> dict[str, list[Document]]:
        """The documents that name each pattern."""
        found = defaultdict(list)
        for document in self.documents:
            for pattern in dict.fromkeys(map(self._pattern_of, self.paths_in(document))):
                found[pattern].append(document)
        return dict(found)

    def rules_for(self, path: str) -> FileRules:
        rules, over = FileRules(), self.patterns_over(path)
        documents = {each.path: each for pattern in over for each in self.naming.get(pattern, ())}
        for document in documents.values():
            # A guide such as AGENTS.md is about everything, so only its lines that name the file count.
            whole = document.maps_domains or document.is_record
            constraints, decisions = (
                [line for line in lines if whole or self._names(line, over)]
                for lines in (document.content.constraints, document.content.decisions)
            )
            if whole or constraints or decisions:
                rules.documents.append(document.path)
                rules.constraints += constraints
                rules.decisions += decisions
        return rules

    @property
    def style(self) -> str:
        return (
            "nebula-like" if len(_NEBULA & {each.path.lower() for each in self.documents}) >= 3 else "custom"
        )

    def summary(self, documents: list[Document]) -> str:
        """A briefing in markdown on `documents`, which may be one page of them."""
        count = len(self.documents)
        lines = [
            f"## Project governance ({self.style})",
            f"{count} governance document{'s' * (count != 1)} detected.",
        ]
        for category in dict.fromkeys(each.category for each in documents):
            lines += ["", f"### {category}"]
            for each in (each for each in documents if each.category == category):
                retired = each.content.retired
                lines.append(f"- **{each.title}** (`{each.path}`){' (no longer in force)' * retired}")
                rules = [] if retired else [f"Constraint: {rule}" for rule in each.content.constraints]
                more = [f"{len(rules) - 10} more constraints are in the document."] * (len(rules) > 10)
                lines += [f"  {line}" for line in (each.content.lead, *rules[:10], *more) if line]
        shown = {each.path for each in documents}
        mapped = [f"- `{name}` → governed by `{path}`" for name, path in self.mappings if path in shown]
        if mapped:
            lines += ["", "### Domain mappings", *mapped]
        return "\n".join(lines)


def _find(tree: Tree) -> Iterator[tuple[str, str, bool]]:
    listing = cache(tree.listing)
    for wanted in DOCUMENT_FOLDERS:
        for folder in _spellings(listing, wanted):
            for path in (join(folder, name) for name in listing(folder)):
                if (category := category_of(path)) and path.isprintable():
                    yield path, category, wanted in RECORDS


def _spellings(listing: Callable[[str], list[str]], wanted: str) -> list[str]:
    folders = [""]
    for step in filter(None, wanted.split("/")):
        folders = [join(each, name) for each in folders for name in listing(each) if name.lower() == step]
    return folders
