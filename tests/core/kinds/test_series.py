"""Series: the measures against their definitions, and a model up to its export."""

import copy
import json
import subprocess
import sys
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from protolvq import AutoLVQ
from protolvq.errors import DamagedModelError, InvalidInputError, LimitExceededError
from protolvq.kinds.series import kernels, learning
from protolvq.measures.ridge import LeftOut
from protolvq.model.document import from_document, to_document, to_export
from protolvq.runtime.context import Runtime
from protolvq.runtime.threads import threads
from sklearn.linear_model import Ridge
from sklearn.metrics import roc_auc_score

from tests.support.data import shared
from tests.support.signals import bumps, labels_of, loaded, measured, trained


def literal_dtw(first, second, window=0.1):
    first, second = np.atleast_2d(first), np.atleast_2d(second)
    n, m = first.shape[1], second.shape[1]
    reach, cost = int(window * max(n, m)), np.full((n + 1, m + 1), np.inf)
    cost[0, 0] = 0
    for i, j in np.ndindex(n, m):
        if -reach - max(n - m, 0) <= j - i <= reach + max(m - n, 0):
            gap = ((first[:, i] - second[:, j]) ** 2).sum()
            cost[i + 1, j + 1] = gap + min(cost[i, j], cost[i, j + 1], cost[i + 1, j])
    return np.sqrt(cost[n, m])


@pytest.fixture(scope="module")
def model():
    series, labels = bumps()
    return loaded(series=series, labels=labels)


def test_dtw_follows_its_definition():
    rng = np.random.default_rng(0)
    for _ in range(60):
        channels, window = rng.integers(1, 4), rng.choice([0, 0.1, 0.3, 1])
        first, second = (
            rng.normal(size=(channels, rng.integers(2, 25))) for _ in range(2)
        )
        assert kernels.dtw_distance(first, second, window) == pytest.approx(
            literal_dtw(first, second, window)
        )
        assert kernels.dtw_distance(first, second, window) == pytest.approx(
            kernels.dtw_distance(second, first, window)
        )


def test_pooled_features_follow_their_definition():
    rng = np.random.default_rng(0)
    series, dilations, counts = (
        rng.integers(-99, 99, (2, 30), np.int32),
        np.array([1, 3, 5]),
        np.array([2, 1, 1]),
    )
    channels, thresholds = (
        rng.random((3, 84, 2)) < 0.7,
        rng.integers(-200, 200, 84 * 4, np.int32),
    )
    expected, each = [], iter(thresholds)
    for step, dilation in enumerate(dilations):
        for shape, peaks in enumerate(combinations(range(9), 3)):
            taps = np.zeros(8 * dilation + 1)
            taps[::dilation] = [2 if tap in peaks else -1 for tap in range(9)]
            signal = series[channels[step, shape]].sum(axis=0)
            padding = 0 if (step + shape) % 2 and len(taps) <= 30 else 4 * dilation
            output = np.correlate(np.pad(signal, padding), taps)
            for _ in range(counts[step]):
                above = np.flatnonzero(output > (threshold := next(each)))
                place = (
                    (above.mean() - (len(output) - 1) / 2) / len(output)
                    if len(above)
                    else 0
                )
                expected.append(
                    [
                        len(above) / len(output),
                        (output[above] - threshold).sum() / max(len(above), 1),
                        place,
                    ]
                )
    assert np.allclose(
        kernels.pooled(series, dilations, counts, channels, thresholds).T,
        expected,
        atol=1e-6,
    )


def test_left_out_scores_are_those_of_a_fit_without_the_group():
    rng = np.random.default_rng(0)
    labels, groups = np.arange(30) % 3, rng.integers(12, size=30)
    features = rng.normal(size=(30, 50)) + labels[:, None]
    ridge, targets = (
        LeftOut(np.eye(3)[labels], groups).on_gram(features @ features.T),
        np.eye(3)[labels] - 1 / 3,
    )
    centred = features - features.mean(axis=0)
    penalty = (
        (targets - centred @ centred.T @ ridge.coefficients) / ridge.coefficients
    )[0, 0]
    for group in set(groups):
        out = groups == group
        refitted = Ridge(penalty).fit(
            features[~out], targets[~out] - targets[~out].mean(axis=0)
        )
        assert np.allclose(ridge.left_out[out], refitted.predict(features[out]))


def test_unequal_lengths_are_answered_by_real_cases(model):
    series, labels = bumps(seed=1)
    reply, listed = model.predict(series=series), model.prototypes()
    assert labels_of(reply) == labels
    assert sum(each["unclassified"] for each in reply["predictions"]) <= 2
    assert listed["metric"] == "convolution"
    assert all(
        each["object"] == bumps()[0][int(each["id"])] for each in listed["prototypes"]
    )


