"""What a pack needs to add a language, through the hook `notes_languages`."""

from kernel_notes.source.syntax.base import Import, Language, Links, Sources

__all__ = ["Import", "Language", "Links", "Sources"]
