"""The files of a knowledge base that are no entries, which links may lead to. Each server keeps this list itself."""

import posixpath
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

from kernel.kit.markdown import SUFFIXES, without_suffix
from kernel_pyrite.model.entry import Ref, name_key


class Attachments:
    def __init__(self, paths: Iterable[str] = ()) -> None:
        self.paths = frozenset(paths)

    @cached_property
    def canvases(self) -> list[str]:
        return sorted(path for path in self.paths if path.lower().endswith(".canvas"))

    def named(self, target: str) -> list[str]:
        """The files whose path ends so, the shortest first. After a `/` it must be the whole path."""
        wanted = _key(target)
        same_name = self._by_name.get(posixpath.basename(wanted), ())
        if wanted[:1] == "/":
            return [path for path in same_name if _key(f"/{path}") == wanted]
        return [path for path in same_name if _key(f"/{path}").endswith(f"/{wanted}")]

    def resolve(self, source: str, target: str, *, is_path: bool, in_vault: bool) -> str | None:
        """Where a link in the file `source` leads. In a vault, a markdown link may give just the file's name."""
        whole = self.named(f"/{target.lstrip('/')}")
        if whole or (is_path and not in_vault):
            return next(iter(whole), None)
        folder = posixpath.dirname(source)
        if is_path:
            target = target.removeprefix(f"{folder}/")
        return next(iter(self.named(posixpath.join("/", folder, target)) or self.named(target)), None)

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for path in sorted(self.paths, key=lambda each: (len(each), each)):
            found[_key(posixpath.basename(path))].append(path)
        return found


def ref_to(kb_name: str, path: str) -> Ref:
    """Such a file as one end of a link. Its id is its path."""
    ending = posixpath.splitext(path)[1].lower()
    kind = "canvas" if ending == ".canvas" else "excluded" if ending in SUFFIXES else "attachment"
    return Ref(path, kb_name, posixpath.basename(path), kind, path)


def _key(path: str) -> str:
    return name_key(without_suffix(path))
