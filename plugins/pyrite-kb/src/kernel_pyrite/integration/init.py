"""The pack's share of `kernel init`: the knowledge bases that are there, and one for the project if it has none."""

from collections.abc import Iterator
from pathlib import Path

from kernel import InitStep
from kernel.kit.git import Checkout, status
from kernel.kit.ignore import is_ignored
from kernel_pyrite.library import Library
from kernel_pyrite.model.knowledge_base import CONFIG_FILE, KnowledgeBase
from kernel_pyrite.reader import ScopedReader
from kernel_pyrite.registry.scaffold import free_folder, start_for_project

_OTHER_TOOLS = {
    "adr": ("adr", "ADRs ({:,}, of which {:,} current)"),
    "backlog.md": ("backlog_task", "Backlog.md ({:,} tasks, of which {:,} not done)"),
    "beads": ("bead", "beads, which is only read ({:,} issues, of which {:,} not closed)"),
}


def steps(library: Library) -> Iterator[InitStep]:
    reader, root, settings = library.read(), library.context.root, library.context.settings
    served = [kb for kb in reader.kbs.values() if kb.source != "default"]
    for kb in served:
        place = f"{kb.path.relative_to(root).as_posix()}/" if kb.path.is_relative_to(root) else kb.path
        yield InitStep("found", f"{_described(reader, kb)}, in {place}")
    own = [kb for kb in served if kb.source in ("config", "vault") and kb.path.is_relative_to(root)]
    if own or settings.kbs or settings.config_dir:  # with those settings, a new one would not be served
        for kb in (each for each in own if not each.read_only):
            yield from _git_steps(root, kb.path, is_new=False)
        return
    folder = free_folder(root)
    text = f"Make a knowledge base in {folder.name}/"
    yield InitStep("change", text, lambda: start_for_project(library.read(), folder))
    yield from _git_steps(root, folder, is_new=True)
    for kb in reader.kbs.values():
        if kb.source == "default" and any(kb.path.rglob("*.md")):
            text = f"With {folder.name}/, your entries in {kb.path} are not served here. Move those that belong here."
            yield InitStep("todo", text)


def _described(reader: ScopedReader, kb: KnowledgeBase) -> str:
    if kb.source != "project":
        return f"The knowledge base {kb.name}"
    types, text = _OTHER_TOOLS[kb.kb_type]
    entries = reader.standing(reader.entries(kb.name, entry_type=types))
    return text.format(len(entries), sum(not reader.vocabulary.is_over(each) for each in entries))


def _git_steps(root: Path, folder: Path, *, is_new: bool) -> Iterator[InitStep]:
    if not Checkout.find(root):
        return
    name = folder.relative_to(root).as_posix()
    files = [f"{name}/{each}" for each in (CONFIG_FILE, "notes/an-entry.md")]
    if ignored := next((each for each in files if is_ignored(root / each)), None):
        fix = f"`git check-ignore -v {ignored}` shows the rule to change."
        yield InitStep(
            "todo", f"git ignores files in {name}/, so no other worktree or clone would get them. {fix}"
        )
    elif is_new or (folder.is_dir() and any(code == "??" for code, _ in status(folder, brief=True))):
        yield InitStep("todo", f"Commit {name}/, so that every worktree and clone has it.")
