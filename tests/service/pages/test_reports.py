"""What a report's page says, checked against the JSON report."""

import re

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from tests.support.data import blobs, matrix_body, vector_body
from tests.support.tables import record_body, records

LONG = "Moderately_differentiated_adenocarcinoma_of_the_sigmoid_no_"
A4_TEXT_PIXELS = 688
QUICK = {"algorithm": "median-glvq", "validation": {"folds": 2}}


def overlapping(size=200, gap=0.6, **fields):
    vectors, _ = blobs(size, gap=gap)
    return matrix_body(
        size, **QUICK | {"dissimilarities": cdist(vectors, vectors).tolist()} | fields
    )


def show(page, api, ref, name="report"):
    """Open a page, and give its text.

    Nothing on it may be wider than a phone, a tablet or a desktop.
    """
    assert page.goto(f"{api.url}/models/{ref}/{name}.html", timeout=120_000).ok
    for width in (360, 768, 900):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") == width
    return page.inner_text("body")


def percent(figure):
    return f"{figure['value']:.1%}"


@pytest.fixture(scope="module")
def weak(api):
    return api.train(overlapping(name="page-weak", unclassified_below=0.7))


def test_a_weak_model_says_so_above_its_figures_and_counts_the_unclassified_apart(
    api, page, weak
):
    text, report = show(page, api, weak), api.ok("GET", f"/models/{weak}/report")
    assert report["auroc"]["value"] < 0.7
    assert re.search(
        "is weak|not shown to be better than chance", text
    ).start() < text.index("Sensitivity")
    found, missed, unclassified = report["confusion"]["counts"][0]
    assert (report["classes"][0], unclassified > 50) == ("case", True)
    card = " ".join(page.locator(".card", has_text="Sensitivity").inner_text().split())
    assert f"{found} found {missed} missed {unclassified} unclassified" in card
    assert not re.search(r"[{}\[\]']|True|None", page.inner_text("#provenance"))


def test_a_target_shows_the_figures_of_its_fixed_threshold_too(api, page, weak):
    target = api.ok(
        "POST",
        f"/models/{weak}/derive",
        json={"operating_point": {"min_sensitivity": 0.9}},
    )
    fixed = api.ok(
        "POST",
        f"/models/{weak}/derive",
        json={"operating_point": {"threshold": target["threshold"]}},
    )
    show(page, api, target["model"])
    for row, version in zip(
        page.locator("#estimates + table tbody tr").all(), (target, fixed), strict=True
    ):
        assert (
            percent(api.ok("GET", f"/models/{version['model']}/report")["specificity"])
            in row.inner_text()
        )


def test_a_threshold_near_1_is_not_rounded_to_1(api, page, weak):
    derived = api.ok(
        "POST",
        f"/models/{weak}/derive",
        json={"operating_point": {"threshold": 0.99996}},
    )
    assert "reaches 0.99996." in show(page, api, derived["model"])


