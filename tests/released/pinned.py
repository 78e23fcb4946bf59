"""The files that releases wrote, and how an answer is compared with theirs."""

import sys
from pathlib import Path

import pytest

# Answers are summed in float64, where one rounding is at most this share of a number.
EPSILON = sys.float_info.epsilon
# NumPy picks exp, log and power by processor. Its AVX-512 versions are right to 4
# units in the last place, so each term of a sum may differ by that many.
LAST_PLACES = 4
# Terms that cancel leave their errors behind, so a sum's error follows their sizes.
# The worst sum in the recorded models is a joint vote's explanation, in which
# sum_a |weight_a| / |change of the squared distance to anchor a| comes to 72,000.
SUM_OF_SIZES = 100_000
# About 1e-10. A single step in float32, in place of float64, is off by 1e-7.
TOLERANCE = EPSILON * LAST_PLACES * SUM_OF_SIZES


def recorded(pattern):
    return sorted(Path(__file__).with_name("data").glob(pattern))


def assert_same(found, expected, place="reply"):
    """Floats may differ by `TOLERANCE`, and later releases may add fields.

    Labels, flags, ids, counts and texts must be exactly the same.
    """
    if isinstance(expected, dict):
        for name, value in expected.items():
            assert name in found, f"{place}.{name} is gone"
            assert_same(found[name], value, f"{place}.{name}")
    elif isinstance(expected, list):
        assert len(found) == len(expected), f"{place}: {found} was {expected}"
        for index, pair in enumerate(zip(found, expected, strict=True)):
            assert_same(*pair, f"{place}[{index}]")
    elif isinstance(expected, float):
        near = pytest.approx(expected, abs=TOLERANCE, rel=TOLERANCE)
        assert found == near, f"{place}: {found!r} was {expected!r}"
    else:
        assert found == expected, f"{place}: {found!r} was {expected!r}"
