"""The one compiled loop that cohorts need.

It stands apart so that loading a model does not import numba.
"""

import numpy as np

from protolvq.dataset.arrays import Floats, Ints
from protolvq.runtime.compiling import compiled_exactly

# So many float32 values fill one cache line of the result.
_STRIP = 16


@compiled_exactly
def gather_columns(matrix: Floats, rows: Ints, columns: Ints, unit: float) -> Floats:
    """Give `matrix[rows, columns].T / unit` in float32, a strip of rows at a time."""
    result = np.empty((len(columns), len(rows)), np.float32)
    factor = 1 / unit
    # Unsigned indices spare numba's check for negative ones, a third of the time.
    rows = rows.astype(np.uint32)
    columns = columns.astype(np.uint32)
    for start in range(0, len(rows), _STRIP):
        strip = rows[start : start + _STRIP]
        for c in range(len(columns)):
            line = result[c, start : start + _STRIP]
            column = columns[c]
            for r in range(len(strip)):
                line[r] = matrix[strip[r], column] * factor
    return result
