"""Covariates beside a matrix: how they are read, and what they add."""

import numpy as np
import pandas as pd
import pytest
from protolvq.dataset.objects import Dataset
from protolvq.errors import InvalidInputError
from protolvq.kinds.vectors.space import vector_cohort
from protolvq.learn.covariates import covariate_table, fit_covariates
from protolvq.workflows.intake import read_training
from protolvq.workflows.requests import Training
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from tests.support.models import loaded
from tests.support.tables import labels, records, scores


def fitted(sample_signal, covariate_signal):
    """A term from 300 objects, then the labels, the samples' responsibilities and the
    covariates of 3000 more.
    """
    rng, truth = np.random.default_rng(0), np.arange(3300) % 2
    logits, marker = (
        rng.normal(size=len(truth)) + signal * (truth - 0.5)
        for signal in (sample_signal, covariate_signal)
    )
    samples = expit(np.column_stack([-logits, logits]))
    table = covariate_table(
        Dataset("covariates", np.exp(marker)[:, None].astype(object), None, ["marker"])
    )
    cohort = vector_cohort(logits[:300, None], truth[:300], "ab")
    term, _ = fit_covariates(table.subset(np.arange(300)), cohort, samples[:300], 0)
    return term, truth[300:], samples[300:], table.values[300:]


@pytest.mark.parametrize(
    ("signals", "gain"), [((1.5, 0), -0.01), ((0, 1.5), -0.01), ((1.2, 1.2), 0.05)]
)
def test_the_whole_is_as_good_as_its_better_part(signals, gain):
    term, truth, samples, values = fitted(*signals)
    whole, *parts = (
        roc_auc_score(truth, r[:, 1])
        for r in (term.combine(samples, values), samples, term.alone(values))
    )
    assert whole > max(parts) + gain


def test_a_rescaled_term_tempers_and_shifts_the_whole_answer():
    term, _, samples, values = fitted(1, 1)
    expected = term.combine(samples, values) ** 0.7 * np.exp([0, -1])
    rescaled = term.rescaled(0.7, np.array([0, -1])).combine(samples, values)
    np.testing.assert_allclose(rescaled, expected / expected.sum(axis=1, keepdims=True))


@pytest.fixture(scope="module")
def model():
    line = np.random.default_rng(0).normal(size=60)
    body = {
        "dissimilarities": np.abs(line[:, None] - line).tolist(),
        "labels": labels(60),
        "positive_class": "case",
    }
    return loaded(
        body | {"covariates": records(60), "params": {"prototypes_per_class": 1}}
    )


def test_a_stored_model_uses_explains_and_checks_its_covariates(model):
    usual = {"age": 50, "crp": 1, "ward": "south", "smoker": True, "clinic": 10}
    covariates = {"b": usual | {"crp": 30}, "c": usual | {"ward": "east"}, "a": usual}
    reply = model.predict(
        dissimilarities=[[0.5, 0.5]] * 3,
        ids=["a", "b", "c"],
        covariates=covariates,
        explain=True,
    )
    assert scores(reply)[0] < 0.5 < scores(reply)[1]
    assert reply["predictions"][1]["explanation"]["covariates"][0]["name"] == "crp"
    assert "'ward' has a category unseen" in reply["predictions"][2]["reason_detail"]


@pytest.mark.parametrize(
    ("covariates", "message"),
    [
        (None, "they are missing.*'age'"),
        ([{"age": 50}], "no row has 'crp'"),
        (records(2), "2 for 1 objects"),
    ],
)
def test_a_model_requires_its_covariates(model, covariates, message):
    with pytest.raises(InvalidInputError, match=message):
        model.predict(dissimilarities=[[0.5, 0.5]], covariates=covariates)


@pytest.fixture
def attach(tmp_path):
    """Reads a metadata file that is in another order than the objects."""
    frame = pd.DataFrame(records(40), index=[f"s{number}" for number in range(40)])[
        ["age", "ward"]
    ]
    frame["dx"], frame["stage"] = (
        labels(40),
        [number % 3 + 1 if number % 2 == 0 else 0 for number in range(40)],
    )
    frame.iloc[::-1].to_csv(tmp_path / "meta.tsv", sep="\t", index_label="sample")

    def attach(parts, columns):
        request = Training(
            vectors=np.random.default_rng(0).normal(size=(40, 1)).tolist(),
            ids=list(frame.index),
            label_column="dx",
            positive_class="case",
            covariate_columns=columns,
        )
        spec, _ = read_training(request, dict.fromkeys(parts, tmp_path / "meta.tsv"))
        assert spec.covariates == frame[spec.covariate_names].to_numpy().tolist()
        return spec.covariate_names, " ".join(spec.warnings)

    return attach


def test_named_columns_of_the_labels_file_are_joined_by_id(attach):
    assert attach(["labels"], ["age"]) == (["age"], "")


def test_the_label_and_its_copies_stay_out(attach):
    with pytest.raises(
        InvalidInputError,
        match="some of 'age', 'ward' may be known only after the diagnosis",
    ):
        attach(["labels", "covariates"], None)
    assert "'stage' alone tells the classes apart" in attach(["labels"], ["stage"])[1]
    with pytest.raises(InvalidInputError, match="'dx' is the label column"):
        attach(["labels"], ["age", "dx"])