def test_a_row_alone_gets_the_same_digits(model):
    series = bumps(5, seed=1)[0]
    together = model.predict(series=series, ids=list("abcde"), explain=True)[
        "predictions"
    ]
    assert (
        model.predict(series=series[3:4], ids=["d"], explain=True)["predictions"]
        == together[3:4]
    )


def test_threads_do_not_change_the_model():
    series, labels = bumps(70)
    with threads(2) as pool:
        both = trained(series=series, labels=labels, runtime=Runtime(0, pool))
    with threads(1):
        assert to_export(both, "m") == to_export(
            trained(series=series, labels=labels), "m"
        )


def test_the_explanation_points_at_the_bump_and_its_channel():
    series, labels = bumps(60, channels=3, lengths=(60, 61))
    model, new = (
        loaded(series=series, labels=labels, columns=["I", "II", "V1"]),
        bumps(2, 3, 1, (60, 61))[0][1],
    )
    answer = model.predict(series=[new], explain=True)["predictions"][0]
    assert {"points 31-36", "channel V1"} <= {
        term["name"] for term in answer["explanation"]["features"][:3]
    }
    shown, own, _ = answer["explanation"]["traces"]
    assert (shown["values"], own["values"]) == (new, series[int(own["id"])])
    assert model.predict(series=[new[::-1]], columns=["V1", "II", "I"], explain=True)[
        "predictions"
    ] == [answer]
    with pytest.raises(InvalidInputError, match="takes 3 channels"):
        model.predict(series=[new[0]])


def test_a_caller_can_repeat_dtw_from_the_listed_prototypes():
    series, labels = bumps(20, lengths=(20, 30))
    model, new = (
        loaded(series=series, labels=labels, metric="dtw"),
        bumps(1, seed=1, lengths=(20, 30))[0],
    )
    own = {
        each["id"]: literal_dtw(new[0], each["object"])
        for each in model.prototypes()["prototypes"]
    }
    found = measured(model.predict(series=new, explain=True)["predictions"][0])
    assert found == pytest.approx({name: own[name] for name in found})


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda x: x * 1000, "units"),
        (lambda x: x * 0, "flat"),
        (lambda x: x + 20, "baseline"),
        (lambda x: -x, "upside down"),
        (lambda x: x[:15], "shorter"),
        (lambda x: np.random.default_rng(0).permutation(x), "noisier"),
        (lambda x: np.where(np.arange(len(x)) % 9, np.nan, x), "missing"),
    ],
)
def test_an_implausible_series_is_flagged(model, change, words):
    answer = model.predict(series=[change(np.array(bumps(1, seed=1)[0][0]))])[
        "predictions"
    ][0]
    assert answer["reason"] == "outlier"
    assert words in answer["reason_detail"]


def beats(size, seed):
    """Two leads of different shapes: a quick rise with a slow fall, and a late dip."""
    rng, time = np.random.default_rng(seed), np.linspace(0, 1, 60)
    shapes = np.array(
        [12 * time * np.exp(-6 * time), -np.exp(-(((time - 0.7) / 0.1) ** 2))]
    )
    return (
        shapes
        - shapes.mean(axis=1, keepdims=True)
        + 0.05 * rng.normal(size=(size, 2, 60))
    )


@pytest.mark.parametrize("metric", ["convolution", "dtw"])
def test_a_wrong_sign_direction_or_order_of_channels_is_named(metric):
    model = loaded(
        series=beats(40, 0).tolist(),
        labels=[0, 1] * 20,
        feature_names=["I", "II"],
        metric=metric,
    )
    new = beats(20, 1)

    def details(series):
        return {
            str(each["reason_detail"])
            for each in model.predict(series=series)["predictions"]
        }

    assert not any("looks" in each for each in details(new))
    for mistaken, words in (
        (new * [[1], [-1]], "channel II looks upside down"),
        (new[:, :, ::-1], "reversed in time"),
        (new[:, ::-1], "looks like another channel"),
    ):
        assert all(words in each for each in details(mistaken))


def test_a_class_that_is_another_upside_down_is_not_flagged():
    signs = np.array([1, -1] * 20)[:, None, None]
    model = loaded(series=(beats(40, 0) * signs).tolist(), labels=[0, 1] * 20)
    answers = model.predict(series=beats(40, 1) * signs)["predictions"]
    assert [each["label"] for each in answers] == ["0", "1"] * 20
    assert not any("looks" in str(each["reason_detail"]) for each in answers)


def test_gaps_and_declared_codes_are_bridged_with_a_warning():
    series, labels = bumps(20)
    model, new = (
        loaded(series=series, labels=labels, missing_values=["-999"]),
        series[0],
    )
    bridged = model.predict(series=[[*new[:9], (new[8] + new[10]) / 2, *new[10:]]])[
        "predictions"
    ][0]
    for gap in (None, -999):
        reply = model.predict(series=[[*new[:9], gap, *new[10:], gap]])
        assert reply["predictions"][0]["responsibilities"] == pytest.approx(
            bridged["responsibilities"]
        )
        assert "gaps" in reply["warnings"][0]


