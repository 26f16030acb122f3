"""Settings of glibc's allocator, which only a call can change at run time."""

import sys
from contextlib import suppress

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8


def limit_address_space() -> None:
    """glibc reserves 64 MiB of address space for each thread's heap.

    With one heap, a server reserves 231 MB instead of 1,183 MB, which matters only under `ulimit -v`.
    """
    if sys.platform == "linux":
        import resource

        if resource.getrlimit(resource.RLIMIT_AS)[0] != resource.RLIM_INFINITY:
            _set({_M_ARENA_MAX: 1})


def reuse_freed_memory() -> None:
    """For a busy server. Left alone, glibc gives each large block back, and the next call pays to map it again."""
    _set({_M_ARENA_MAX: 1, _M_MMAP_THRESHOLD: 32 << 20, _M_TRIM_THRESHOLD: 64 << 20})


def _set(options: dict[int, int]) -> None:
    if sys.platform == "linux":
        import ctypes

        with suppress(AttributeError):  # other C libraries have neither the heaps nor the call
            for option, value in options.items():
                ctypes.CDLL(None).mallopt(option, value)
