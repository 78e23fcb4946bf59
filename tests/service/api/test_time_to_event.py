"""A model with a horizon in the service: its versions, outcomes, pages and commands."""

import csv
import uuid

import numpy as np
import pytest

from tests.support.fixtures import on_both_databases
from tests.support.follow_up import HORIZON, simulated
from tests.support.in_use import age, logged, start_log


def body(size, seed=0, **options):
    cohort, _ = simulated(size, seed, **options)
    return {
        "records": cohort.iloc[:, :6].to_dict("records"),
        "ids": [f"p{seed}-{row}" for row in range(size)],
        "labels": cohort.event.tolist(),
        "times": cohort.days.tolist(),
    }


def training(name, **changes):
    request = {"name": name, "horizon": HORIZON, "positive_class": "ill"}
    return request | {"algorithm": "card"} | body(500) | changes


def by_id(cohort, rows=slice(None)):
    return {
        name: dict(zip(cohort["ids"][rows], cohort[name][rows], strict=True))
        for name in ("labels", "times")
    }


def risks(api, ref, cohort):
    reply = api.predict(ref, records=cohort["records"], ids=cohort["ids"])
    return np.array([each["responsibilities"]["ill"] for each in reply["predictions"]])


@pytest.fixture(scope="module")
def risk(api):
    return api.train(training(f"risk-{uuid.uuid4().hex[:8]}", keep_ids=True))


def test_recalibrating_on_a_censored_cohort_keeps_a_right_risk(api, risk):
    cohort = body(3000, seed=1)
    ref = api.ok("POST", f"/models/{risk}/recalibrate", json=cohort)["model"]
    _, true = simulated(3000, seed=1)
    assert risks(api, ref, cohort).mean() == pytest.approx(true.mean(), abs=0.02)
    report = api.ok("GET", f"/models/{ref}/report")
    ratio = report["follow_up"]["observed_over_expected"]["value"]
    assert (report["source"], ratio) == ("recalibration", pytest.approx(1, abs=0.01))

    compared = api.ok("POST", "/compare", json={"models": [risk, ref], **body(300, 2)})
    assert compared["differences"][0]["auroc"]["value"] == 0
    assert compared["models"][1]["follow_up"]["horizon"] == HORIZON


@pytest.mark.parametrize("route", ["evaluate", "recalibrate"])
def test_labels_without_times_are_refused(api, risk, route):
    refused = api.post(f"/models/{risk}/{route}", json=body(200, 1) | {"times": None})
    assert refused.status_code == 422
    assert refused.json()["detail"].startswith("times: they are missing")


def test_a_new_version_takes_a_target_but_no_guarantee_or_other_horizon(api, risk):
    derive = f"/models/{risk}/derive"
    point = {"min_sensitivity": 0.8}
    ref = api.ok("POST", derive, json={"operating_point": point})["model"]
    reached = api.ok("GET", f"/models/{ref}/report")["at_threshold"]["sensitivity"]
    assert 0.8 <= reached["value"] < 0.87
    for asked in ({"operating_point": point | {"confidence": 0.9}}, {"coverage": 0.9}):
        assert "censored before" in api.post(derive, json=asked).json()["detail"]
    earlier = training(risk.partition(":")[0], horizon=500)
    assert api.post("/train", json=earlier).status_code == 409


def test_a_lost_patient_has_no_true_label(api, risk):
    listed = api.ok("GET", f"/models/{risk}/predictions")["predictions"]
    report = api.ok("GET", f"/models/{risk}/report")
    n_unknown = sum(each["true_label"] is None for each in listed)
    assert n_unknown == report["follow_up"]["censored"]


