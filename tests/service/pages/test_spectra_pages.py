"""The pages of a model of spectra: their plots, and what they say of a peak's value."""

import base64
import re
from io import BytesIO
from itertools import pairwise

import matplotlib as mpl
import numpy as np
import openpyxl
import protolvq
import pytest
from lxml import etree, html
from protolvq.evaluation.report_types import Report
from protolvq.measures.description import Description, Spectra
from protolvq_service.cli.offline import info_of
from protolvq_service.pages.calculator import calculator
from protolvq_service.pages.canvas import STYLE
from protolvq_service.pages.card import render_card
from protolvq_service.pages.markers import markers_of
from protolvq_service.pages.panel import panel_values
from protolvq_service.pages.render import render
from protolvq_service.pages.report import render_report
from protolvq_service.pages.spectrum_plots import peak_relevances
from protolvq_service.pages.wording import PEAK_VALUE

from tests.service.pages.test_card import n_sheets, patients_page
from tests.support import cards
from tests.support.cards import text
from tests.support.in_use import start_log
from tests.support.spectra import MARKER, spectra, spectrum

ALGORITHMS = ["panel", "card", "fsnpc-r"]


def report_of(model):
    report = Report.model_validate(model.report) if model.report else None
    return render_report(info_of(model), model.target, report)


def patient_of(model):
    return patients_page(model, spectra=spectra(1, seed=1))


def svg_of(image):
    return base64.b64decode(image.partition(",")[2])


def words_in(image):
    return etree.fromstring(svg_of(image)).xpath("//*[local-name()='text']/text()")


def smallest_type(image, shown_width):
    """Give the size in pixels of an image's smallest letters, as it is shown."""
    svg = svg_of(image).decode()
    drawn_width = float(re.search(r'width="([\d.]+)pt"', svg)[1])
    sizes = re.findall(r"font(?:-size)?: (?:700 )?([\d.]+)px", svg)
    return min(map(float, sizes)) * shown_width / drawn_width


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("page_of", [report_of, patient_of])
def test_plots_span_the_text_and_can_be_read(page, algorithm, page_of):
    page.set_content(page_of(cards.trained("spectra", algorithm)))
    titles = ["Spectra"]
    if page_of is report_of:
        titles = ["Mean spectra"]
        if algorithm == "fsnpc-r":
            titles.append("All relevances")

    for media, width in [("screen", 1280), ("screen", 360), ("print", 690)]:
        page.emulate_media(media=media)
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") == width
        text_width = page.locator("main").bounding_box()["width"]
        for title in titles:
            shown = page.get_by_role("img", name=title, exact=True)
            assert shown.bounding_box()["width"] == pytest.approx(text_width, abs=1)
            image = shown.get_attribute("src")
            assert 9 <= smallest_type(image, text_width) <= 16
            masses = [word for word in words_in(image) if re.match(r"\d+\.", word)]
            assert any(abs(float(mass) - MARKER) < 25 for mass in masses)


def test_a_filled_card_of_spectra_is_one_sheet_even_from_a_phone(page):
    model = cards.trained("spectra", "card")
    page.set_viewport_size({"width": 360, "height": 640})
    assert n_sheets(page, patient_of(model)) == 1


def relevances_over(masses, relevances):
    model = cards.trained("spectra", "fsnpc-r").target.bundle.model
    shares = relevances / relevances.sum()
    description = Description(
        relevances=np.tile(shares, (len(model.prototype_classes), 1)),
        relevance_names=[f"m/z {mass:.2f}" for mass in masses],
        spectra=Spectra(masses, np.ones((2, len(masses))), masses, masses),
    )
    with mpl.rc_context(STYLE):
        return peak_relevances(model, description)


