"""A released export or pickled estimator gives the answers that it gave then.

These tests need no server.
"""

import gzip
import json
import lzma
import pickle

import numpy as np
import protolvq
import pytest
from sklearn.base import clone

from tests.released.pinned import assert_same, recorded

EXPORTS = {
    f"{path.name[:7]}-{ref}": model
    for path in recorded("*.exports.json.xz")
    for ref, model in json.loads(lzma.decompress(path.read_bytes())).items()
}
PICKLES = {
    f"{path.name[:7]}-{name}": entry
    for path in recorded("*.pickles.xz")
    for name, entry in pickle.loads(lzma.decompress(path.read_bytes())).items()
}

pytestmark = pytest.mark.filterwarnings(
    "ignore::sklearn.exceptions.InconsistentVersionWarning"
)


@pytest.mark.parametrize("name", EXPORTS)
def test_an_export_gives_the_same_answers(name):
    pinned = EXPORTS[name]
    model = protolvq.load(pinned["export"])
    assert_same(model.prototypes(), pinned["prototypes"], "prototypes")
    for title, (query, reply) in pinned["answers"].items():
        assert_same(model.predict(**query), reply, title)


def assert_answers(estimator, new, answers):
    for loaded in (estimator, pickle.loads(pickle.dumps(estimator))):
        for method, expected in answers.items():
            assert_same(
                np.asarray(getattr(loaded, method)(new)).tolist(),
                np.asarray(expected).tolist(),
                method,
            )
    assert clone(estimator).get_params() == estimator.get_params()


@pytest.mark.parametrize("name", PICKLES)
def test_a_pickled_estimator_gives_the_same_answers(name):
    pickled, new, answers = PICKLES[name]
    assert_answers(pickle.loads(pickled), new, answers)


def test_the_first_releases_estimators_give_the_same_answers():
    (path,) = recorded("ee3e2ab.estimators.pickle.gz")
    for entry in pickle.loads(gzip.decompress(path.read_bytes())):
        assert_answers(*entry)


@pytest.mark.parametrize("name", EXPORTS)
def test_an_exports_report_has_null_for_what_its_release_did_not_store(name):
    report = protolvq.load(EXPORTS[name]["export"]).report or {}
    for field in ("comparators", "cohort", "events_per_marker"):
        assert report.get(field) is None
