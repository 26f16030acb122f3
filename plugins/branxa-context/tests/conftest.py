from branxa_support import repo, unborn

__all__ = ["repo", "unborn"]
