"""Work that is shared among threads gives what one thread would."""

import numpy as np
import pytest
from protolvq import InvalidInputError
from protolvq.data.checks import check_dissimilarities
from protolvq.data.runtime import Runtime, threads


@pytest.fixture(params=[1, 3])
def runtime(request):
    with threads(request.param) as pool:
        yield Runtime(pool=pool)


@pytest.mark.parametrize("count", [0, 1, 2, 200])
def test_results_keep_their_order(runtime, count):
    assert runtime.map(lambda n: np.arange(1000 * n).size, range(count)) == [1000 * n for n in range(count)]


def test_the_first_failing_item_raises(runtime):
    def work(position):
        if position >= 5:
            raise IndexError(position)

    with pytest.raises(IndexError, match=r"^5$"):
        runtime.map(work, range(50))


@pytest.mark.parametrize(("dtype", "order"), [("f4", "C"), ("f8", "F"), (">f4", "C")])
def test_a_large_matrix_is_checked_in_every_cell(runtime, dtype, order):
    values = np.random.default_rng(0).random((2100, 2100)).astype(dtype, order)
    for harmless in (0.0, -0.0, 7.5):
        values[2099, 3] = harmless
        assert check_dissimilarities(values, runtime=runtime) == values.max()
    for bad in (-1e-30, np.nan, -np.nan, np.inf, -np.inf):
        values[2099, 3] = bad
        with pytest.raises(InvalidInputError, match=r"row .?2099.?, column .?3"):
            check_dissimilarities(values, runtime=runtime)
