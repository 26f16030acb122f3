"""The built-in pack: what the other packs can only do together. It uses the same hooks as they do."""

from kernel import hookimpl
from kernel.builtin import hookspecs


@hookimpl
def kernel_hookspecs() -> object:
    return hookspecs.Hooks
