from software_support import team

__all__ = ["team"]
