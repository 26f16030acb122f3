"""Start a knowledge base from a template."""

import os
import re
from pathlib import Path
from typing import Any

from kernel import Conflict, ValidationFailed, current_call
from kernel.kit.frontmatter import Document
from kernel.kit.writes import transaction
from kernel_pyrite.model.entry import slug
from kernel_pyrite.model.knowledge_base import CONFIG_FILE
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


def start(reader: ScopedReader, folder: Path, name: str | None, template: str) -> dict[str, Any]:
    templates, root = reader.vocabulary.templates, reader.root
    if template not in templates:
        raise ValidationFailed(
            f"There is no template {template[:100]!r}.",
            suggestion=f"Use one of: {', '.join(templates)}. Others come with their packs.",
            field="template",
            choices=list(templates),
        )
    folder, source = Path(os.path.realpath(folder)), templates[template].folder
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
    if root not in (folder, folder.parent):
        current_call().warn(f"It is not at the top of the project, so serve it with --kb {folder}.")
    reader.index.refresh()
    for kb in reader.kbs.values():
        if kb.source == "default" and kb.name not in reader.index.kbs and any(kb.path.rglob("*.md")):
            current_call().warn(
                f"The entries in {kb.path} are no longer served here. Move them, or add it with --kb."
            )
    return {"created": True, "name": name, "path": str(folder), "template": template, "files": written}
