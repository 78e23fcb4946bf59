"""A card's pages, followed to the letter as a person would."""

import csv
import re

import numpy as np
import protolvq
import pytest
from lxml import html
from protolvq.answering.prediction import ask
from protolvq.answering.query import Query
from protolvq.evaluation.report_types import Report
from protolvq_service.pages.card import render_card
from protolvq_service.pages.patient import render_patient
from protolvq_service.pages.wording import risk, taxon_names, threshold_percent

from tests.support import cards
from tests.support.cards import asked, number, text
from tests.support.clinic import patients
from tests.support.spectra import spectra


def is_in_band(value, band):
    if isinstance(value, str):
        return any(
            value == each or each.endswith(f"({value})") for each in band.split(" · ")
        )
    unit = "%" if band.endswith("%") else ""
    match band.split():
        case ["any", "value"]:
            return True
        case [low, "to", high] if high.startswith("<"):
            return number(low + unit) <= value < number(high[1:])
        case [low, "to", high]:
            return int(low) <= value <= int(high)
        case [high, "or", "less"]:
            return value <= int(high)
        case [low, "or", "more"]:
            return value >= int(low)
    if band.startswith("<"):
        return value < number(band[1:])
    return value >= number(band[1:]) if band.startswith("≥") else value == int(band)


def follow_card(page, values):
    """Give the total, the printed risk, the label and the answer."""
    total = 0
    for row in page.xpath("//table[@id='points']/tbody/tr"):
        value = values[row.xpath("th/@title")[0]]
        if value is None:
            (band,) = row.xpath("td[@class='gap']/span")
        else:
            bands = row.xpath("td[@class='choice']/div/span")
            (band,) = [each for each in bands if is_in_band(value, text(each, "span"))]
        total += int(text(band, "b"))

    def holds_total(cell):
        ends = re.findall(r"\d+", text(cell, "dt"))
        return int(ends[0]) <= total <= int(ends[-1])

    (cell,) = filter(holds_total, page.xpath("//*[@id='risks']//dl/div"))
    above, least, below = re.search(
        r"is “(.*)” from a total of (\d+), and “(.*)” below",
        text(page, "//*[@id='label']"),
    ).groups()
    label = above if total >= int(least) else below
    return total, text(cell, "dd"), label, text(cell, "../../p/b")


@pytest.mark.parametrize("kind", ["records", "abundances", "vectors", "spectra"])
def test_following_the_card_gives_the_services_answer(kind):
    model = cards.trained(kind, "card")
    page = html.fromstring(render_card(model.target, None, None))
    assert "not validated" in text(page, "//*[@id='evidence']")
    assert not page.xpath("//a | //script")
    patients = asked(model, kind)
    assert len({answer["label"] for _, answer in patients}) == 2
    for values, answer in patients:
        total, printed, label, given = follow_card(page, values)
        assert (total, label) == (answer["points"], answer["label"])
        assert given == ("No answer" if answer["unclassified"] else label)
        probability = answer["responsibilities"]["+ill"]
        assert number(printed.lstrip("<>")) == pytest.approx(probability, abs=0.01)


def test_flags_and_grades_are_whole_and_users_names_stay_text():
    page = html.fromstring(
        render_card(cards.trained("records", "card").target, None, None)
    )
    rows = {
        text(row, "th/span"): row for row in page.xpath("//*[@id='points']/tbody/tr")
    }

    def bands(name):
        return rows[name].xpath("td[@class='choice']/div/span/span/text()")

    assert bands("fever") == ["0", "1"]
    assert all(re.fullmatch(r"[1-4]( to [1-4])?", band) for band in bands("stage"))
    assert "9 = missing" in text(rows["stage"])
    assert bands("smoker") == ["never (1)", "daily (2)"]
    assert sorted(" · ".join(bands("ward")).split(" · ")) == sorted(cards.WARDS)
    assert "+mg/L" in text(rows[cards.CRP])
    assert cards.LINK in rows


