import numpy as np
import pytest
from protolvq.prototypes.calibration import fit_calibration, with_gamma


@pytest.mark.parametrize("factor", [0.05, 0.8, 3])
@pytest.mark.parametrize(("n_classes", "gap"), [(2, 1), (2, 12), (7, 2), (40, 6)])
def test_a_new_gamma_gets_the_offsets_of_a_fit_from_scratch(n_classes, gap, factor):
    rng = np.random.default_rng(0)
    labels = np.append(np.arange(n_classes), rng.integers(n_classes, size=300))
    masses = np.eye(n_classes)[labels]
    noise = rng.normal(size=masses.shape)
    evidence = gap * masses + noise + rng.normal(0, 3, n_classes)
    first = fit_calibration(evidence, masses).calibration
    gamma = factor * first.gamma

    found = with_gamma(first, gamma, evidence, masses)
    expected = fit_calibration(evidence, masses, gamma).calibration
    assert found.gamma == pytest.approx(gamma)
    np.testing.assert_allclose(
        found.responsibilities(evidence), expected.responsibilities(evidence), atol=1e-4
    )