@on_both_databases
def test_the_monitor_gives_what_an_evaluation_would(api):
    api.train(training("watched", validation={"folds": 0}))
    name = start_log(api, "watched")
    cohort = body(400, seed=3)
    risks(api, name, cohort)
    path = f"/models/{name}/outcomes"
    sent = by_id(cohort)
    assert api.post(path, json={"labels": sent["labels"]}).status_code == 422

    early = {"labels": sent["labels"], "times": dict.fromkeys(cohort["ids"], 30)}
    assert api.ok("POST", path, json=early)["matched"] == 400
    outcomes = api.ok("GET", f"/models/{name}/monitor")["outcomes"]
    assert outcomes["report"] is None
    assert "cannot be judged yet" in outcomes["warnings"][0]

    assert api.ok("POST", path, json=sent)["corrected"] > 390
    assert {entry["followed"] for entry in logged(api, name)} == set(cohort["times"])
    report = api.ok("GET", f"/models/{name}/monitor")["outcomes"]["report"]
    expected = api.ok("POST", f"/models/{name}/evaluate", json=cohort)
    for figure in ("auroc", "sensitivity", "brier"):
        assert report[figure] == pytest.approx(expected[figure])
    observed = expected["follow_up"]["observed_risk"]
    assert report["follow_up"]["observed_risk"] == pytest.approx(observed)
    assert "risk by time 1,000 is" in api.get(f"/models/{name}/monitor.html").text

    # A longer time for a patient who has returned may be about either visit.
    age(api, name, 100)
    risks(api, name, {key: values[:1] for key, values in cohort.items()})
    assert api.ok("POST", path, json=sent)["corrected"] == 0
    longer = by_id(cohort, slice(1))
    longer["times"][cohort["ids"][0]] += 100
    assert api.post(path, json=longer).json()["questions"]


@pytest.mark.parametrize("page", ["", "/report.html", "/card.html"])
def test_pages_name_the_horizon(api, risk, page):
    shown = api.get(f"/models/{risk}{page}", headers={"Accept": "text/html"})
    assert "by time 1,000" in shown.text


def test_fhir_names_the_horizon(api, risk):
    request = {"model": risk, "records": body(1, 5)["records"]}
    fhir = api.post(
        "/predict", json=request, headers={"Accept": "application/fhir+json"}
    )
    predictions = fhir.json()["entry"][0]["resource"]["prediction"]
    outcomes = {each["outcome"]["text"] for each in predictions}
    assert outcomes == {"ill by time 1,000", "no event by time 1,000"}
    request["groups"] = ["P7"]
    accept = {"Accept": "application/fhir+json"}
    (of_group,) = api.ok("POST", "/predict", json=request, headers=accept)["entry"]
    assert of_group["resource"]["prediction"] == predictions


def test_two_commands_lead_to_a_card_and_a_report_on_another_cohort(
    api, shared_site, tmp_path
):
    def run(*arguments):
        done = shared_site.run(*arguments, url=api.url)
        assert done.returncode == 0, done.stderr
        return done.stdout

    for name, seed in (("old", 0), ("new", 1)):
        cohort, _ = simulated(300, seed, competes=True)
        cohort.to_csv(tmp_path / f"{name}.csv", index=False)
    columns = ["--label-column", "event", "--time-column", "days"]
    train = ["train", tmp_path / "old.csv", "--kind", "records", *columns, "--folds", 0]
    train += ["--horizon", 730, "--positive-class", "ill", "--censored-class", "left"]
    train += ["--card", tmp_path / "card.html", "--name", "typed"]
    export = tmp_path / "model.json"
    for ref, options in (("typed", []), (export, ["--output", export])):
        run(*train, *options)
        assert "“ill” within 730 days" in (tmp_path / "card.html").read_text()
        page = tmp_path / "new.html"
        printed = run("evaluate", ref, tmp_path / "new.csv", *columns, "--report", page)
        assert "ill within 730 days" in printed
        assert "Aalen and Johansen" in page.read_text()
        page.unlink()

    answers = run("predict", export, tmp_path / "new.csv", "--format", "csv")
    assert float(next(csv.DictReader(answers.splitlines()))["horizon"]) == 730
