"""Where to find the other files that notes are made from: governance documents and manifests."""

import re

from kernel_notes.source.tree import base, parent

_STEMS = ("architecture", "structure", "stack", "plan", "tasks", "contract")
# Folders and names are matched in any letter case.
_FILES = {
    "docs": {"brief.md": "brief", "project.md": "brief", "control.md": "other", "contract.yaml": "contract"}
    | {f"{stem}.md": stem for stem in _STEMS}
    | {"contributing.md": "workflow"},
    "": {
        "architecture.md": "architecture",
        "agents.md": "other",
        "claude.md": "other",
        "contributing.md": "workflow",
    },
    ".github": {"contributing.md": "workflow"},
}
RECORDS = (
    "adr",
    "adrs",
    "docs/adr",
    "docs/adrs",
    "docs/decisions",
    "doc/adr",
    "docs/architecture/decisions",
)
_FOLDERS = {
    **dict.fromkeys(RECORDS, "other"),
    **dict.fromkeys(("workflows", "docs/workflows"), "workflow"),
    **dict.fromkeys(("quality", "docs/quality"), "quality"),
    "skills": "skill",
}
DOCUMENT_FOLDERS = (*_FILES, *_FOLDERS)
_MANIFEST = re.compile(
    r"package\.json|[tj]sconfig\.(?:.+\.)?json|go\.mod|Cargo\.toml|pyproject\.toml|setup\.cfg|(?:pytest|tox)\.ini"
    r"|ai-notes\.config\.\w+"
)


def category_of(path: str) -> str | None:
    """The kind of governance document that a file is, if it is one."""
    folder, name = parent(path).lower(), base(path).lower()
    if folder in _FOLDERS and name.endswith((".md", ".yaml", ".yml")):
        return _FOLDERS[folder]
    return _FILES.get(folder, {}).get(name)


def affects_notes(path: str) -> bool:
    """Whether it is a manifest or a governance document, so that a change to it can change the notes."""
    return bool(_MANIFEST.fullmatch(base(path)) or category_of(path))