def test_many_long_class_names_are_printed_whole_and_clear_prototypes_are_decided(
    api, page
):
    vectors, codes = blobs(144, classes=12, features=12, gap=5, seed=1)
    names = [f"{LONG}{code}" for code in range(12)]
    body = {
        "dissimilarities": cdist(vectors, vectors).tolist(),
        "labels": [names[code] for code in codes],
    }
    ref = api.train(body | QUICK | {"name": "page-many", "algorithm": "soft-median"})
    prototypes = api.ok("GET", f"/models/{ref}/prototypes")["prototypes"]
    assert sum(each["undecided"] for each in prototypes) <= len(prototypes) / 4
    show(page, api, ref)
    assert all(name in page.inner_text(".map .legend") for name in names)

    page.emulate_media(media="print")
    page.set_viewport_size({"width": A4_TEXT_PIXELS, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") == A4_TEXT_PIXELS


def test_a_study_shows_its_guarantee_sets_repeats_patients_and_covariates(api, page):
    ages = (
        50 + 8 * (np.arange(120) % 2) + 10 * np.random.default_rng(1).normal(size=120)
    )
    study = {
        "groups": [f"p{row // 4}-{row % 2}" for row in range(120)],
        "covariates": [{"age": age} for age in ages.tolist()],
        "operating_point": {"min_sensitivity": 0.7, "confidence": 0.8},
        "coverage": 0.8,
        "validation": {"folds": 2, "repeats": 2},
        "intended_use": "<i>Research</i> only",
        "params": {"prototypes_per_class": 2},
    }
    ref = api.train(overlapping(120, 2, name="page-study", **study))
    text, report = show(page, api, ref), api.ok("GET", f"/models/{ref}/report")
    assert (
        text.index("<i>Research</i> only")
        < text.index(report["guarantee"]["statement"])
        < text.index("ROC curve")
    )
    expected = {
        "#sets + p": f"{report['prediction_sets']['mean_size']:.2f} classes",
        "#repeats": f"{report['repeats']['auroc']['sd']:.3f}",
        "#figures tr:has-text('Per patient')": percent(report["patients"]["accuracy"]),
        "#figures tr:has-text('All objects')": f"{report['pr_auc']['value']:.3f}",
        "#covariates": f"{report['covariates']['added_auroc']['value']:+.3f}",
        "#stability": f"{report['stability']['regions']:.2f}",
        "figure:has-text('One measurement')": (
            f"{report['early_stopping']['mean_measured']:.1f} measurements"
        ),
    }
    assert {
        place: words
        for place, words in expected.items()
        if words not in page.inner_text(place)
    } == {}


def test_sites_a_saved_evaluation_a_recalibration_and_a_comparison_have_pages(
    api, page
):
    sites = {"validation": {"sites": ["<north>"] * 30 + ["south"] * 30}}
    ref = api.train(vector_body(name="page-sites", algorithm="gmlvq", **sites))
    assert "Learned projection" in show(page, api, ref)
    north = api.ok("GET", f"/models/{ref}/report")["sites"]["<north>"]
    assert (
        percent(north["accuracy"])
        in page.locator("#sites tr", has_text="<north>").inner_text()
    )

    cohort = {name: vector_body(seed=1)[name] for name in ("vectors", "labels")}
    saved = api.ok(
        "POST",
        f"/models/{ref}/evaluate",
        json=cohort | {"save_as": "v1.2", "subgroups": list("xyz") * 20},
    )
    show(page, api, ref)
    page.get_by_role("link", name="v1.2").click(timeout=120_000)
    assert percent(saved["sensitivity"]) in page.inner_text(".cards")
    assert page.locator("#subgroups tbody tr").count() == 3

    moved = api.ok("POST", f"/models/{ref}/recalibrate", json=cohort)["model"]
    assert "recalibrated on another cohort of 60 objects" in show(page, api, moved)
    body = cohort | {"models": [ref, moved], "keep_overlap": True}
    page.set_content(api.post("/compare.html", json=body).text)
    brier = api.ok("POST", "/compare", json=body)["differences"][0]["brier"]
    assert f"{brier['value']:+.3f}" in page.inner_text(
        "#differences [data-label='Brier score']"
    )


def test_each_kind_of_sample_shows_what_suits_it(api, page):
    rng, labels = np.random.default_rng(0), ["a", "b"] * 10
    common = {
        "labels": labels,
        "positive_class": "b",
        "algorithm": "median-glvq",
        "validation": {"folds": 0},
    }

    counts = [
        {
            "g__X;s__X_telling": 90 if label == "b" else 1,
            "g__Y;s__": int(rng.integers(8, 12)),
        }
        for label in labels
    ]
    show(page, api, api.train(common | {"name": "page-taxa", "abundances": counts}))
    assert (
        page.locator("#relevances tr", has_text="X telling")
        .locator("[data-label='Highest in']")
        .inner_text()
        == "b"
    )

    series = (rng.normal(size=(20, 700)) + 3 * (np.arange(20) % 2)[:, None]).tolist()
    show(
        page,
        api,
        api.train(common | {"name": "page-series", "series": series, "metric": "dtw"}),
    )
    assert (
        page.get_by_alt_text("Prototypes of b").evaluate("image => image.naturalWidth")
        > 0
    )

    sequences = ["ACGTACGTAC", "ACGAACGTACG"] * 10
    show(
        page,
        api,
        api.train(
            common | {"name": "page-letters", "sequences": sequences, "metric": "edit"}
        ),
    )
    assert page.locator(".pair code").all_inner_texts() == [
        "ACGTACGTAC-",
        "ACGAACGTACG",
    ]
    assert page.locator(".pair mark").all_inner_texts() == ["T", "-", "A", "G"]
    assert page.locator("#relevances th").first.inner_text() == "Position"

    profiles = [{"adk": 1 + row % 2, "gyrB": 7} for row in range(20)]
    show(
        page,
        api,
        api.train(
            common | {"name": "page-loci", "sequences": profiles, "metric": "hamming"}
        ),
    )
    assert page.locator("#relevances th").first.inner_text() == "Locus"
    assert "letter" not in page.locator("body").inner_text()


def test_other_models_and_the_cohort_are_shown_as_the_json_has_them(api, page):
    hostile = "<b>north</b>"
    body = record_body(120, name="page-cohort", **QUICK)
    body["operating_point"] = {"threshold": 0.2}
    body["dictionary"] = [{"name": "crp", "unit": "<i>mg/L"}]
    for record in body["records"]:
        record["ward"] = record["ward"].replace("north", hostile)
    ref = api.train(body)
    text = show(page, api, ref)
    report = api.ok("GET", f"/models/{ref}/report")

    own, other, baseline = page.locator("#comparators tbody tr").all_inner_texts()
    assert percent(report["accuracy_at_half"]) in own
    assert f"{report['comparators'][0]['auroc_difference']['low']:+.3f}" in other
    assert percent(report["baseline"]["accuracy"]) in baseline
    assert "0.5, which is not the model's own" in text
    assert f"{report['calibration']['slope_interval']['high']:.3f}; 1 is ideal" in text
    ratio = report["events_per_marker"]
    assert f"offered {ratio['candidates']} markers" in page.inner_text("#events")

    crp = page.locator(".cohort tr", has_text="<i>mg/L").inner_text()
    markers = {each["name"]: each for each in report["cohort"]["markers"]}
    cases = markers["crp"]["by_class"]["case"]
    assert f"{cases['quartiles']['median']:g} (" in crp
    assert f"{cases['gaps']} missing" in crp
    assert hostile in page.inner_text(".cohort")

    cohort = {"records": records(40, seed=1), "labels": body["labels"][:40]}
    moved = api.ok("POST", f"/models/{ref}/recalibrate", json=cohort)["model"]
    show(page, api, moved)
    assert "20 objects" in page.inner_text(".cohort")
    assert page.locator("#comparators, #events").count() == 0
