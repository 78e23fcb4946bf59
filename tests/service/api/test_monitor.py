"""What the monitor counts, and what its summary says."""

import re
import time

import numpy as np
import pytest

from tests.support.data import matrix_body, vector_body
from tests.support.fixtures import on_both_databases
from tests.support.in_use import IDS, NEW, age, copy_of, logged, start_log

TABLE = b"a,b,c,d\n52,50,50,50\n50,75,50,50\n50,74,50,50\n"


def monitor(api, ref, **params):
    return api.ok("GET", f"/models/{ref}/monitor", params=params)


def follow_up(api, name, ids, labels):
    body = {"labels": dict(zip(ids, labels, strict=True))}
    api.ok("POST", f"/models/{name}/outcomes", json=body)


def counted(api, name):
    """How many answers the log has, and how many the metrics."""
    counter = rf'protolvq_predictions_total{{model="{name}:1"}} (\d+)'
    return len(logged(api, name)), int(re.search(counter, api.get("/metrics").text)[1])


def blank_form(api, name):
    page = api.get(f"/models/{name}/predict.html").text
    return {"kind": "vectors", "visit": re.search('"visit" value="(.+?)"', page)[1]}


@on_both_databases
def test_an_answer_that_is_shown_again_counts_once(api, name):
    def submit(form, table=TABLE):
        path = f"/models/{name}/predict.html"
        assert api.post(path, data=form, files={"data": table}).is_success
        return counted(api, name)

    form = blank_form(api, name)
    assert submit(form) == (3, 3)
    assert submit(form | {"patient": "1"}) == (3, 3)
    assert submit(form) == (3, 3)
    audit = api.ok("GET", "/audit", params={"action": "predict"})["entries"]
    assert audit[0]["detail"] == "3 objects, shown again"

    # Nobody has seen an answer for these rows.
    changed = TABLE.replace(b"75", b"76")
    assert submit(form | {"patient": "1"}, changed) == (4, 4)
    assert submit(form | {"patient": "1"}, changed) == (4, 4)
    assert submit(blank_form(api, name)) == (7, 7)


def test_a_typed_patient_counts_once_and_an_equal_one_again(api, name):
    def submit(form):
        parts = {field: (None, text) for field, text in form.items()}
        assert api.post(f"/models/{name}/predict.html", files=parts).is_success
        return counted(api, name)

    typed = {f"value:{column}": "50" for column in "abcd"} | {"id": ""}
    form = blank_form(api, name) | typed
    assert [submit(form), submit(form)] == [(1, 1), (1, 1)]
    assert submit(blank_form(api, name) | typed) == (2, 2)
    assert submit(form | {"id": "1"}) == (3, 3)
    assert logged(api, name)[0]["id"] == "1"


def test_an_alarm_outlasts_its_period(api, name):
    api.predict(name, vectors=vector_body(900, seed=2)["vectors"])
    age(api, name, 1)
    shifted = np.array(vector_body(40, seed=3)["vectors"]) + 2 * np.eye(4)[3]
    api.predict(name, vectors=shifted.tolist())
    age(api, name, 1)
    api.predict(name, vectors=NEW["vectors"][:1])
    # The three days must lie in one year, also early in January.
    if time.gmtime().tm_yday < 3:
        age(api, name, 2)
    (year,) = monitor(api, name, period="year")["periods"]
    assert not year["drift"]["detected"]
    found = monitor(api, name, period="day")
    assert [day["drift"]["detected"] for day in found["periods"]] == [
        False,
        True,
        False,
    ]
    assert found["drift"]["features"] == ["d"]
    assert found["periods"][1]["since"][:10] in found["warnings"][0]


def test_a_name_that_means_another_version_says_so(api, name):
    api.predict(name, vectors=NEW["vectors"][:5])
    assert monitor(api, name)["warnings"] == []
    copy_of(api, name=name)
    found = monitor(api, name)
    assert (found["predictions"], found["other_versions"]) == (0, {f"{name}:1": 5})
    assert f"{name} now means {name}:2" in found["warnings"][0]
    assert "now means" in api.get(f"/models/{name}/monitor.html").text
    assert monitor(api, f"{name}:2")["warnings"] == []


