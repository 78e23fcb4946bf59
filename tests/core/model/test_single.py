"""One object alone gets the answer that it gets in a batch."""

import json
import platform

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from protolvq.learn.profile import learn_profile
from protolvq.model.rule import Assignment, Calibration, Model, Vote
from protolvq.model.single import predict_rows

# Elsewhere NumPy may fuse a multiplication with an addition, which changes the last digit.
TOLERANCE = 0 if platform.machine() == "x86_64" else 1e-9


def random_model(rng, kind, n_classes, per_class, width):
    size = n_classes * per_class
    assignment = Assignment(width, relative=kind == "relative")
    if kind == "vote":
        power = float(rng.choice([1, 2]))
        assignment = Vote(width, power, rng.normal(size=size), rng.random(size), rng.normal(size=n_classes))
    rows = 3 * rng.random((60 + size, size))
    profile = learn_profile(rows[size:], rows[:size], np.arange(60), rng, checks_order=rng.random() < 0.5)
    owners = np.repeat(np.arange(n_classes), per_class)
    return Model(
        algorithm="any",
        classes=tuple(map(str, range(n_classes))),
        prototype_classes=owners,
        fuzzy_labels=rng.dirichlet(np.ones(n_classes), size) if rng.random() < 0.7 else np.eye(n_classes)[owners],
        assignment=assignment,
        calibration=Calibration(float(rng.choice([1, 0.3, 40])), rng.normal(size=n_classes) * rng.integers(2)),
        outlier_above=np.float64(1.0),
        profile=profile if rng.random() < 0.7 else None,
        positive=int(rng.integers(2)) if n_classes == 2 else None,
        threshold=float(rng.choice([0.5, 0.07, 0.9])),
    )


@pytest.mark.filterwarnings("error")
@settings(max_examples=400, derandomize=True, deadline=None)
@given(
    seed=st.integers(0, 2**32),
    kind=st.sampled_from(["absolute", "relative", "vote"]),
    n_classes=st.sampled_from([2, 2, 3, 9]),
    per_class=st.sampled_from([1, 2, 3, 20]),
    width=st.sampled_from([1e-30, 0.05, 1.0, np.float64(7)]),
    below=st.sampled_from([None, 0.0, 0.5, 0.9]),
)
def test_alone_as_in_a_batch(seed, kind, n_classes, per_class, width, below):
    rng = np.random.default_rng(seed)
    model = random_model(rng, kind, n_classes, per_class, width)
    shape = (4, n_classes * per_class)
    ordinary, tied, extreme = 3 * rng.random(shape), rng.integers(3, size=shape), rng.choice([0, 1e-310, 1e300], shape)
    batch = np.vstack([ordinary, tied, extreme, np.zeros(shape[1])])
    for row, expected in zip(batch, predict_rows(model, batch, below), strict=True):
        (alone,) = predict_rows(model, row[None], below)
        assert np.hstack(alone) == pytest.approx(np.hstack(expected), rel=TOLERANCE, abs=0)
        assert [type(each) for each in alone] == [type(each) for each in expected]
        json.dumps(alone, allow_nan=False)
        _, responsibilities, _, confidence, *_ = alone
        assert confidence == max(responsibilities) or model.threshold != 0.5
