"""Start a knowledge base from a template."""

import os
import re
from pathlib import Path
from typing import Any

from kernel import Conflict, ValidationFailed, current_call
from kernel.kit.files import read_bytes
from kernel.kit.frontmatter import Document
from kernel.kit.git import Checkout
from kernel.kit.writes import transaction
from kernel_pyrite.model.entry import slug
from kernel_pyrite.model.knowledge_base import CONFIG_FILE, USUAL_FOLDERS, usual_folder
from kernel_pyrite.model.times import today
from kernel_pyrite.reader import ScopedReader
from kernel_pyrite.writing.commits import warn_if_ignored


def checked_name(name: str) -> str:
    if not re.fullmatch(r"\w[\w.-]{0,63}", name):
        raise ValidationFailed(
            f"{name[:100]!r} cannot name a knowledge base.",
            suggestion="Use up to 64 letters, digits, dots, dashes and underscores.",
            field="name",
        )
    return name


def free_folder(root: Path) -> Path:
    if folder := usual_folder(root):
        return folder
    raise Conflict(
        f"{', '.join(USUAL_FOLDERS)} are all taken.", suggestion="Run `kernel kb init FOLDER` first."
    )


def start_for_project(reader: ScopedReader, folder: Path) -> None:
    """Start the project's knowledge base. Every worktree writes the same files, so that they merge cleanly."""
    root, checkout = reader.root, Checkout.find(reader.root)
    inner = folder.relative_to(checkout.top) / CONFIG_FILE if checkout else Path()
    others = checkout.other_worktrees() if checkout else []
    if top := next((each for each in others if (each / inner).is_file()), None):
        with transaction(folder) as files:
            files.create(CONFIG_FILE, read_bytes(top / inner, within=top))
    else:
        if checkout and checkout.top == root and checkout.common_dir.name == ".git":
            root = checkout.common_dir.parent  # the main worktree, whose name is the same from every other
        name = slug(root.name)[:64]
        is_taken = name in reader.kbs and reader.kbs[name].source == "project"  # as `adrs` and `beads` are
        _write(reader, folder, f"{name}-kb" if is_taken else name, "default")
    reader.index.refresh()


def start(reader: ScopedReader, folder: Path, name: str | None, template: str) -> dict[str, Any]:
    folder = Path(os.path.realpath(folder))
    reply = _write(reader, folder, name, template)
    if reader.root not in (folder, folder.parent):
        current_call().warn(f"It is not at the top of the project, so serve it with --kb {folder}.")
    reader.index.refresh()
    for kb in reader.kbs.values():
        is_served = any(kb.path == each.path for each in reader.index.kbs.values())
        if kb.source in ("default", "vault") and not is_served and any(kb.path.rglob("*.md")):
            current_call().warn(
                f"The entries in {kb.path} are no longer served here. Move them, or add it with --kb."
            )
    return reply


def _write(reader: ScopedReader, folder: Path, name: str | None, template: str) -> dict[str, Any]:
    templates = reader.vocabulary.templates
    if template not in templates:
        raise ValidationFailed(
            f"There is no template {template[:100]!r}.",
            suggestion=f"Use one of: {', '.join(templates)}. Others come with their packs.",
            field="template",
            choices=list(templates),
        )
    source = templates[template].folder
    name = checked_name(name or slug(folder.parent.name if folder.name == "kb" else folder.name)[:64])
    with transaction(folder) as files:
        if files.read(CONFIG_FILE) is not None:
            raise Conflict(f"{folder} is a knowledge base already.", suggestion="Edit its kb.yaml instead.")
        for file in sorted(each for each in source.rglob("*") if each.is_file()):
            if files.read(path := file.relative_to(source)) is None:
                data = file.read_bytes().replace(b"{{name}}", name.encode())
                files.write(path, data.replace(b"{{date}}", today().encode()))
        config = Document.parse_yaml(files.read(CONFIG_FILE) or b"")
        files.write(CONFIG_FILE, config.with_fields({"name": name}).to_bytes())
        written = [path.relative_to(folder).as_posix() for path in files.commit()]
    warn_if_ignored([folder / path for path in written])
    return {"created": True, "name": name, "path": str(folder), "template": template, "files": written}
