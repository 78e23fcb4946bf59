"""What a report's page says, checked against the JSON report."""

import re


import numpy as np
import pytest
from scipy.spatial.distance import cdist

from tests.support.data import blobs, matrix_body, vector_body
from tests.support.fixtures import on_sqlite_only

pytestmark = on_sqlite_only
LONG = "Moderately_differentiated_adenocarcinoma_of_the_sigmoid_no_"
A4_TEXT_PIXELS = 688
QUICK = {"algorithm": "median-glvq", "validation": {"folds": 2}}


def overlapping(size=200, gap=0.6, **fields):
    vectors, labels = blobs(size, gap=gap)
    return matrix_body(size, **QUICK | {"dissimilarities": cdist(vectors, vectors).tolist()} | fields)


def show(page, api, ref, name="report"):
    """Open a page, and give its text. Nothing on it may be wider than a phone, a tablet or a desktop."""
    assert page.goto(f"{api.url}/models/{ref}/{name}.html", timeout=120_000).ok
    for width in (360, 768, 1100):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") == width
    return page.inner_text("body")


def percent(figure):
    return f"{figure['value']:.1%}"


@pytest.fixture(scope="module")
def weak(api):
    return api.train(overlapping(name="page-weak", unclassified_below=0.7))


def test_a_weak_model_says_so_above_its_figures_and_counts_the_unclassified_apart(api, page, weak):
    text, report = show(page, api, weak), api.ok("GET", f"/models/{weak}/report")
    assert report["auroc"]["value"] < 0.7
    assert re.search("is weak|not shown to be better than chance", text).start() < text.index("Sensitivity")
    found, missed, unclassified = report["confusion"]["counts"][0]
    assert (report["classes"][0], unclassified > 50) == ("case", True)
    card = " ".join(page.locator(".card", has_text="Sensitivity").inner_text().split())
    assert f"{found} found {missed} missed {unclassified} unclassified" in card
    assert not re.search(r"[{}\[\]']|True|None", page.inner_text("#provenance"))


def test_a_target_shows_the_figures_of_its_fixed_threshold_too(api, page, weak):
    target = api.ok("POST", f"/models/{weak}/derive", json={"operating_point": {"min_sensitivity": 0.9}})
    fixed = api.ok("POST", f"/models/{weak}/derive", json={"operating_point": {"threshold": target["threshold"]}})
    show(page, api, target["model"])
    for row, version in zip(page.locator("#estimates + table tbody tr").all(), (target, fixed), strict=True):
        assert percent(api.ok("GET", f"/models/{version['model']}/report")["specificity"]) in row.inner_text()


def test_a_threshold_near_1_is_not_rounded_to_1(api, page, weak):
    derived = api.ok("POST", f"/models/{weak}/derive", json={"operating_point": {"threshold": 0.99996}})
    assert "reaches 0.99996." in show(page, api, derived["model"])


def test_many_classes_with_long_names_are_printed_whole_and_clear_prototypes_are_decided(api, page):
    vectors, codes = blobs(144, classes=12, features=12, gap=5)
    names = [f"{LONG}{code}" for code in range(12)]
    body = {"dissimilarities": cdist(vectors, vectors).tolist(), "labels": [names[code] for code in codes]}
    ref = api.train(body | QUICK | {"name": "page-many", "algorithm": "soft-median"})
    prototypes = api.ok("GET", f"/models/{ref}/prototypes")["prototypes"]
    assert sum(each["undecided"] for each in prototypes) <= len(prototypes) / 4
    show(page, api, ref)
    assert all(name in page.inner_text(".map .legend") for name in names)

    page.emulate_media(media="print")
    page.set_viewport_size({"width": A4_TEXT_PIXELS, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") == A4_TEXT_PIXELS
