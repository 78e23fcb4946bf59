"""A panel's page, followed to the letter in plain Python."""

import math
from itertools import pairwise

import protolvq
import pytest
from lxml import html
from protolvq.model.evidence.findings import PanelSize
from protolvq_service.pages import panel_plots
from protolvq_service.pages.panel import panel_values
from protolvq_service.pages.render import render

from tests.support import cards
from tests.support.cards import asked, number, text


def page_of(target):
    return html.fromstring(render("panel.html", home="../../", **panel_values(target)))


def position(scale, value):
    steps = {
        text(step, "span"): float(text(step, "b")) for step in scale.xpath("td/span")
    }
    if_missing = steps.pop("missing", None)
    if value is None:
        return if_missing
    if "any value" in steps:
        return steps["any value"]
    if "any other" in steps:
        named = (name for name in steps if name == value or f"({value})" in name)
        return steps[next(named, "any other")]
    knots = [(number(written), place) for written, place in steps.items()]
    if value <= knots[0][0]:
        return knots[0][1]
    for (x0, z0), (x1, z1) in pairwise(knots):
        if value <= x1:
            return z0 + (z1 - z0) * (value - x0) / (x1 - x0)
    return knots[-1][1]


def follow(page, values):
    """Give the probabilities, the label, the confidence and whether it is withheld."""
    positions = {
        text(scale, "td"): position(scale, values[scale.xpath("th/@title")[0]])
        for scale in page.xpath("//*[@id='scales']/tr")
    }
    evidence = {}
    for case in page.xpath("//*[@class='case']"):
        d = 0
        for line in case.xpath("table/tr"):
            scale, _, own, weight = (cell.text for cell in line.xpath("td"))
            d += abs(positions[scale] - float(own)) * float(weight)
        name = text(case, "h3/span")
        evidence[name] = evidence.get(name, 0) + math.exp(-d)

    slope = float(text(page, "//*[@id='slope']"))
    raised = {}
    for offset in page.xpath("//*[@class='offset']"):
        name = text(offset, "span")
        score = slope * math.log(evidence[name]) + float(text(offset, "b"))
        raised[name] = math.exp(score)
    shares = {name: each / sum(raised.values()) for name, each in raised.items()}

    label = max(shares, key=shares.get)
    confidence = shares[label]
    if page.xpath("//*[@id='threshold']"):
        positive = text(page, "//*[@id='positive']")
        (negative,) = shares.keys() - {positive}
        p, t = shares[positive], float(text(page, "//*[@id='threshold']"))
        label = positive if p >= t else negative
        confidence = max(p * (1 - t), (1 - p) * t) / (p * (1 - t) + (1 - p) * t)
    least = float(text(page, "//*[@id='unclassified-below']"))
    return shares, label, confidence, confidence < least


@pytest.mark.parametrize(
    ("kind", "n_classes"),
    [("records", 2), ("records", 3), ("abundances", 2), ("spectra", 2)],
)
def test_following_the_page_gives_the_services_answer(kind, n_classes):
    model = cards.trained(kind, "panel", n_classes)
    page = page_of(model.target)
    assert not page.xpath("//details")
    patients = asked(model, kind, size=100)
    assert len({answer["label"] for _, answer in patients}) == n_classes
    for values, answer in patients:
        shares, label, confidence, is_withheld = follow(page, values)
        assert shares == pytest.approx(answer["responsibilities"], abs=5e-5)
        assert confidence == pytest.approx(answer["confidence"], abs=5e-5)
        assert (label, is_withheld) == (answer["label"], answer["unclassified"])


def test_a_predict_key_gets_the_steps_and_no_case():
    target = cards.trained("records", "panel").target
    page = page_of(target._replace(shows_cases=False))
    assert text(page, "//*[@id='threshold']") == "0.3123"
    assert not page.xpath("//*[@class='case'] | //a[contains(@href, 'calculator')]")


def test_the_page_says_that_it_stops_before_covariates():
    ages = [{"age": 30 + row % 50} for row in range(240)]
    model = protolvq.train(**cards.body("vectors", "panel", covariates=ages))
    page = page_of(model.target)
    assert "stops before the covariates: age" in text(page, "//*[@id='covariates']")
    assert not page.xpath("//*[@id='threshold'] | //a[contains(@href, 'calculator')]")


def test_the_report_leads_to_the_page_and_draws_what_chose_the_size(api, monkeypatch):
    ref = api.train(cards.body("records", "panel", validation={"folds": 2}))
    report = html.fromstring(api.get(f"/models/{ref}/report.html").text)
    report.make_links_absolute(f"http://site/models/{ref}/report.html")
    assert f"http://site/models/{ref}/panel.html" in report.xpath("//a/@href")

    sizes = api.ok("GET", f"/models/{ref}/report")["findings"]["panel_sizes"]
    (chosen,) = [size for size in sizes if size["is_chosen"]]
    monkeypatch.setattr(panel_plots, "finish", lambda axes, legend: axes)
    axes = panel_plots.panel_sizes([PanelSize(**size) for size in sizes])
    (frame,) = [line for line in axes.lines if line.get_markerfacecolor() == "none"]
    (bar,) = [line for line in axes.lines if line.get_linestyle() == "--"]
    assert axes.get_ylabel() == "Brier skill on the inner folds"
    assert list(frame.get_ydata()) == [chosen["skill"]]
    assert set(bar.get_ydata()) == {chosen["needed_skill"]}
