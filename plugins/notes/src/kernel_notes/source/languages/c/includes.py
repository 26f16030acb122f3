"""Where an `#include` leads, with no compiler's flags to go by, and which source files hold what it declares."""

from collections import defaultdict

from kernel_notes.source.roles import C_HEADERS, is_test, stem_of
from kernel_notes.source.syntax.base import Import, Links, Sources
from kernel_notes.source.tree import base, closest, join, parent

SYSTEM = "<>"
_INCLUDE_FOLDERS = ("", "include", "inc", "src", "public")


class Resolver:
    def __init__(self, sources: Sources) -> None:
        self._facts, self._files = sources.facts, sources.tree.files
        self._folder_names = {base(folder) for folder in sources.tree.folders}
        self._named: dict[str, list[str]] = defaultdict(list)
        for path in sorted(self._files):
            self._named[base(path)].append(path)
        self._bodies: dict[str, set[str]] = defaultdict(set)
        self._functions: dict[str, list[str]] = defaultdict(list)
        for path, facts in sorted(self._facts.items()):
            if path.endswith(C_HEADERS) or is_test(path):
                continue
            for name in facts.declares:
                self._functions[name].append(path)
            for each in facts.imports:
                if stem_of(each.spec) == stem_of(path) and (header := self._find(each, path)):
                    self._bodies[header].add(path)

    def __call__(self, path: str) -> Links:
        links, facts = Links(), self._facts[path]
        for each in facts.imports:
            top, slash, _ = each.spec.partition("/")
            if target := self._find(each, path):
                links.files |= {target, *self._bodies.get(target, ())}
            elif SYSTEM in each.names or (slash and top.strip(".") and top not in self._folder_names):
                links.external.add(top)
            else:
                links.unresolved.append(each)
        # A header's `extern` only announces what is in a source file.
        used = () if path.endswith(C_HEADERS) else facts.mentions
        called = (self._functions[name] for name in used if name in self._functions)
        links.files.update(closest(files, path) for files in called)
        return links

    def _find(self, wanted: Import, importer: str) -> str | None:
        spec, system = join(wanted.spec.replace("\\", "/")), SYSTEM in wanted.names
        if not system and (beside := join(parent(importer), spec)) in self._files:
            return beside
        fitting = [each for each in self._named.get(base(spec), ()) if f"/{each}".endswith(f"/{spec}")]
        if system and "/" not in spec:  # <time.h> is not util/time.h
            fitting = [each for each in fitting if base(parent(each)) in _INCLUDE_FOLDERS]
        return closest(fitting, importer) if fitting else None
