"""A model's whole life: a study, a guarantee, a second site, comparison, filing and a
withdrawn patient.
"""

import io
import json

import numpy as np
import pandas as pd
import pytest
from protolvq_service.cli import app
from protolvq_service.client import Client
from protolvq_service.settings import Settings
from protolvq_service.store.database import Database
from protolvq_service.store.tables import evaluations
from scipy.spatial.distance import cdist
from sklearn.metrics import roc_auc_score
from typer.testing import CliRunner

from tests.support.data import matrix_body
from tests.support.fixtures import on_both_databases
from tests.support.processes import until

FEATURES = list("abcd")


def cohort(size, prevalence=0.5, seed=0, prefix="p"):
    is_case = np.arange(size) < prevalence * size
    vectors = np.random.default_rng(seed).normal(size=(size, 4)) + np.outer(
        is_case, [1.5, 1, 0, 0]
    )
    ids = [f"{prefix}{seed}-{i}" for i in range(size)]
    return {
        "vectors": vectors.tolist(),
        "ids": ids,
        "labels": np.where(is_case, "case", "control").tolist(),
    }


def study(size=120, **fields):
    fixed = {
        "algorithm": "mroc-lvq",
        "params": {"sigma": 0.1, "prototypes_per_class": 2},
        "feature_names": FEATURES,
    }
    return cohort(size) | fixed | {"positive_class": "case"} | fields


def refusal(api, path, body, status=422):
    response = api.post(path, json=body)
    assert response.status_code == status, response.text
    return response.json()["detail"]


def risks(api, model, data):
    answers = api.predict(model, vectors=data["vectors"])["predictions"]
    return np.array([each["responsibilities"]["case"] for each in answers])


@pytest.fixture(scope="module")
def model(api):
    point = {"min_sensitivity": 0.9, "confidence": 0.95}
    fields = {
        "keep_ids": True,
        "coverage": 0.9,
        "validation": {"repeats": 3},
        "intended_use": "Triage",
    }
    body = study(name="life", operating_point=point, **fields)
    body["ids"][1], body["labels"][2] = "=1+1", "control"
    body["vectors"][2] = [3, 2, 0, 0]
    return api.train(body)


def test_a_study_reports_repeats_stability_sets_and_its_guarantee(api, model):
    report = api.ok("GET", f"/models/{model}/report")
    assert report["repeats"]["auroc"]["values"][0] == report["auroc"]["value"]
    assert len(set(report["repeats"]["auroc"]["values"])) == 3
    assert (report["stability"]["models"], len(report["stability"]["recurrence"])) == (
        15,
        4,
    )
    assert (report["guarantee"]["exact"], report["intended_use"]) == (False, "Triage")
    assert report["prediction_sets"]["coverage"]["value"] == pytest.approx(
        0.9, abs=0.04
    )
    assert (
        report["by_measurements"][-1]["accuracy"]
        == report["early_stopping"]["accuracy"]
    )
    fixed = api.ok(
        "POST",
        f"/models/{model}/derive",
        json={"operating_point": {"threshold": report["threshold"]}},
    )
    same = api.ok("GET", f"/models/{fixed['model']}/report")
    assert [same[name] for name in ("sensitivity", "specificity")] == [
        report["at_threshold"][name] for name in ("sensitivity", "specificity")
    ]
    assert (fixed["coverage"], same["guarantee"], same["by_measurements"]) == (
        0.9,
        None,
        None,
    )


def test_kept_predictions_are_the_reports_and_show_a_mislabelled_patient(api, model):
    rows = api.ok("GET", f"/models/{model}/predictions")["predictions"]
    table = pd.read_csv(
        io.StringIO(
            api.get(f"/models/{model}/predictions", headers={"Accept": "text/csv"}).text
        )
    )
    report = api.ok("GET", f"/models/{model}/report")
    assert roc_auc_score(table.true_label == "case", table.p_case) == pytest.approx(
        report["auroc"]["value"]
    )
    assert (table.label == table.true_label).mean() == pytest.approx(
        report["accuracy"]["value"]
    )
    assert (rows[1]["id"], table.id[1], rows[2]["wrong_in"]) == ("=1+1", "'=1+1", 1)
    assert "keep_ids" in api.get("/models/matrix/predictions").json()["detail"]
    assert "s1" not in json.dumps(
        api.ok("GET", "/models/matrix/export")["content"]["evidence"]
    )


