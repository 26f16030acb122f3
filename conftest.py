"""What every test shares, the packs' too."""

import ctypes
import os
import sys
from pathlib import Path

import pytest

# No test downloads an embedding model or finds one by chance. Those that need it ask for the `model` fixture.
# Read when the hub's client is imported, here and in every server that a test starts.
os.environ.setdefault("TESTS_HUB_OFFLINE", os.environ.get("HF_HUB_OFFLINE", "0"))
os.environ.setdefault("TESTS_HUB_CACHE", os.environ.get("HF_HUB_CACHE", ""))
os.environ["HF_HUB_OFFLINE"] = "1"
os.environ["HF_HUB_CACHE"] = str(Path(__file__).with_name("tests") / "no-models-here")


@pytest.fixture
def ordinary_user():
    """File modes bind the test's thread, even where the tests run as root."""
    if sys.platform != "linux" or os.geteuid():
        yield
        return
    libc, header, sets = ctypes.CDLL(None), (ctypes.c_uint32 * 2)(0x20080522, 0), (ctypes.c_uint32 * 6)()
    libc.capget(header, sets)
    effective, ignore_modes = sets[0], 0b110  # CAP_DAC_OVERRIDE and CAP_DAC_READ_SEARCH
    sets[0] &= ~ignore_modes
    libc.capset(header, sets)
    yield
    sets[0] = effective
    libc.capset(header, sets)
