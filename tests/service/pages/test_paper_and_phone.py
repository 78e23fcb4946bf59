"""What a page keeps in print, and on a narrow screen."""

import protolvq
import pytest
from protolvq_service.pages.panel import panel_values
from protolvq_service.pages.render import render

from tests.service.pages.test_card import patients_page
from tests.service.pages.test_spectra_pages import report_of, smallest_type
from tests.support import cards, signals
from tests.support.in_use import start_log

PHONE = {"width": 360, "height": 640}


@pytest.fixture(scope="module")
def panel():
    fields = {"required_features": cards.TAXA[:20], "validation": {"folds": 2}}
    return protolvq.train(**cards.body("abundances", "panel", **fields))


def check_on_phone(page, content):
    """Require the page to fit, and give the number of its plots, all legible."""
    page.set_viewport_size(PHONE)
    page.set_content(content)
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
    plots = page.locator("img:visible").all()
    for plot in plots:
        width = plot.bounding_box()["width"]
        assert smallest_type(plot.get_attribute("src"), width) >= 11
    return len(plots)


def test_markers_that_are_collapsed_on_screen_are_printed_once(page, panel):
    page.set_content(report_of(panel))
    lineages = [each["name"] for each in panel.report["findings"]["markers"]]
    shown = page.locator(".lineage:visible")
    assert shown.all_inner_texts() == lineages[:16] != lineages
    page.emulate_media(media="print")
    assert shown.all_inner_texts() == lineages
    page.evaluate("document.querySelector('details').open = true")
    assert shown.all_inner_texts() == lineages


def test_a_phone_shows_whole_lineages_and_legible_axes(page, panel):
    assert check_on_phone(page, report_of(panel)) >= 6
    assert page.locator(".lineage:visible").first.inner_text() in cards.TAXA
    check_on_phone(page, render("panel.html", home="", **panel_values(panel.target)))


def test_a_series_can_be_read_on_a_phone(page):
    series, labels = signals.bumps(channels=2)
    options = {"algorithm": "soft-median", "metric": "dtw", **cards.NO_VALIDATION}
    model = protolvq.train(series=series, labels=labels, positive_class=1, **options)
    assert check_on_phone(page, patients_page(model, series=series[:1])) == 1
    assert check_on_phone(page, report_of(model)) == 3


def test_the_monitor_names_a_moved_taxon_whole_and_can_be_read_on_a_phone(api, page):
    ref = api.train(cards.body("abundances", "card", name="gut-in-use"))
    start_log(api, "gut-in-use")
    rows, _ = cards.abundances(150, seed=1)
    moved = cards.TAXA[0]
    api.predict(ref, abundances=[row | {moved: 20 * row[moved]} for row in rows])
    content = api.get(f"/models/{ref}/monitor.html").text
    assert check_on_phone(page, content) == 4
    assert moved in page.inner_text("#drift")


def test_the_monitor_takes_no_field_for_a_peak_by_its_name(api):
    rows, illness = cards.vectors(120)
    rows = [{f"m/z {name}": value for name, value in row.items()} for row in rows]
    labels = ["+ill" if each > 0 else "well" for each in illness]
    fields = {"name": "no-peaks", "vectors": rows, "labels": labels}
    ref = api.train(cards.body("vectors", "glvq", **fields))
    start_log(api, "no-peaks")
    api.predict(ref, vectors=[row | {"m/z a": row["m/z a"] + 1.5} for row in rows])
    content = api.get(f"/models/{ref}/monitor.html").text
    assert 'id="shifts"' in content
    assert "a peak's value" not in content
