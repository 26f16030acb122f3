"""For languages whose files use one another by a name in a namespace, rather than by a path."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from tree_sitter import Node

from kernel_notes.source.roles import is_test
from kernel_notes.source.syntax.base import Captures, Facts, text
from kernel_notes.source.tree import shared

_NAME = re.compile(r"[\w.:\\]+")


class Declared:
    """The files that declare each dotted name, from `Facts.declares`."""

    def __init__(self, facts: Mapping[str, Facts]) -> None:
        self.files: dict[str, list[str]] = defaultdict(list)
        for path in sorted(facts):
            for name in facts[path].declares:
                self.files[name].append(path)
        self.namespaces = {name.rpartition(".")[0] for name in self.files} - {""}

    def find(self, name: str, scopes: Iterable[str], user: str) -> set[str]:
        """The files of a name, or of the type that has it as a member, in the first scope that has one."""
        for scope in scopes:
            tried = name
            while tried:
                if files := self.files.get(f"{scope}.{tried}".lstrip(".")):
                    return nearest(files, user)
                tried = tried.rpartition(".")[0]
        return set()


def nearest(files: Iterable[str], user: str) -> set[str]:
    """Of the files that declare one name, those nearest to its user. A type may be spread over several."""
    near = {each: shared(each, user) for each in files if is_test(user) or not is_test(each)}
    most = max(near.values(), default=0)
    return {each for each, count in near.items() if count == most}


def used_names(found: Captures, skipped: Sequence[Node] = ()) -> set[str]:
    """The plain and dotted names among `@used`, each as a whole, less those that a definition gives."""
    left_out = {node.id for node in (*skipped, *(each.name for each in found.matches))}
    names, covered = set(), 0
    for node in sorted(
        [*skipped, *found.get("used", ())], key=lambda each: (each.start_byte, -each.end_byte)
    ):
        if node.start_byte < covered:
            continue
        if node.id in left_out:
            # A member's type arguments are names of their own.
            covered = node.children[0].end_byte if node.type == "generic_name" else node.end_byte
        elif node.end_byte - node.start_byte < 300 and _NAME.fullmatch(name := text(node)):
            names.add(name.replace("::", ".").replace("\\", "."))
            covered = node.end_byte
    return names
