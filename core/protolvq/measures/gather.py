"""The one compiled loop that cohorts need. It stands apart so that loading a model does not import numba."""

import numpy as np

from protolvq.dataset.arrays import Floats, Ints
from protolvq.runtime.compiling import compiled_exactly


@compiled_exactly
def gather_columns(matrix: Floats, rows: Ints, columns: Ints, unit: float) -> Floats:
    """matrix[rows, columns].T / unit. Sixteen rows at a time fill whole cache lines of the result."""
    result = np.empty((len(columns), len(rows)), np.float32)
    # Unsigned indices spare numba's check for negative ones, a third of the time.
    rows, columns, factor = rows.astype(np.uint32), columns.astype(np.uint32), 1 / unit
    for start in range(0, len(rows), 16):
        strip = rows[start : start + 16]
        for c in range(len(columns)):
            line, column = result[c, start : start + 16], columns[c]
            for r in range(len(strip)):
                line[r] = matrix[strip[r], column] * factor
    return result
