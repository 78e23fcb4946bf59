"""Notices classes that were sequenced to different depths.

A deeper sample shows more rare taxa, which no scaling undoes.
"""

from collections.abc import Sequence

import numpy as np

from protolvq.dataset.arrays import Floats
from protolvq.errors import InvalidInputError, quoted
from protolvq.screening.leaks import label_codes, rank_area, separating_columns

# From this AUROC on, the deeper class plainly shows more taxa.
_RICHER_AUROC = 0.7


def check_depth(counts: Floats, labels: Sequence[str]) -> list[str]:
    """Refuse samples x taxa whose depth gives the class away, even as shares.

    Returns a warning where the depths differ, but the number of taxa does not follow.
    """
    depths = counts.sum(axis=1).round()
    if not separating_columns(depths[:, None], labels):
        return []

    codes = label_codes(labels)
    classes = sorted(set(labels))
    typical = [np.median(depths[codes == code]) for code in range(len(classes))]
    shallow = int(np.argmin(typical))
    deep = int(np.argmax(typical))
    n_taxa = np.count_nonzero(counts, axis=1)
    if rank_area(n_taxa[codes == shallow], n_taxa[codes == deep]) < _RICHER_AUROC:
        return [
            "The samples' depth alone tells the classes apart, so the classes may have "
            "been prepared differently."
        ]
    raise InvalidInputError(
        "abundances: the samples' depth alone tells the classes apart. It is about "
        f"{typical[deep]:,.0f} in {quoted(classes[deep])} and {typical[shallow]:,.0f} "
        f"in {quoted(classes[shallow])}, and the deeper samples show more taxa. A "
        "model would learn how each class was sequenced. Rarefy the samples to one "
        "depth."
    )
