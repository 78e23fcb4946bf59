"""Signs that a feature gives the label away without meaning anything."""

import numpy as np

from protolvq.data.objects import Objects
from protolvq.errors import listing


def feature_warnings(objects: Objects) -> list[str]:
    """Warn of the columns of a labelled table that would flatter a model.

    In a file sorted by class, a row number predicts perfectly and means nothing.
    """
    values = objects.values
    if len(values) < 10:
        return []
    counting = (np.diff(values, axis=0) > 0).all(axis=0) & (values[:10] % 1 == 0).all(axis=0)
    names = [name for name, counts in zip(objects.columns or [], counting, strict=True) if counts]
    return (
        [f"The feature {listing(names)} only counts upwards, like an id. If it is one, leave it out."] if names else []
    )
