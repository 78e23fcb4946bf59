"""Our ridge logistic regression, against scikit-learn's."""

import numpy as np
import pytest
from protolvq.dataset.arrays import softmax
from protolvq.prototypes.logistic import fit_logistic
from sklearn.linear_model import LogisticRegression

from tests.support.data import blobs


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("uncertainty", [0, 0.3])
def test_the_probabilities_are_scikit_learns(n_classes, uncertainty):
    vectors, labels = blobs(80, n_classes)
    noise = np.random.default_rng(1).random((80, n_classes))
    masses = np.eye(n_classes)[labels] + uncertainty * noise
    penalty = 3.0
    slopes, intercepts = fit_logistic(vectors, masses, penalty, tolerance=1e-14)

    # For two classes it penalises the difference of our two slopes, which are opposite.
    strength = penalty / 2 if n_classes == 2 else penalty
    rows, classes = np.nonzero(masses)
    peer = LogisticRegression(C=1 / strength, tol=1e-10, max_iter=1000)
    peer.fit(vectors[rows], classes, sample_weight=masses[rows, classes])

    # A loss that is right to 1e-14 fixes its minimum to about the root of that.
    ours = softmax(vectors @ slopes + intercepts)
    np.testing.assert_allclose(ours, peer.predict_proba(vectors), atol=1e-5)
