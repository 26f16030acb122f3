"""The import graph. It is rebuilt only after a change that can affect an import."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import replace

from kernel_notes.source.config import Config
from kernel_notes.source.graph import Graph
from kernel_notes.source.languages import Languages
from kernel_notes.source.selection import Role
from kernel_notes.source.syntax.base import Facts, Links, Sources
from kernel_notes.source.tree import Tree


class Linked:
    """Where each file's imports lead, among the files that `roles` has. `tree` knows which manifests were read."""

    def __init__(
        self,
        tree: Tree,
        config: Config,
        languages: Languages,
        roles: dict[str, Role],
        facts: dict[str, Facts],
    ) -> None:
        self.tree, self._config, self._facts = tree.copy(), config, facts
        families: dict[Callable[[Sources], Callable[[str], Links]], dict[str, Facts]] = defaultdict(dict)
        for path in roles:
            families[languages[path].resolver][path] = facts[path]
        self.links: dict[str, Links] = {}
        self._exporters: set[str] = set()
        """The files whose exports were used to resolve an import."""
        for resolver, members in families.items():
            resolve = resolver(Sources(self.tree, members, config.tsconfig, self._exporters))
            for path in members:
                links = self.links[path] = resolve(path)
                links.files = {each for each in links.files if each != path and each in roles}
        self.unresolved = [
            (path, each.spec) for path, links in self.links.items() for each in links.unresolved
        ]
        imports = {path: links.files for path, links in self.links.items()}
        self.graph = Graph(roles, imports, {path for path in roles if facts[path].own_tests})

    def is_valid_for(self, tree: Tree, config: Config, facts: Mapping[str, Facts]) -> bool:
        return (
            config is self._config
            and (tree.files is self.tree.files or tree.files == self.tree.files)
            and facts.keys() == self._facts.keys()
            and all(new is self._facts[p] or self._links_alike(p, new) for p, new in facts.items())
            and self.tree.inputs_are_unchanged()
        )

    def _links_alike(self, path: str, new: Facts) -> bool:
        with_exports = path in self._exporters
        return _shape(new, with_exports) == _shape(self._facts[path], with_exports)


def _shape(facts: Facts, with_exports: bool) -> Facts:
    """The part of `facts` that resolvers use."""
    imports = [each._replace(line=0) for each in facts.imports]
    exports = [each._replace(signature="", doc="") for each in facts.exports] if with_exports else []
    return replace(
        facts, imports=imports, exports=exports, summary="", remarks=[], checks=[], env=[], calls=[]
    )
