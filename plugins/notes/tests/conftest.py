from notes_support import library, project

__all__ = ["library", "project"]
