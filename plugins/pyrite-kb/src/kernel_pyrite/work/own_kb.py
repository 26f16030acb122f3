"""Where a memory or a task goes when the caller names no knowledge base."""

from collections.abc import Sequence
from contextlib import suppress

from kernel import Conflict, ReadOnly, current_call
from kernel_pyrite.library import Library
from kernel_pyrite.model.knowledge_base import KnowledgeBase
from kernel_pyrite.reader import ScopedReader
from kernel_pyrite.registry import kb_config, scaffold


def project_kb(library: Library, kind: str) -> KnowledgeBase:
    """The writable one in the project, else one that was named by a setting, else a new one.

    `kind` is what is to be saved, in the plural, and so the name of its folder.
    """
    reader, settings = library.read(), library.context.settings
    writable = [kb for kb in reader.kbs.values() if not kb.read_only and kb.source != "default"]
    if own := [kb for kb in writable if kb.path.is_relative_to(reader.root)]:
        return _likeliest(reader, own, kind)
    if settings.kbs or settings.config_dir or current_call().caller.scopes:  # a new one would not be served
        if not writable:
            raise ReadOnly("No knowledge base here can be written.", suggestion="Serve one with --kb.")
        current_call().warn(
            f"{writable[0].path} is outside the project, so this is not committed with its code."
        )
        return writable[0]
    earlier = [
        kb for kb in reader.kbs.values() if kb.source == "default" and not reader.catalog.is_empty(kb.name)
    ]
    folder = scaffold.free_folder(reader.root)
    with suppress(Conflict):  # another server has just made it
        scaffold.start_for_project(reader, folder)
        current_call().warn(
            f"The project had no knowledge base, so one was made. Commit {folder.name}/ with the code."
        )
    for kb in earlier:  # keep serving the entries of the default knowledge base
        with suppress(Conflict):
            kb_config.register(reader, kb.name, str(kb.path), {})
    reader.index.refresh()
    return next(kb for kb in library.read().kbs.values() if kb.path == folder)


def _likeliest(reader: ScopedReader, kbs: Sequence[KnowledgeBase], kind: str) -> KnowledgeBase:
    def signs(kb: KnowledgeBase) -> tuple[bool, ...]:
        return kb.path == reader.root / "kb", kb.kb_type == "software", (kb.path / kind).is_dir()

    chosen = max(kbs, key=signs)
    if len(kbs) > 1 and not any(signs(chosen)):
        current_call().warn(
            f"Of {len(kbs)} knowledge bases, {kind} go to {chosen.name}. "
            f"To choose another, move its folder {kind}/ there."
        )
    return chosen
