import pytest

from tests.support.in_use import copy_of, start_log


@pytest.fixture
def name(api):
    """A model of its own, whose log is on."""
    return start_log(api, copy_of(api))
