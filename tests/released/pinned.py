"""The files that releases wrote, and how an answer is compared with theirs."""

from pathlib import Path

import pytest


def recorded(pattern):
    return sorted(Path(__file__).with_name("data").glob(pattern))


def assert_same(found, expected, place="reply"):
    """Other processors may round the last digits differently, and later releases may add fields."""
    if isinstance(expected, dict):
        for name, value in expected.items():
            assert name in found, f"{place}.{name} is gone"
            assert_same(found[name], value, f"{place}.{name}")
    elif isinstance(expected, list):
        assert len(found) == len(expected), f"{place}: {found} was {expected}"
        for index, pair in enumerate(zip(found, expected, strict=True)):
            assert_same(*pair, f"{place}[{index}]")
    else:
        assert found == (pytest.approx(expected, abs=1e-12, rel=1e-12) if isinstance(expected, float) else expected), (
            f"{place}: {found!r} was {expected!r}"
        )
