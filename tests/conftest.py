import os

import pytest

from kernel_support import GUARDED, Place


@pytest.fixture
def place(tmp_path):
    return Place(tmp_path).with_pack("sample")


@pytest.fixture
def host(place):
    with place.host() as session:
        yield session


@pytest.fixture
def examples():
    """How many examples to try on each tool. For a long run, set FUZZ_EXAMPLES."""
    return int(os.environ.get("FUZZ_EXAMPLES", "30"))


@pytest.fixture(scope="module")
def office(tmp_path_factory):
    return Place(tmp_path_factory.mktemp("office"), dict(GUARDED)).with_pack("sample")