@pytest.mark.parametrize("threshold", [0.5, 0.3123, 0.004, 0.9991, 1 / 3, 0.01, 1e-7])
def test_a_printed_risk_lies_on_its_labels_side_of_the_threshold(threshold):
    near = threshold + np.outer([-1, 1], [0, *np.logspace(-15, -1, 60)]).ravel()
    printed_threshold = number(threshold_percent(threshold))
    for probability in [*near.clip(0, 1), *np.linspace(0, 1, 201)]:
        printed = risk(probability, threshold)
        value = number(printed.lstrip("<>"))
        reaches = [value >= cut for cut in (threshold, printed_threshold)]
        if printed.startswith("<"):
            reaches = [value > threshold]
        assert set(reaches) == {probability >= threshold}, (probability, printed)


def test_a_taxons_name_cannot_be_taken_for_another_row_of_the_table():
    table = ["f__A;g__Bacteroides", "f__A;g__Bacteroides;s__Bacteroides_dorei"]
    table += ["f__B;g__Clostridium", "f__C;g__Clostridium"]
    assert list(taxon_names(table[:3], among=table).values()) == [
        "Bacteroides, unassigned",
        "Bacteroides dorei",
        "B (Clostridium)",
    ]


def n_sheets(page, content):
    page.set_content(content)
    return len(re.findall(rb"/Type\s*/Page\b", page.pdf(prefer_css_page_size=True)))


@pytest.fixture(scope="module")
def report():
    body = cards.body("vectors", "card", validation={"folds": 2})
    return Report.model_validate(protolvq.train(**body).report)


@pytest.mark.parametrize("n_markers", [4, 10, 16, 24, 32])
def test_the_largest_cards_print_on_one_sheet(page, report, n_markers):
    target = cards.largest_card(n_markers)
    assert n_sheets(page, render_card(target, report, "../../")) == 1
    assert page.locator("#points tbody tr").count() == n_markers
    assert f"{report.accuracy.low:.1%}" in page.inner_text("#evidence")
    page.set_viewport_size({"width": 360, "height": 640})
    assert page.evaluate("document.documentElement.scrollWidth") == 360


@pytest.fixture(scope="module")
def score(api):
    return api.train(cards.body("records", "card", name="score", intended_use="<i>x"))


def test_the_model_and_its_report_lead_to_the_card_and_the_calculator(api, score):
    sheet = api.get(f"/models/{score}/card.html").text
    assert "score:1" in sheet
    assert "&lt;i&gt;x" in sheet
    assert "<a " not in api.get(f"/models/{score}/card.html?standalone=true").text
    for path in ("card.html", "calculator.xlsx"):
        refusal = api.get(f"/models/vectors/{path}")
        assert refusal.status_code == 404
        assert "its algorithm is fsnpc-r" in refusal.json()["detail"]
        for linking in ("", "/report.html"):
            reply = api.get(
                f"/models/{score}{linking}", headers={"Accept": "text/html"}
            )
            assert f"models/{score}/{path}" in reply.text
    report = html.fromstring(api.get(f"/models/{score}/report.html").text)
    assert report.xpath("//table[@id='points']")
    assert not report.xpath("//table[@id='prototypes']")


def test_a_recalibrated_card_has_the_new_cohorts_risks_and_figures(api, score):
    rows, illness = cards.records(130, seed=2)
    labels = np.where(illness > 1.5, "+ill", "well").tolist()
    cohort = {"records": rows, "labels": labels}
    ref = api.ok("POST", f"/models/{score}/recalibrate", json=cohort)["model"]
    page = html.fromstring(api.get(f"/models/{ref}/card.html").text)
    accuracy = api.ok("GET", f"/models/{ref}/report")["accuracy"]["value"]
    evidence = text(page, "//*[@id='evidence']")
    assert evidence.startswith("Recalibrated on another cohort of 130 samples")
    assert f"accuracy {accuracy:.1%}" in evidence
    answers = api.predict(ref, records=rows)["predictions"]
    labels = [follow_card(page, row)[2] for row in rows]
    assert labels == [answer["label"] for answer in answers]


