from pyrite_support import host, project

__all__ = ["host", "project"]
