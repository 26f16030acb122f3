from berbotu_support import clone, github, label

__all__ = ["clone", "github", "label"]
