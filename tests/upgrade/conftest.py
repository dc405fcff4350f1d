import pytest

from tests.upgrade.release import RELEASES


@pytest.fixture(scope="session")
def programs(tmp_path_factory):
    """The `forebay` program of each release."""
    return {each: each.extract(tmp_path_factory.mktemp("release")) for each in RELEASES}
