import pytest

from kernel_support import Place


@pytest.fixture
def place(tmp_path):
    return Place(tmp_path).with_pack("sample")


@pytest.fixture
def host(place):
    with place.host() as session:
        yield session
