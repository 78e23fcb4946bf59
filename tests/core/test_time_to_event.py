"""Models of the risk by a horizon, from the request to the report."""

import numpy as np
import pandas as pd
import protolvq
import pytest
from protolvq.errors import InvalidInputError, answered
from protolvq.measures import cox
from protolvq.screening.follow_up import read_times
from scipy.spatial.distance import cdist

from tests.support import signals, spectra, tables
from tests.support.data import shared
from tests.support.follow_up import HORIZON, simulated

COLUMNS = {"label_column": "event", "time_column": "days"}
QUICK = {"validation": {"folds": 0}}


def fields(cohort, **changes):
    given = {"records": cohort, "horizon": HORIZON, "positive_class": "ill"}
    return given | COLUMNS | changes


def train(cohort, **changes):
    return protolvq.train(n_jobs=1, **fields(cohort, **changes))


def risks_of(model, **objects):
    answers = model.predict(**objects)["predictions"]
    return np.array([answer["responsibilities"]["ill"] for answer in answers])


def refusal(given):
    with pytest.raises(InvalidInputError) as caught:
        protolvq.dry_run(**given)
    return caught.value


def options_of(error):
    (asked,) = error.questions
    return [answer["options"] for answer in asked["choices"]]


@pytest.fixture(scope="module")
def model():
    return train(simulated(600)[0], algorithm="card")


@pytest.mark.parametrize("algorithm", ["card", "panel"])
@pytest.mark.parametrize("competes", [False, True])
def test_the_risks_are_near_the_true_ones(algorithm, competes):
    cohort, _ = simulated(1500, competes=competes)
    model = train(cohort, algorithm=algorithm, censored_class="left", **QUICK)
    new, true = simulated(2000, seed=1, competes=competes)
    given = risks_of(model, records=new)
    assert given.mean() == pytest.approx(true.mean(), abs=0.03)
    assert np.abs(given - true).mean() < 0.07


def test_forests_take_over_where_the_hazard_is_not_monotone():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(1500, 4))).add_prefix("x")
    days = HORIZON * rng.exponential(np.where(table.x1.abs() > 1, 0.7, 5))
    leaves = rng.uniform(0, 2 * HORIZON, 1500)
    cohort = table.assign(
        days=np.minimum(days, leaves), event=np.where(days < leaves, "ill", "left")
    )
    report = train(cohort[:500], **QUICK).evaluate(records=cohort[500:], **COLUMNS)
    assert report["auroc"]["value"] > 0.72


def test_the_reply_and_the_report_name_the_horizon(model):
    reply = model.predict(records=simulated(3)[0])
    assert reply["classes"] == ["ill", "no event"]
    assert (reply["horizon"], reply["time_unit"]) == (HORIZON, "days")

    cohort, _ = simulated(600)
    seen = model.report["follow_up"]
    assert seen["events"] == ((cohort.event == "ill") & (cohort.days <= HORIZON)).sum()
    assert (
        seen["censored"] == ((cohort.event == "left") & (cohort.days < HORIZON)).sum()
    )
    assert seen["expected_risk"] == pytest.approx(
        seen["observed_risk"]["value"], abs=0.02
    )
    assert sum(curve["n"] for curve in seen["curves"]) == 600
    sizes = model.report["cohort"]["classes"]
    assert sizes["censored before the horizon"]["n"] == seen["censored"]
    assert "days" not in model.prototypes()["feature_names"]


def test_an_export_keeps_the_horizon_and_the_report(model, tmp_path):
    model.save(tmp_path / "model.json")
    assert protolvq.load(tmp_path / "model.json").report == model.report


def test_no_filled_in_label_reaches_a_figure(model, monkeypatch):
    """With labels that are filled in absurdly, the observed figures stay."""
    monkeypatch.setattr(
        cox,
        "event_probabilities",
        lambda seen, _: 1.0 * (seen.has_event | seen.is_lost),
    )
    misled = train(simulated(600)[0], algorithm="card").report["follow_up"]
    assert misled["observed_risk"] == model.report["follow_up"]["observed_risk"]
    assert misled["observed_over_expected"]["high"] < 0.7


def test_a_fold_fills_in_labels_from_its_own_patients(monkeypatch):
    sizes = []
    fill_in = cox.event_probabilities

    def counting(follow_up, regressors):
        sizes.append(len(follow_up))
        return fill_in(follow_up, regressors)

    monkeypatch.setattr(cox, "event_probabilities", counting)
    train(simulated(300)[0], algorithm="card")
    assert sizes.count(300) == 1
    assert set(sizes) == {300, 240, 180}


def test_a_lost_patient_is_no_prototype():
    cohort, _ = simulated(300)
    is_lost = (cohort.event == "left") & (cohort.days < HORIZON)
    for algorithm in ("panel", "soft-median"):
        rows = train(cohort, algorithm=algorithm, **QUICK).prototype_ids
        assert not is_lost[list(map(int, rows))].any()


