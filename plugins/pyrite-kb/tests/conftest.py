from pyrite_meaning import model
from pyrite_support import host, project

__all__ = ["host", "model", "project"]
