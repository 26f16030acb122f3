"""The pack's state: the sources that a caller may use, and what their folders hold."""

from pathlib import Path
from typing import Any

from kernel import Body, Context, KernelError, NotFound, current_call, near
from kernel.kit.caches import remove_unused
from kernel.kit.paging import without_unset
from kernel_loader.mirror.folder import documents, file_names, load
from kernel_loader.mirror.index import Index
from kernel_loader.settings import SCOPE
from kernel_loader.sources.catalog import Catalog, Source
from kernel_loader.sources.endpoint import resolve, shown_url
from kernel_loader.sources.trust import Owner, Trust
from kernel_loader.sync.state import stored_state


class Mirrors:
    def __init__(self, context: Context) -> None:
        self.root = context.root
        self._context = context
        self._indexes: dict[Path, Index] = {}
        remove_unused(context.cache_dir)

    def close(self) -> None:
        for index in self._indexes.values():
            index.close()

    def catalog(self, typed: Path | None = None) -> Catalog:
        """The sources of a file typed on the command line, or else the configured ones, read afresh."""
        catalog = self._declared(typed)
        if current_call().caller.scopes:
            return Catalog({name: source for name, source in catalog.sources.items() if _is_allowed(name)})
        return catalog

    def scoped_folders(self) -> dict[Path, bool]:
        return {source.folder: _is_allowed(name) for name, source in self._declared(None).sources.items()}

    def _declared(self, typed: Path | None) -> Catalog:
        catalog = Catalog()
        if typed:
            catalog.read(typed.absolute(), self.trust("command"))
        else:
            for file in dict.fromkeys(self._context.settings.sources):
                catalog.read(file, self.trust("project" if file.is_relative_to(self.root) else "user"))
        return catalog

    def trust(self, owner: Owner) -> Trust:
        allowed: dict[str, list[str]] = {}
        for name, _, address in (each.partition("=") for each in self._context.settings.allow):
            allowed.setdefault(name, []).append(address)
        return Trust(owner, self.root, allowed, self._context.data_dir / "allowed-commands")

    def index(self, source: Source) -> Index:
        if source.folder not in self._indexes:
            self._indexes[source.folder] = Index(source.folder, self._context)
        return self._indexes[source.folder]

    def describe(self, catalog: Catalog) -> dict[str, Any]:
        catalog.require_any()
        rows, problems = [], list(catalog.problems)
        for source in catalog.sources.values():
            row = {"id": source.id, "path": str(source.folder), "url": shown_url(source)}
            rows.append(details := row | {"tool": source.config.tool, **stored_state(source.folder)})
            try:
                details["files"] = sum(1 for _ in documents(source.folder))
                resolve(source)
            except KernelError as error:
                problems.append(error)
        warnings = [*catalog.warnings, *catalog.passed_over]
        warnings += [f"{each.id}: {text}" for each in catalog.sources.values() for text in each.warnings]
        return {"sources": rows} | without_unset(
            {"problems": [str(problem) for problem in problems], "warnings": warnings}
        )

    def read(self, source: Source, item_id: str, offset: int) -> dict[str, Any]:
        for name in reversed(file_names(item_id)):
            found = load(source.folder / name)
            if found and found[0] == item_id:
                place = {"source": source.id, "id": item_id, "path": str(source.folder / name)}
                fields = {key: value for key, value in found[1].fields.items() if key != "id"}
                return place | {"fields": fields, "body": Body(found[1].body, offset)}
        raise NotFound(
            f"The mirror {source.id} has no item {item_id[:200]!r}.",
            suggestion="Find it with search_all, or call loader_sync if it is new.",
            did_you_mean=near(item_id, self.index(source).ids_like(item_id)),
        )


def _is_allowed(name: str) -> bool:
    """A limited token must name the mirror: another pack may serve its folder under a name that the token hides."""
    scopes = current_call().caller.scopes
    return not scopes or name in scopes.get(SCOPE, ())