def objects_of(kind):
    """Give 80 objects, of which those at even places differ from the others."""
    points = np.random.default_rng(0).normal(size=(80, 6))
    points[::2, :2] += 3
    return {
        "vectors": lambda: points,
        "dissimilarities": lambda: cdist(points, points),
        "abundances": lambda: tables.counts(80),
        "spectra": lambda: spectra.spectra(80),
        "series": lambda: signals.bumps(80)[0],
        "sequences": lambda: signals.mutants(80)[0],
    }[kind]()


@pytest.mark.parametrize(
    "kind",
    ["vectors", "dissimilarities", "abundances", "spectra", "series", "sequences"],
)
def test_every_kind_of_input_takes_times(kind):
    rng = np.random.default_rng(0)
    ends = rng.exponential(np.tile([0.3, 20], 40))
    leaves = rng.uniform(0.2, 2.5, 80)
    report = protolvq.train(
        **{kind: objects_of(kind)},
        labels=(ends < leaves).astype(int),
        times=np.minimum(ends, leaves),
        groups=np.arange(80),
        horizon=1,
        validation={"folds": 3},
        n_jobs=1,
    ).report
    assert report["follow_up"]["censored"] > 10
    assert report["auroc"]["value"] > 0.8


def test_covariates_and_a_target_allow_for_censoring():
    cohort, _ = simulated(1200)
    new, _ = simulated(4000, seed=1, censors=False)
    point = {"min_sensitivity": 0.8}
    covariates = cohort.pop("x1").to_frame()
    model = train(cohort, covariates=covariates, operating_point=point, **QUICK)
    report = model.evaluate(records=new, covariates=new[["x1"]], **COLUMNS)
    assert report["sensitivity"]["value"] == pytest.approx(0.8, abs=0.05)
    assert report["follow_up"]["observed_over_expected"]["value"] == pytest.approx(
        1, abs=0.1
    )


def test_a_site_with_short_follow_up_has_no_figures_of_its_own(model):
    cohort, _ = simulated(900, seed=1)
    is_new = (np.arange(900) < 200) & (cohort.days < 600)
    subgroups = np.where(is_new, "new", "old")
    report = model.evaluate(records=cohort, subgroups=subgroups, **COLUMNS)
    assert list(report["subgroups"]) == ["old"]
    assert any("'new' were followed" in warning for warning in report["warnings"])


def test_rotterdam_gives_gbsg_its_risk():
    model = protolvq.train(
        records=shared("samples/follow_up/rotterdam.csv"),
        horizon=1826,
        algorithm="card",
        **COLUMNS | QUICK,
    )
    report = model.evaluate(records=shared("samples/follow_up/gbsg.csv"), **COLUMNS)
    seen = report["follow_up"]
    assert seen["observed_risk"]["value"] == pytest.approx(0.508, abs=0.0005)
    assert 0.9 <= seen["observed_over_expected"]["value"] <= 1.1
    assert report["auroc"]["value"] >= 0.7
    assert not any("recalibrate" in warning for warning in report["warnings"])


def test_the_question_about_follow_up_offers_it_first():
    given = {"records": simulated(200)[0], "label_column": "event"}
    given["positive_class"] = "ill"
    (asked,) = refusal(given).questions
    first = asked["choices"][0]
    assert first["options"] == {"time_column": "days", "horizon": 365}
    reading = protolvq.dry_run(**answered(given, first))["reading"]
    assert "'ill' within 365 days" in reading["follow_up"]


def test_the_dictionary_can_say_it_all():
    cohort, _ = simulated(200)
    coded = cohort.assign(event=cohort.event.map({"left": 1, "ill": 2}))
    entries = [
        {"name": "days", "role": "time", "unit": "d"},
        {"name": "event", "role": "label", "values": "1=left|2=ill"},
    ]
    given = {"records": coded, "dictionary": entries, "positive_class": 2}
    assert options_of(refusal(given))[0] == {"horizon": 365}
    reading = protolvq.dry_run(**given, horizon=HORIZON)["reading"]
    assert reading == protolvq.dry_run(**fields(cohort))["reading"]


@pytest.mark.parametrize(
    ("name", "codes"), [("status", (1, 2)), ("censored", (1, 0)), ("CNSR", (1, 0))]
)
def test_a_status_that_could_be_either_way_round_is_a_question(name, codes):
    cohort, _ = simulated(200)
    cohort[name] = cohort.pop("event").map(
        dict(zip(["left", "ill"], codes, strict=True))
    )
    error = refusal(fields(cohort, label_column=name, positive_class=None))
    offered = [each["positive_class"] for each in options_of(error)]
    assert offered == sorted(map(str, codes))


def test_a_third_label_is_a_question_and_censoring_never_competes():
    cohort, _ = simulated(300, competes=True)
    offered = [each["censored_class"] for each in options_of(refusal(fields(cohort)))]
    assert offered == ["died", "left", ["died", "left"]]
    cohort.loc[:9, "event"] = "withdrawn"
    error = refusal(fields(cohort, censored_class="left"))
    assert options_of(error)[0] == {"censored_class": ["left", "withdrawn"]}