@pytest.mark.parametrize(
    ("bad", "words"),
    [
        ([], "empty"),
        ([None] * 9, "all NaN"),
        ([1.0], "only one"),
        ([1.0, 1e99], "beyond"),
        ([0.0] * 250_001, "limits"),
    ],
)
def test_a_bad_series_is_named(model, bad, words):
    with pytest.raises(InvalidInputError, match=f"'worse'.*{words}"):
        model.predict(series=[[1.0, 2.0], bad], ids=["good", "worse"])


def test_dtw_has_a_limit_of_its_own():
    with pytest.raises(LimitExceededError, match=r"'1'.*limit for dtw"):
        trained(series=[[0.0, 1.0], [0.0] * 20_001], labels=[0, 1], metric="dtw")


@pytest.mark.parametrize("examples", [4000, 40])
def test_a_patients_twins_do_not_flatter_the_training_rows(monkeypatch, examples):
    """Labels are noise, so only the memory of a patient could predict them."""
    monkeypatch.setattr(learning, "MOST_LEARNED_FROM", examples)
    rng, groups = np.random.default_rng(0), np.arange(160) // 4
    series = rng.normal(size=(40, 30))[groups] + 0.05 * rng.normal(size=(160, 30))
    bundle = trained(
        series=series.tolist(), labels=(groups % 2).tolist(), groups=groups.tolist()
    )
    assert roc_auc_score(groups % 2, bundle.evidence.scores) < 0.75


def test_dtw_is_chosen_where_it_is_clearly_better(monkeypatch):
    series, labels = bumps(60)
    monkeypatch.setattr(
        learning,
        "feature_table",
        lambda *_: np.random.default_rng(0).random((60, 99), np.float32),
    )
    assert trained(series=series, labels=labels).model.space.metric.name == "dtw"


def test_validation_and_tiny_classes():
    series, labels = bumps(30)
    assert (
        roc_auc_score(
            labels,
            trained(
                series=series, labels=labels, validation={"folds": 3}
            ).evidence.scores,
        )
        > 0.95
    )
    assert labels_of(
        loaded(series=series[:2], labels=[0, 1]).predict(series=series[:2])
    ) == [0, 1]
    flat = loaded(series=[[1.0] * 9] * 8, labels=[0, 1] * 4).predict(series=[[1.0] * 9])
    assert flat["predictions"][0]["unclassified"]


def test_an_estimator_and_a_frame():
    series, labels = bumps(20, lengths=(40, 41))
    assert (
        AutoLVQ(metric="convolution", n_jobs=1)
        .fit(np.array(series), labels)
        .score(series, labels)
        == 1
    )
    model, frame = (
        loaded(series=series, labels=labels),
        pd.DataFrame(series).add_prefix("t"),
    )
    assert model.predict(series=frame.iloc[:, ::-1]) == model.predict(series=series)


@pytest.mark.parametrize(
    "damage",
    [
        lambda space: space["metric"]["convolutions"]["values"].update(
            dilations=-space["metric"]["convolutions"]["values"]["dilations"]
        ),
        lambda space: space["metric"]["convolutions"]["slopes"].update(
            counts=space["metric"]["convolutions"]["slopes"]["counts"] + 1
        ),
        lambda space: space["metric"]["embedding"].update(weights=[[1, 2]]),
        lambda space: space.update(prototypes=space["prototypes"][1:]),
        lambda space: space.update(metric="edit"),
    ],
)
def test_a_damaged_stored_form_is_refused(damage):
    series, labels = bumps(6)
    document = copy.deepcopy(to_document(trained(series=series, labels=labels)))
    damage(document["model"]["space"])
    with pytest.raises(DamagedModelError):
        from_document(document)


def test_loading_needs_neither_numba_nor_scikit_learn(tmp_path):
    series, labels = bumps(6)
    (path := tmp_path / "model.json").write_text(
        json.dumps(to_export(trained(series=series, labels=labels), "m", 1))
    )
    code = (
        "import sys, protolvq; protolvq.load(sys.argv[1]).prototypes(); "
        "print({'numba', 'sklearn'} & {*sys.modules})"
    )
    assert (
        subprocess.check_output([sys.executable, "-c", code, path], text=True).strip()
        == "set()"
    )


def test_ecg200_from_its_files():
    model, path = (
        loaded(
            files={"series": shared("samples/series/ECG200_TRAIN.tsv")},
            positive_class="1",
        ),
        shared("samples/series/ECG200_TEST.tsv"),
    )
    assert (
        np.mean(labels_of(model.predict(series=path)) == np.loadtxt(path)[:, 0]) >= 0.89
    )
