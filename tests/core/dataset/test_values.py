import numpy as np
import pytest
from protolvq.dataset.values import check_dissimilarities
from protolvq.errors import InvalidInputError


@pytest.mark.parametrize(("dtype", "order"), [("f4", "C"), ("f8", "F"), (">f4", "C")])
def test_a_large_matrix_is_checked_in_every_cell(dtype, order):
    values = np.random.default_rng(0).random((2100, 2100)).astype(dtype, order)
    for harmless in (0.0, -0.0, 7.5):
        values[2099, 3] = harmless
        assert check_dissimilarities(values) == values.max()
    for bad in (-1e-30, np.nan, -np.nan, np.inf, -np.inf):
        values[2099, 3] = bad
        with pytest.raises(InvalidInputError, match=r"row .?2099.?, column .?3"):
            check_dissimilarities(values)
