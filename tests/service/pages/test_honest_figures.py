"""Figures on training data are marked, and two figures for one thing are explained."""

import numpy as np
import protolvq
import pytest
from lxml import html
from protolvq.evaluation.overlap_warnings import training_overlap
from protolvq.evaluation.report_types import AtThreshold, Report
from protolvq_service.cli.offline import info_of
from protolvq_service.pages.report import render_report

from tests.support import cards
from tests.support.cards import text
from tests.support.data import vector_body

QUICK = {"algorithm": "glvq", "validation": {"folds": 2}}
BROWSER = {"Accept": "text/html"}


def cohort(seed):
    body = vector_body(seed=seed)
    return {"vectors": body["vectors"], "labels": body["labels"]}


def opened(api, path):
    return html.fromstring(api.get(path, headers=BROWSER).text)


def marked(page):
    return [text(row, "th/a") for row in page.xpath("//tr[th/*[@class='overlap']]")]


@pytest.fixture(scope="module")
def own(api):
    return api.train(vector_body(name="own-data", **QUICK))


def test_an_evaluation_on_training_data_is_marked_wherever_it_is_shown(api, own):
    mixed = {name: rows[:20] + cohort(1)[name] for name, rows in cohort(0).items()}
    renamed = cohort(0) | {"ids": [f"new-{number}" for number in range(60)]}
    requests = {
        "renamed": renamed | {"keep_overlap": True},
        "mixed": mixed | {"keep_overlap": True},
        "cleaned": mixed,
        "external": cohort(1) | {"keep_overlap": True},
    }
    for name, request in requests.items():
        api.ok("POST", f"/models/{own}/evaluate", json=request | {"save_as": name})
        page = opened(api, f"/models/{own}/evaluations/{name}.html")
        says_so = "This is no external validation." in text(page)
        assert says_so == (name in ("renamed", "mixed"))

    listed = api.ok("GET", f"/models/{own}/evaluations")["evaluations"]
    verdicts = [saved["training_overlap"] for saved in listed]
    assert verdicts == [None, None, "found", "found"]
    for path in ("", "/report.html"):
        page = opened(api, f"/models/{own}{path}")
        assert marked(page) == ["mixed", "renamed"]
        assert not page.xpath("//*[@id='overlap']")


def test_a_recalibration_on_training_data_is_marked(api):
    body = cards.body("vectors", "card", name="own-card")
    ref = api.train(body)
    again = {"vectors": body["vectors"], "labels": body["labels"], "keep_overlap": True}
    moved = api.ok("POST", f"/models/{ref}/recalibrate", json=again)["model"]
    for path in ("", "/report.html"):
        assert "no external validation" in text(opened(api, f"/models/{moved}{path}"))
    assert marked(opened(api, f"/models/{ref}")) == [moved]
    evidence = text(opened(api, f"/models/{moved}/card.html"), "//*[@id='evidence']")
    assert evidence.startswith("Recalibrated on a cohort that includes training data")


def test_a_comparison_marks_the_model_that_saw_the_cohort_and_leads_on(api, own):
    other = api.train(vector_body(name="other-data", seed=1, **QUICK))
    request = cohort(0) | {"models": [other, own], "keep_overlap": True}
    form = BROWSER | {"Origin": api.url}
    page = html.fromstring(api.post("/compare.html", json=request, headers=form).text)
    assert marked(page) == [own]
    assert "no external validation" in text(page, "//*[@id='overlap']")
    links = set(page.xpath("//main//a/@href"))
    assert links == {"./compare.html"} | {
        f"./models/{ref}{path}" for ref in (own, other) for path in ("", "/report.html")
    }

    comparison = api.ok("POST", "/compare", json=request)
    assert comparison["warnings"][0].startswith(f"{own}: This cohort overlaps")
    assert "<a " not in api.post("/compare.html", json=request).text


def test_training_data_of_a_few_categories_is_known_only_as_a_whole():
    def patients(seed):
        cells = np.random.default_rng(seed).choice(list("xyz"), (200, 4)).tolist()
        rows = [dict(zip("abcd", row, strict=True)) for row in cells]
        noise = np.random.default_rng(seed).random(200) < 0.2
        is_ill = np.array([row["a"] == "x" for row in rows]) ^ noise
        return {"records": rows, "labels": np.where(is_ill, "ill", "well").tolist()}

    options = {"positive_class": "ill", "algorithm": "soft-median"}
    model = protolvq.train(**patients(0), **options, **cards.NO_VALIDATION)
    backwards = {name: rows[::-1] for name, rows in patients(0).items()}
    assert training_overlap(model.evaluate(**backwards)["warnings"]) == "possible"
    assert training_overlap(model.evaluate(**patients(1))["warnings"]) is None


@pytest.mark.parametrize(
    ("stored", "verdict"),
    [
        ("This cohort overlaps the training data in 9 of 60 objects.", "found"),
        ("This cohort overlaps the training data: going by their values", "found"),
        (
            "This cohort overlaps the training data: going by their ids. If two "
            "studies only use the same ids for different patients, all is well.",
            "possible",
        ),
        ("This cohort seems to overlap the training data: 2 of its ids", "possible"),
        ("Every id of this cohort is a training object's too. Those", "possible"),
        ("Left out 9 objects of 60, which overlap the training data.", None),
    ],
)
def test_the_words_that_earlier_releases_stored_are_known(stored, verdict):
    assert training_overlap(["Few cases.", stored]) == verdict


def words_of(model, **changes):
    report = Report.model_validate(model.report).model_copy(update=changes)
    return text(html.fromstring(render_report(info_of(model), model.target, report)))


def test_a_warning_that_differs_from_the_headline_says_why():
    model = protolvq.train(**cards.body("vectors", "card", validation={"folds": 2}))
    report = Report.model_validate(model.report)

    def rates(value):
        figure = report.sensitivity.model_copy(update={"value": value})
        return {"sensitivity": figure, "specificity": figure}

    extras = {"fold_thresholds": [0.3, 0.4], "explanation": ""}
    fixed = AtThreshold.model_validate(dict(report) | rates(0.49) | extras)
    words = words_of(model, at_threshold=fixed, **rates(0.531))
    for name in rates(0):
        assert f"{name} is only 49%. The headline has 53.1%, because" in words
    assert "The headline has" not in words_of(model, **rates(0.49))

    # The threshold is 0.3123, and the model's accuracy is also given at one half.
    assert "reaches 0.312." in words
    assert "a risk of 31.3%, rounded up." in words
    assert report.accuracy.value != report.accuracy_at_half.value
    assert "This modelat a threshold of 0.5" in words


def test_counts_that_differ_from_weighted_figures_say_why():
    body = cards.body("vectors", "soft-median", validation={"folds": 2})
    note = "count each object by its votes or weight"
    assert note not in words_of(protolvq.train(**body))
    assert note in words_of(protolvq.train(**body, weights=[1, 3] * 120))