@pytest.mark.parametrize("ends", [(2000, 20_000), (50, 200_000), (1000, 1010)])
def test_neighbouring_peaks_are_named_apart_on_an_axis_of_plain_numbers(page, ends):
    masses = np.geomspace(*ends, 1500)
    relevances = np.ones(1500)
    leading = np.arange(1490, 1500, 3)
    relevances[leading] = [3000, 40, 30, 20]
    plot = relevances_over(masses, relevances)
    for image in (plot.image, plot.narrow_image):
        words = words_in(image)
        assert {f"{mass:.2f}" for mass in masses[leading[:3]]} <= set(words)
        assert all(re.fullmatch(r"[\d.]+|m/z", word) for word in words)

        page.set_content(svg_of(image).decode())
        frame = page.locator("svg").bounding_box()
        boxes = [each.bounding_box() for each in page.locator("text").all()]
        boxes.sort(key=lambda box: (round(box["y"]), box["x"]))
        assert all(box["x"] >= frame["x"] for box in boxes)
        right = frame["x"] + frame["width"]
        assert all(box["x"] + box["width"] <= right for box in boxes)
        for box, following in pairwise(boxes):
            if round(box["y"]) == round(following["y"]):
                assert box["x"] + box["width"] < following["x"]


def test_a_flat_profile_names_no_peak():
    plot = relevances_over(np.geomspace(2000, 20_000, 1500), np.ones(1500))
    assert "5000" in words_in(plot.image)
    assert not [word for word in words_in(plot.image) if "." in word]


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_each_page_with_values_says_what_they_are(algorithm):
    model = cards.trained("spectra", algorithm)
    pages = [report_of(model), patient_of(model)]
    if algorithm == "card":
        pages.append(render_card(model.target, None, None))
    if algorithm == "panel":
        pages.append(render("panel.html", home="", **panel_values(model.target)))
    for content in pages:
        words = text(html.fromstring(content), "//main")
        assert PEAK_VALUE in words
        assert "categor" not in words
    assert PEAK_VALUE not in text(
        html.fromstring(report_of(cards.trained("vectors", algorithm)))
    )


@pytest.mark.parametrize("algorithm", ["panel", "card"])
def test_the_calculator_says_what_a_value_is(algorithm):
    content = calculator(cards.trained("spectra", algorithm).target)
    sheet = openpyxl.load_workbook(BytesIO(content))["Calculator"]
    assert any(PEAK_VALUE in str(cell) for row in sheet.values for cell in row)


def test_a_patients_own_values_are_listed_for_any_algorithm():
    model = cards.trained("spectra", "fsnpc-r")
    first, *_ = html.fromstring(patient_of(model)).xpath("//*[@id='markers']/tr")
    name = text(first, "th")
    assert abs(float(name.removeprefix("m/z ")) - MARKER) < 5

    peaks = model.target.bundle.model.space.peaks
    (sent,) = spectra(1, seed=1)
    signal = peaks.preprocessing.process(
        np.array([sent["mz"], sent["intensity"]])
    ).signal
    own = peaks.table([signal])[0, peaks.names.index(name)]
    shown = float(text(first, "td[@data-label='This patient']"))
    assert shown == pytest.approx(own, abs=1e-3)


def test_an_outliers_spectrum_is_drawn_without_peaks_that_no_table_lists():
    (odd,) = spectra(1, seed=1)
    odd["intensity"].reverse()
    content = patients_page(cards.trained("spectra", "panel"), spectra=[odd])
    page = html.fromstring(content)
    assert "unlike those" in text(page, "//*[@id='verdict']")
    assert "this patient" in text(page, "//figcaption")
    assert "peak" not in text(page, "//figcaption")


def test_only_a_coarse_tables_calculator_takes_negative_values():
    body = cards.body("spectra", "card", spectra=spectra(40, points=400))
    for model, least in [
        (protolvq.train(**body), None),
        (cards.trained("spectra", "card"), 0),
    ]:
        (marker,) = markers_of(model.target.bundle, ["m/z 5000"]).values()
        assert marker.least == least


def test_the_cohort_and_the_monitor_say_what_a_value_is(api):
    body = cards.body("spectra", "fsnpc-r", name="serum", validation={"folds": 2})
    ref = api.train(body)
    report = html.fromstring(api.get(f"/models/{ref}/report.html").text)
    notes = report.xpath("//table[contains(@class, 'cohort')]/following-sibling::p")
    assert text(notes[1]) == PEAK_VALUE

    start_log(api, "serum")
    rng = np.random.default_rng(3)
    api.predict(ref, spectra=[spectrum(True, rng) for _ in range(60)])
    monitor = html.fromstring(api.get(f"/models/{ref}/monitor.html").text)
    assert "m/z" in text(monitor, "//*[@id='shifts']")
    assert PEAK_VALUE in text(monitor, "//main")
    assert "A field that is missing" not in text(monitor, "//main")
