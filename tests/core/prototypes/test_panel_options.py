"""Options that a panel must honour or refuse."""

import numpy as np
import protolvq
import pytest
from protolvq.api import dry_run
from protolvq.errors import InvalidInputError

CODES = (np.arange(400) % 10 == 0).astype(int)
POINTS = np.random.default_rng(0).normal(size=(400, 8))
POINTS[CODES == 1, :2] += 1


def test_a_metric_beside_max_features_is_refused():
    with pytest.raises(InvalidInputError, match="learns its own measure"):
        dry_run(
            vectors=POINTS, labels=CODES, metric="cosine", params={"max_features": 4}
        )
    with pytest.raises(InvalidInputError, match="learns its own measure"):
        protolvq.AutoLVQ(metric="cosine", max_features=4).fit(POINTS, CODES)


def test_a_panel_without_calibration_still_knows_how_rare_a_class_is():
    model = protolvq.train(
        vectors=POINTS, labels=CODES, algorithm="panel", calibrate=False, n_jobs=1
    )
    assert model.report["mean_risk"] == pytest.approx(CODES.mean(), abs=0.03)