def test_sets_cover_new_objects_survive_export_and_can_be_removed(api, model):
    new, imported = (
        cohort(2000, seed=5),
        api.ok("POST", "/models/import", json=api.ok("GET", f"/models/{model}/export")),
    )
    answers = api.predict(imported["model"], vectors=new["vectors"])["predictions"]
    held = np.mean(
        [
            label in each["prediction_set"]
            for label, each in zip(new["labels"], answers, strict=True)
        ]
    )
    assert held == pytest.approx(0.9, abs=0.07)
    assert (
        api.ok("POST", f"/models/{model}/evaluate", json=new)["prediction_sets"][
            "coverage"
        ]["value"]
        == held
    )
    reports = [
        api.ok("GET", f"/models/{each}/report") | {"model": None}
        for each in (model, imported["model"])
    ]
    assert reports[0] == reports[1]
    without = api.ok("POST", f"/models/{model}/derive", json={"coverage": None})[
        "model"
    ]
    assert (
        "prediction_set"
        not in api.predict(without, vectors=new["vectors"][:1])["predictions"][0]
    )


def test_too_few_cases_are_refused_for_a_guarantee_and_warned_of_otherwise(api):
    point = {"min_sensitivity": 0.9, "confidence": 0.95}
    assert "29 positive cases, and there are 28" in refusal(
        api, "/train", study(56, operating_point=point)
    )
    grouped = study(100, operating_point=point, groups=[i // 2 for i in range(100)])
    assert "29 groups with positive cases, and there are 25" in refusal(
        api, "/train", grouped
    )
    assert "29" in refusal(api, "/models/matrix/derive", {"operating_point": point})
    job = api.job(
        api.submit(
            study(40, name="clipped", operating_point={"min_sensitivity": 0.99})
        ),
        100,
    )
    assert any(
        "cannot be reached" in each and "at least 99" in each
        for each in job["warnings"]
    )
    modest = api.ok(
        "POST",
        "/models/clipped/derive",
        json={"operating_point": {"min_sensitivity": 0.8}},
    )
    assert "cannot be reached" not in " ".join(modest["warnings"])


def test_each_site_is_left_out_in_turn_and_patients_get_their_own_figures(api):
    sites, groups = (
        [("north", "south", "west")[i // 2 % 3] for i in range(120)],
        [i // 2 for i in range(120)],
    )
    ref = api.train(
        study(name="sites", validation={"sites": sites}, groups=groups, keep_ids=True)
    )
    report = api.ok("GET", f"/models/{ref}/report")
    table = pd.read_csv(
        io.StringIO(api.get(f"/models/{ref}/predictions?format=csv").text)
    ).assign(group=groups)
    assert table.site.tolist() == sites
    for name, rows in table.groupby("site"):
        assert report["sites"][name]["auroc"]["value"] == pytest.approx(
            roc_auc_score(rows.true_label == "case", rows.p_case)
        )
    patients = table.groupby("group").agg({"true_label": "first", "p_case": "mean"})
    assert report["patients"]["n"] == 60
    assert report["patients"]["auroc"]["value"] == pytest.approx(
        roc_auc_score(patients.true_label == "case", patients.p_case), abs=0.01
    )


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"validation": {"sites": ["a"] * 120}}, "there is 1"),
        (
            {"validation": {"sites": ["a"] * 60 + ["b"] * 60}},
            "only the site 'a' has objects of 'case'",
        ),
        (
            {
                "validation": {"sites": ["a", "b"] * 60},
                "groups": [i // 2 for i in range(120)],
            },
            "several sites",
        ),
        ({"validation": {"sites": ["a", "b"] * 60, "folds": 3}}, "Leave out folds"),
        ({"validation": {"sites": ["a", "b"]}}, "2 for 120"),
        ({"validation": {"folds": 0, "repeats": 2}}, "no folds to repeat"),
        ({"validation": {"folds": 0}, "coverage": 0.9}, "held-out objects"),
        ({"validation": {"folds": 0}, "keep_ids": True}, "no out-of-fold predictions"),
        (
            {"operating_point": {"threshold": 0.3, "confidence": 0.9}},
            "not with a threshold",
        ),
    ],
)
def test_a_design_that_cannot_be_met_is_refused_with_its_cause(api, fields, cause):
    assert cause in refusal(api, "/train", study(**fields))


def test_recalibration_matches_a_lower_prevalence_and_keeps_prototypes_and_ranking(
    api, model
):
    site, later = cohort(600, 0.1, seed=1), cohort(3000, 0.1, seed=2)
    assert "recalibrate" in " ".join(
        api.ok("POST", f"/models/{model}/evaluate", json=site)["warnings"]
    )
    local = api.ok("POST", f"/models/{model}/recalibrate", json=site)["model"]
    assert risks(api, local, site).mean() == pytest.approx(0.1, abs=1e-6)
    assert risks(api, local, later).mean() == pytest.approx(0.1, abs=0.015)
    assert (
        np.argsort(risks(api, local, site)) == np.argsort(risks(api, model, site))
    ).all()
    listed = [
        api.ok("GET", f"/models/{each}/prototypes")["prototypes"]
        for each in (model, local)
    ]
    assert listed[0] == listed[1]
    report = api.ok("GET", f"/models/{local}/report")
    assert (report["source"], report["n"], report["guarantee"]["exact"]) == (
        "recalibration",
        600,
        True,
    )
    assert api.get(f"/models/{local}/report.html").status_code == 200
    assert "recognises all 600" in refusal(api, f"/models/{local}/evaluate", site)
    site |= {"keep_overlap": True}
    again = api.ok("POST", f"/models/{local}/evaluate", json=site)
    # Of 60 cases, P(Binomial(60, 0.1) >= 2) = 0.986 and P(>= 3) = 0.947: the cut is the
    # second lowest score.
    assert again["sensitivity"]["value"] == pytest.approx(59 / 60)
    assert "recalibrated on" in again["warnings"][0]
    imported = api.ok(
        "POST", "/models/import", json=api.ok("GET", f"/models/{local}/export")
    )["model"]
    derived = api.ok(
        "POST",
        f"/models/{imported}/derive",
        json={"operating_point": {"min_specificity": 0.8}},
    )["model"]
    assert api.ok("POST", f"/models/{derived}/evaluate", json=site)["specificity"][
        "value"
    ] == pytest.approx(0.8, abs=0.005)


def test_recalibration_on_an_enriched_overlapping_or_tiny_cohort(api, model):
    stated = api.ok(
        "POST",
        f"/models/{model}/recalibrate",
        json=cohort(600, seed=3) | {"prevalence": 0.05},
    )["model"]
    assert risks(api, stated, cohort(3000, 0.05, seed=4)).mean() == pytest.approx(
        0.05, abs=0.01
    )
    seen = api.ok(
        "POST",
        f"/models/{model}/recalibrate",
        json=cohort(120) | {"keep_overlap": True},
    )
    assert "overlaps the training data" in " ".join(seen["warnings"])
    assert (
        api.ok("GET", f"/models/{seen['model']}/report")["guarantee"]["exact"] is False
    )
    assert "'case' has 0" in refusal(
        api, f"/models/{model}/recalibrate", cohort(30, 0, seed=3)
    )
    assert "at least 29" in refusal(
        api, f"/models/{model}/recalibrate", cohort(30, seed=3)
    )


def with_marker(data, seed):
    marker = np.random.default_rng(seed).normal(size=len(data["ids"])) + 2 * (
        np.array(data["labels"]) == "case"
    )
    return data | {"covariates": [{"marker": value} for value in marker.tolist()]}


def test_covariates_are_reported_compared_and_recalibrated(api, model):
    joint, site = (
        api.train(with_marker(study(name="joint"), 1)),
        with_marker(cohort(600, 0.1, seed=1), 2),
    )
    report = api.ok("GET", f"/models/{joint}/report")
    alone, added = (
        report["covariates"]["alone"]["auroc"]["value"],
        report["covariates"]["added_auroc"]["value"],
    )
    assert (alone, alone + added) == (
        pytest.approx(0.92, abs=0.06),
        pytest.approx(report["auroc"]["value"]),
    )
    comparison = api.ok("POST", "/compare", json=site | {"models": [model, joint]})
    (pair,), (first, second) = comparison["differences"], comparison["models"]
    assert second == api.ok("POST", f"/models/{joint}/evaluate", json=site)
    assert pair["auroc"]["value"] == pytest.approx(
        second["auroc"]["value"] - first["auroc"]["value"]
    )
    assert (
        pair["model"],
        pair["auroc"]["low"] > 0,
        pair["auroc"]["p_value"] < 0.05,
    ) == (joint, True, True)
    local = api.ok("POST", f"/models/{joint}/recalibrate", json=site)["model"]
    assert api.ok(
        "POST", f"/models/{local}/evaluate", json=site | {"keep_overlap": True}
    )["mean_risk"] == pytest.approx(0.1, abs=1e-6)


def test_models_are_not_compared_on_columns_that_mean_different_things(api):
    bodies = [
        matrix_body(
            name="twin",
            algorithm="mroc-lvq",
            seed=seed,
            params={"sigma": 0.1, "prototypes_per_class": 1},
        )
        for seed in (0, 1)
    ]
    models = [api.train(body) for body in bodies]
    bare = {
        "models": models,
        "dissimilarities": [[1, 2], [2, 1]],
        "labels": ["case", "control"],
    }
    assert "would mean different things" in refusal(api, "/compare", bare)
    named = {name: bodies[0][name] for name in ("dissimilarities", "labels")} | {
        "columns": bodies[0]["ids"],
        "keep_overlap": True,
    }
    assert (
        "overlaps"
        in api.ok("POST", "/compare", json=named | {"models": models})["warnings"][0]
    )
    assert "more than once" in refusal(
        api, "/compare", named | {"models": ["twin", models[1]]}
    )
    three = api.train(
        matrix_body(30, 3, name="three", algorithm="mroc-lvq", params={"sigma": 0.1})
    )
    assert "same classes" in refusal(
        api, "/compare", named | {"models": [models[0], three]}
    )


@on_both_databases
def test_saved_evaluations_are_kept_unchanged_and_go_with_their_version(
    api, shared_site
):
    ref, new = (
        api.train(study(40, name="filed", validation={"folds": 0})),
        cohort(40, seed=1),
    )
    report = api.ok("POST", f"/models/{ref}/evaluate", json=new | {"save_as": "site.2"})
    assert "another name" in refusal(
        api, f"/models/{ref}/evaluate", cohort(20) | {"save_as": "site.2"}, 409
    )
    assert ".html" in refusal(
        api, f"/models/{ref}/evaluate", new | {"save_as": "a.html"}
    )
    assert api.ok("GET", f"/models/{ref}/evaluations/site.2") == report
    (listed,) = api.ok("GET", f"/models/{ref}/evaluations")["evaluations"]
    assert (listed["name"], listed["n"], listed["auroc"]) == (
        "site.2",
        40,
        report["auroc"],
    )
    assert api.get("/models/vectors:1/evaluations/site.2").status_code == 404
    api.ok("DELETE", f"/models/{ref}")
    assert api.get(f"/models/{ref}/evaluations/site.2").status_code == 404
    url = shared_site.environment.get("PROTOLVQ_DATABASE_URL")
    with Database(
        Settings(data_dir=shared_site.data, database_url=url)
    ).read() as connection:
        assert (
            connection.execute(
                evaluations.select().where(evaluations.c.name == "filed")
            ).all()
            == []
        )


def test_a_search_finds_every_version_that_holds_a_patient_and_logs_no_id(api, model):
    held = api.ok("GET", f"/models/{model}/prototypes")["prototypes"][0]["id"]
    derived = api.ok(
        "POST", f"/models/{model}/derive", json={"unclassified_below": 0.7}
    )["model"]
    points = np.array(cohort(20)["vectors"])
    body = {
        "dissimilarities": cdist(points, points).tolist(),
        "labels": [0, 1] * 10,
        "validation": {"folds": 0},
    }
    nameless = api.train(body | {"name": "nameless"})
    found = api.ok(
        "POST", "/prototypes/search", json={"ids": [held, "=1+1", "nobody", *range(20)]}
    )
    by_model = {each["model"]: each["ids"] for each in found["models"]}
    assert (by_model[model], by_model[derived], nameless in by_model) == (
        [held],
        [held],
        False,
    )
    assert {each["model"]: each["ids"] for each in found["kept_ids"]}[model] == sorted(
        [held, "=1+1"]
    )
    assert nameless in found["warnings"][0]
    assert held not in api.get("/audit").text


def test_ids_and_saved_evaluations_need_the_train_role(local_site):
    api = local_site.serve_inline()
    ref = api.train(study(40, keep_ids=True))
    api.headers.update(local_site.key("predict"))
    until(lambda: api.get("/jobs").status_code == 403)
    for path in ("predictions", "evaluations", "evaluations/a"):
        assert api.get(f"/models/{ref}/{path}").status_code == 403
    assert "train" in refusal(
        api, f"/models/{ref}/evaluate", cohort(20, seed=1) | {"save_as": "a"}, 403
    )
    assert "train" in refusal(
        api, f"/models/{ref}/recalibrate", cohort(20, seed=1), 403
    )
    assert (
        api.ok("POST", "/prototypes/search", json={"ids": ["p0-1"]})["kept_ids"] is None
    )


def test_the_commands_work_on_files(api, model, tmp_path):
    def run(*arguments):
        result = CliRunner().invoke(
            app, [*map(str, arguments), "--url", api.url], catch_exceptions=False
        )
        assert result.exit_code == 0, result.output
        return result.stdout

    site = cohort(200, 0.2, seed=7)
    table = pd.DataFrame(site["vectors"], pd.Index(site["ids"], name="id"), FEATURES)
    table.assign(label=site["labels"], ward=["x", "y"] * 100).to_csv(
        path := tmp_path / "site.csv"
    )
    local = run(
        "models",
        "recalibrate",
        model,
        path,
        "--coverage",
        0.8,
        "--subgroup-column",
        "ward",
    ).strip()
    with Client(api.url) as client:
        assert (client.model(local).coverage, list(client.report(local).subgroups)) == (
            0.8,
            ["x", "y"],
        )
        assert (
            client.recalibrate(model, vectors=path, operating_point=None).threshold
            == 0.5
        )
    assert f"{local} less {model}" in run(
        "compare", model, local, path, "--keep-overlap"
    )
    run(
        "compare",
        model,
        local,
        path,
        "--keep-overlap",
        "--html",
        tmp_path / "compared.html",
    )
    assert local in (tmp_path / "compared.html").read_text()
    assert "evaluations/ward.html" in run("evaluate", model, path, "--save-as", "ward")
    assert "ward" in run("models", "evaluations", model)
    assert "200 objects" in run("models", "evaluations", model, "ward")
    assert "p0-2 " in "".join(run("models", "predictions", model).splitlines()[2:6])
    (tmp_path / "withdrawn.txt").write_text("p0-5\r\n")
    assert "kept ids" in run("models", "search", "--ids", tmp_path / "withdrawn.txt")
