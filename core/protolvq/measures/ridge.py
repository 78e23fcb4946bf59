"""Ridge regression of the classes on features, with the scores that each object would get were its group unknown."""

from typing import NamedTuple

import numpy as np

from protolvq.dataset.arrays import Bools, Floats, Ints
from protolvq.dataset.folds import units_per_class

# In units of the Gram matrix's mean eigenvalue.
_PENALTIES = np.logspace(-4, 1.5, 12)


class Ridge(NamedTuple):
    """A fit in its dual form. Scores are centred, so that they add up to 0 over the classes.

    Attributes
    ----------
    coefficients : ndarray
        Objects x classes. A new object's scores are its row of the centred Gram matrix times these.
    left_out : ndarray
        Objects x classes: the scores from a fit without the object's own group, less that fit's mean.
    errors, wrong : ndarray
        Each object's squared error in `left_out`, and whether another class scores highest there.
    strengths, axes : ndarray
        The Gram matrix's eigenvalues, in rising order, and its eigenvectors.
    """

    coefficients: Floats
    left_out: Floats
    errors: Floats
    wrong: Bools
    strengths: Floats
    axes: Floats


def fit_ridge(gram: Floats, labels: Ints, groups: Ints, n_classes: int) -> Ridge:
    """Fit on the objects' inner products, with the penalty whose left-out error is least."""
    size = len(labels)
    targets = np.eye(n_classes)[labels]
    targets -= (shares := targets.mean(axis=0))
    gram = gram - gram.mean(axis=0, dtype=np.float64)
    gram -= gram.mean(axis=1, keepdims=True)
    strengths, axes = np.linalg.eigh(gram)
    strengths, rotated = np.maximum(strengths, 0), axes.T @ targets
    order = np.argsort(groups, kind="stable")
    sizes = np.bincount(groups)[groups[order]]
    batches = [order[sizes == each].reshape(-1, each) for each in np.unique(sizes)]

    # Without its only group a class is unknown, so such objects are not left out, and choose no penalty.
    spared = (units_per_class(labels, groups, n_classes) > 1)[labels, None]

    # Leaving a group out shifts the mean against its class, which would read as a wrong-way signal.
    shift = np.empty_like(targets)
    for members in batches:
        shift[members] = targets[members].sum(axis=1, keepdims=True) / max(size - members.shape[1], 1)

    def fit(penalty: float) -> Ridge:
        # Residuals are (I - H) targets. The intercept, which has no penalty, adds 1 / size to every cell of H.
        kept = penalty / (strengths + penalty)
        residuals = axes @ (kept[:, None] * rotated)
        left_out = np.empty_like(residuals)
        for members in batches:
            rows = axes[members]
            block = (rows * kept) @ rows.transpose(0, 2, 1) - 1 / size + 1e-12 * np.eye(members.shape[1])
            left_out[members] = np.linalg.solve(block, residuals[members])
        scores, errors = targets - np.where(spared, left_out - shift, residuals), (spared * left_out**2).sum(axis=1)
        wrong = (scores + shares).argmax(axis=1) != labels
        return Ridge(residuals / penalty, scores, errors, wrong, strengths, axes)

    return min(map(fit, _PENALTIES * (strengths.mean() or 1.0)), key=lambda each: float(each.errors.sum()))