def test_a_code_among_the_times_is_a_question():
    cohort, _ = simulated(300)
    cohort.loc[:5, "days"] = 99999
    unknown, _ = refusal(fields(cohort)).questions[0]["choices"]
    found = protolvq.dry_run(**answered(fields(cohort), unknown))
    assert found["reading"]["n_objects"] == 294


@pytest.mark.parametrize(
    ("time", "message"),
    [
        (None, "missing for '3'"),
        ("NA", "missing for '3'"),
        (-2, "'-2', for '3', is negative"),
        ("2020-01-03", "not a span of time"),
        ("14 days", "not a span of time"),
        ("1,826", "between thousands"),
    ],
)
def test_what_is_no_time_is_refused(time, message):
    cohort = simulated(200)[0].astype({"days": object})
    cohort.loc[3, "days"] = time
    assert message in str(refusal(fields(cohort)))


def test_a_space_or_an_apostrophe_may_group_a_times_thousands():
    cells = ["1\u00a0838", "12 403,5", "1'603", "177"]
    assert read_times(cells, "abcd", None).tolist() == [1838, 12403.5, 1603, 177]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"horizon": 5000}, "beyond the follow-up"),
        ({"horizon": 5}, "too few events"),
        ({"horizon": 0}, "horizon"),
        ({"time_column": None, "feature_names": ["x0"]}, "horizon needs them"),
        ({"times": [1] * 200}, "not both"),
        ({"censored_class": "ill"}, "also the positive class"),
        ({"censored_class": "gone"}, "'gone' is not among"),
        ({"weights": [1] * 200}, "no votes or weights"),
        ({"algorithm": "mroc-lvq"}, "nor times"),
        ({"coverage": 0.9}, "censored before the horizon"),
        (
            {"operating_point": {"min_sensitivity": 0.5, "confidence": 0.9}},
            "a guarantee rests on every patient's outcome",
        ),
    ],
)
def test_what_cannot_be_done_is_refused_with_the_reason(changes, message):
    assert message in str(refusal(fields(simulated(200)[0], **changes)))


def test_a_guarantee_stands_where_nobody_was_lost():
    cohort, _ = simulated(300, censors=False)
    point = {"min_sensitivity": 0.8, "confidence": 0.9}
    model = train(cohort, algorithm="card", operating_point=point)
    assert model.report["guarantee"]["target"] == 0.8


def test_times_read_alike_however_a_file_was_saved(tmp_path):
    cohort, _ = simulated(200)
    cohort["days"] /= 8
    cohort = cohort.rename_axis("id").rename(index="p{}".format)
    cohort.to_csv(tmp_path / "plain.csv")
    cohort.to_csv(tmp_path / "german.csv", sep=";", decimal=",")
    cohort[["days", "event"]][::-1].to_csv(tmp_path / "labels.csv")
    cohort.iloc[:, :6].to_csv(tmp_path / "fields.csv")
    ways = [
        {"records": tmp_path / "plain.csv"},
        {"records": tmp_path / "german.csv", "time_column": "DAYS"},
        {"records": tmp_path / "fields.csv", "labels": tmp_path / "labels.csv"},
        {"records": None, "vectors": tmp_path / "german.csv"},
    ]
    for way in ways:
        model = train(None, horizon=100, algorithm="card", **QUICK | way)
        assert model.target.bundle.evidence.follow_up.times.tolist() == [*cohort.days]
        assert model.reading["n_features"] == 6


def test_another_cohort_needs_its_times_in_the_models_unit(model):
    cohort, _ = simulated(200, seed=1)
    in_years = cohort.assign(days=cohort.days / 365)
    named_so = cohort.rename(columns={"days": "os_months"})
    other_label = cohort.assign(event=cohort.event.replace("left", "moved"))
    for changes, message in (
        ({"records": cohort, "time_column": None}, "label alone does not say"),
        ({"records": in_years}, "beyond the follow-up"),
        ({"records": named_so, "time_column": "os_months"}, "in months by its name"),
        ({"records": other_label}, "'moved' is not among"),
    ):
        with pytest.raises(InvalidInputError, match=message):
            model.evaluate(**COLUMNS | changes)


def test_models_of_another_horizon_or_of_none_are_kept_apart(model):
    cohort, _ = simulated(200, seed=1)
    earlier = train(simulated(200)[0], horizon=500, algorithm="card", **QUICK)
    with pytest.raises(InvalidInputError, match="within 500 days"):
        protolvq.compare([model, earlier], records=cohort, **COLUMNS)
    plain = protolvq.train(records=cohort.iloc[:, :6], labels=cohort.x0 > 0, **QUICK)
    with pytest.raises(InvalidInputError, match="has no horizon"):
        plain.evaluate(records=cohort, labels=cohort.x0 > 0, times=cohort.days)