def patients_page(model, **fields):
    query = Query.model_validate(fields | {"explain": "all"})
    answers = ask(query, model.target)
    return render_patient(answers, answers.reply(explained=100), "P1")


@pytest.mark.parametrize("algorithm", ["card", "panel"])
def test_a_patients_spectrum_stands_beside_the_classes_means(algorithm):
    model = cards.trained("spectra", algorithm)
    content = patients_page(model, spectra=spectra(1, seed=1))
    assert "this patient" in content
    for label in model.target.bundle.model.classes:
        assert f"mean of {label}" in content


@pytest.mark.parametrize("kind", ["records", "abundances", "spectra"])
def test_a_patients_page_is_the_card_filled_in(page, kind):
    model = cards.trained(kind, "card")
    if kind == "spectra":
        (row,) = spectra(1, seed=1)
    else:
        row = cards.PATIENTS[kind](1, seed=1)[0][0]
    if kind == "records":
        cut = next(
            marker["cuts"][0]
            for marker in model.prototypes()["card"]["markers"]
            if marker["name"] == cards.CRP
        )
        row |= {"ward": None, cards.CRP: cut - 1e-7}
    (answer,) = model.predict(**{kind: [row]})["predictions"]
    content = patients_page(model, **{kind: [row]})
    assert n_sheets(page, content) == 1

    filled = html.fromstring(content)
    assert not filled.xpath("//*[@id='cases']")
    assert text(filled, "//*[@id='total']") == str(answer["points"])
    assert text(filled, "//dl/div[contains(@class, 'own')]/dd") in text(
        filled, "//*[@id='verdict']"
    )
    for line in filled.xpath("//*[@id='points']/tbody/tr"):
        (band,) = line.xpath(".//*[@class='band own']")
        assert text(band, "b") == text(line, "td[@class='score']")
        value = text(line, "td[@class='value']")
        if line.xpath(".//*[@class='bands']/*[@class='band own']"):
            assert is_in_band(number(value), text(band, "span"))
        else:
            assert value in text(band, "span")


def test_the_commands_write_the_card_with_and_without_a_service(
    api, shared_site, tmp_path
):
    def run(*arguments):
        return shared_site.run(*arguments, url=api.url)

    table = patients()
    table.to_csv(tmp_path / "t.csv", index=False)
    train = ["train", tmp_path / "t.csv", "--kind", "records", "--folds", 0]
    train += ["--label-column", "outcome", "--positive-class", "died"]
    train += ["--id-column", "mrn", "--name", "printed", "--card", tmp_path / "c.html"]
    for contradiction in (["--algorithm", "panel"], ["--no-wait"]):
        refused = run(*train, *contradiction)
        assert (refused.returncode, "--card needs" in refused.stderr) == (2, True)
    assert api.get("/models/printed").status_code == 404

    export = tmp_path / "m.json"
    for ref, options in (("printed:1", []), (export, ["--output", export])):
        assert run(*train, *options).returncode == 0
        sheet = (tmp_path / "c.html").read_text()
        assert "Risk of “died”" in sheet
        assert "<a " not in sheet
        assert run("models", "card", ref).stdout == sheet
        assert re.search(r"crp +<\d", run("models", "prototypes", ref).stdout)
        run("models", "calculator", ref, "--output", tmp_path / "c.xlsx")
        assert (tmp_path / "c.xlsx").read_bytes().startswith(b"PK")
        (tmp_path / "c.xlsx").unlink()

    answers = run("predict", export, tmp_path / "t.csv", "--format", "csv").stdout
    header, first, *_ = csv.reader(answers.splitlines())
    assert (header[-1], first[-1].isdigit()) == ("points", True)