@pytest.mark.parametrize("ids", [IDS, None])
def test_a_model_is_not_scored_on_the_cohort_that_recalibrated_it(api, name, ids):
    cohort = {"vectors": NEW["vectors"], "labels": NEW["labels"], "ids": ids}
    ref = api.ok("POST", f"/models/{name}/recalibrate", json=cohort)["model"]
    api.predict(ref, vectors=NEW["vectors"], ids=IDS)
    follow_up(api, name, IDS, NEW["labels"])
    found = monitor(api, ref)["outcomes"]
    assert (found["count"], found["left_out"], found["report"]) == (0, 80, None)

    fresh = vector_body(30, seed=5)
    fresh_ids = [f"fresh-{number}" for number in range(30)]
    api.predict(ref, vectors=fresh["vectors"], ids=fresh_ids)
    follow_up(api, name, fresh_ids, fresh["labels"])
    cohort = {"vectors": fresh["vectors"], "labels": fresh["labels"]}
    expected = api.ok("POST", f"/models/{ref}/evaluate", json=cohort)
    report = monitor(api, ref)["outcomes"]["report"]
    # One stranger's id in 256 has the mark of a known one.
    assert 28 <= report["n"] <= 30
    whole, kept = (each["confusion"]["counts"] for each in (expected, report))
    assert np.less_equal(kept, whole).all()


def test_nor_on_its_training_objects(api, name):
    training = vector_body()
    rows = training["vectors"][:20] + NEW["vectors"][:10]
    api.predict(name, vectors=rows, ids=IDS[:30])
    follow_up(api, name, IDS[:30], training["labels"][:20] + NEW["labels"][:10])
    found = monitor(api, name)["outcomes"]
    assert (found["count"], found["left_out"], found["report"]["n"]) == (10, 20, 10)


@pytest.fixture
def screened(api):
    """A model's name, and the ids, labels and true classes of 2,000 answers."""
    name = start_log(api, copy_of(api))
    cohort = vector_body(2000, seed=7)
    ids = np.array([f"n{number}" for number in range(2000)])
    answers = api.predict(name, vectors=cohort["vectors"], ids=ids.tolist())
    called = np.array([answer["label"] for answer in answers["predictions"]])
    truth = np.array(cohort["labels"])
    # Some cases look like controls.
    truth[np.random.default_rng(0).random(2000) < 0.25] = "case"
    return name, ids, called, truth


def test_following_up_mostly_positives_does_not_flatter_sensitivity(api, screened):
    name, ids, called, truth = screened
    is_followed = (called == "case") | (np.random.default_rng(1).random(2000) < 0.2)
    follow_up(api, name, ids[is_followed].tolist(), truth[is_followed].tolist())
    is_found = called == "case"
    true = is_found[truth == "case"].mean()
    assert is_found[is_followed & (truth == "case")].mean() > true + 0.12
    figure = monitor(api, name)["outcomes"]["report"]["sensitivity"]
    assert figure["value"] == pytest.approx(true, abs=0.04)
    assert figure["low"] < true < figure["high"]


def test_following_up_only_positives_gives_only_their_predictive_value(api, screened):
    name, ids, called, truth = screened
    is_followed = called == "case"
    follow_up(api, name, ids[is_followed].tolist(), truth[is_followed].tolist())
    found = monitor(api, name)
    report = found["outcomes"]["report"]
    assert report["ppv"]["value"] == pytest.approx(
        (truth[is_followed] == "case").mean()
    )
    for figure in ("sensitivity", "specificity", "accuracy", "auroc", "npv"):
        assert report[figure]["value"] is None
    assert not any("clearly below" in warning for warning in found["warnings"])
    assert "Implied accuracy" in api.get(f"/models/{name}/monitor.html").text


def test_the_steps_to_a_settled_answer_are_not_counted(api):
    name = start_log(api, copy_of(api, "matrix"))
    body = matrix_body()
    first = api.ok("GET", f"/models/{name}/prototypes")["first_prototype"]
    rows = [dict(zip(body["ids"], row, strict=True)) for row in body["dissimilarities"]]
    begun = [{first: row[first]} for row in rows]
    answers = api.predict(name, dissimilarities=begun, partial=True)["predictions"]
    unsettled = [
        row
        for row, answer in zip(rows, answers, strict=True)
        if answer["reason"] == "incomplete"
    ]
    assert unsettled
    api.predict(name, dissimilarities=unsettled, partial=True)
    assert api.ok("GET", f"/models/{name}/monitor")["predictions"] == len(rows)
