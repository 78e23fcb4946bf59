"""Times order the points of a series, however they are written and spaced."""

from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np
import openpyxl
import pandas as pd
import protolvq
import pytest
from protolvq import AutoLVQ
from protolvq.dataset.dictionary import Column, Dictionary
from protolvq.errors import InvalidInputError, LimitExceededError, answered
from protolvq.io.source import Source
from protolvq.kinds.series.files import read_file
from protolvq.model.document import to_export
from protolvq.runtime.context import Runtime
from protolvq.workflows.intake import read_training
from protolvq.workflows.training import build
from protolvq_service.schemas.requests import TrainRequest

from tests.support.data import shared
from tests.support.signals import loaded

# They pass the end of a month and of a year, and include days above 12.
DAYS = [datetime(2023, 12, 27, 20, 30) + timedelta(days=day) for day in range(20)]
HOURS = [DAYS[0] + timedelta(hours=hour) for hour in range(8)]
MONTHS = [datetime(2023 + month // 12, month % 12 + 1, 1) for month in range(6, 20)]
VISITS = [0, 30, 60, 120]


def long_rows(times, order=None, values=None):
    """Give six series whose values rise with time, or fall in class 1."""
    values = range(len(times)) if values is None else values
    rows = [["id", "label", "time", "value"]]
    for number, name in enumerate("abcdef"):
        for point in range(len(times)) if order is None else order:
            value = (-1) ** number * values[point] + 10 * number
            rows.append([name, number % 2, times[point], value])
    return rows


def wide_rows(times, order=None, values=None):
    points = long_rows(times, order, values)[1:]
    series = [points[at : at + len(times)] for at in range(0, len(points), len(times))]
    header = ["id", "label", *(point[2] for point in series[0])]
    return [header, *([*own[0][:2], *(point[3] for point in own)] for own in series)]


@pytest.fixture
def write(tmp_path):
    def writer(rows):
        path = tmp_path / "series.tsv"
        path.write_text("".join("\t".join(map(str, row)) + "\n" for row in rows))
        return path

    return writer


def request(path, **fields):
    fields = {"validation": {"folds": 0}, "metric": "dtw"} | fields
    return read_training(TrainRequest.model_validate(fields), {"series": path})


def first_series(path, **fields):
    _, values = request(path, **fields)
    return values[0][0].tolist()


def questions(path, **fields):
    with pytest.raises(InvalidInputError) as refusal:
        request(path, **fields)
    return refusal.value.questions


def asked_options(path, **fields):
    return [next(iter(q["choices"][0]["options"])) for q in questions(path, **fields)]


def written(moments, form):
    return [moment.strftime(form) for moment in moments]


@pytest.mark.parametrize("layout", [long_rows, wide_rows])
@pytest.mark.parametrize("is_shuffled", [False, True])
@pytest.mark.parametrize(
    "times",
    [
        *(
            written(DAYS, form)
            for form in (
                "%Y-%m-%d",
                "%Y/%m/%d",
                "%Y%m%d",
                "%d/%m/%Y",
                "%m/%d/%Y",
                "%d.%m.%Y",
                "%d.%m.%y",
                "%m/%d/%y %I:%M %p",
                "%d-%b-%y",
                "%d %B %Y",
                "%b %d, %Y",
                "%d%b%Y:%H:%M:%S",
                "%a, %d %b %Y %H:%M:%S +0100",
                "%d/%m/%Y %H:%M CET",
            )
        ),
        *(written(HOURS, form) for form in ("%H:%M", "%I:%M:%S %p", "%d.%m.%Y %H:%M")),
        *(written(MONTHS, form) for form in ("%Y-%m-%d", "%Y-%m", "%m/%Y", "%b-%y")),
        [f"{year}-06-30" for year in range(2015, 2025)],
        [f"day {day}" for day in (-14, -7, 0, 7, 14)],
        [f"Jan {day}" for day in range(5, 15)],
        ["27/10/2024 02:30+02:00", "27/10/2024 02:00+01:00", "27/10/2024 01:30Z"],
    ],
    ids=lambda times: times[0],
)
def test_times_give_the_order(write, layout, is_shuffled, times):
    order = np.arange(len(times))[::-1]
    if is_shuffled:
        order = np.random.default_rng(0).permutation(order)
    path = write(layout(times, order))
    if is_shuffled and len(times) == len(HOURS) and len(times[0]) < 12:
        with pytest.raises(InvalidInputError, match="may pass midnight"):
            request(path)
    else:
        assert first_series(path) == list(range(len(times)))


@pytest.mark.parametrize("layout", [long_rows, wide_rows])
@pytest.mark.parametrize("times", [DAYS, [moment.time() for moment in HOURS]])
def test_a_workbooks_times(tmp_path, layout, times):
    book = openpyxl.Workbook()
    for row in layout(times, range(len(times))[::-1]):
        book.active.append(row)
    book.save(tmp_path / "series.xlsx")
    assert first_series(tmp_path / "series.xlsx") == list(range(len(times)))


def test_dates_in_a_column_of_their_own(write):
    header, *rows = long_rows(HOURS, [3, 7, 0, 5, 1, 2, 6, 4])
    split = [
        [*row[:2], f"{row[2]:%d.%m.%Y}", f"{row[2]:%H:%M}", row[3]] for row in rows
    ]
    path = write([["id", "label", "Date", "Time", "value"], *split])
    assert first_series(path) == list(range(8))

    header, *rows = long_rows(written(DAYS, "%d/%m/%Y"), range(20)[::-1])
    header[2] = "Visit date"
    spec, values = request(write([header, *rows]))
    assert values[0][0].tolist() == list(range(20))
    assert spec.reading.layout == "a row per point, with day-first dates"


@pytest.mark.parametrize("layout", [long_rows, wide_rows])
def test_day_and_month_are_asked_about_only_where_they_matter(write, layout):
    path = write(layout(["01/01/2024", "02/01/2024", "03/01/2024"], [2, 0, 1]))
    assert first_series(path) == [0, 1, 2]

    path = write(layout(["01/03/2024", "02/02/2024", "03/01/2024"]))
    (asked,) = questions(path)
    readings = [first_series(path, **answered({}, each)) for each in asked["choices"]]
    assert readings == [[2, 1, 0], [0, 1, 2]]

    path = write(layout(["01/02/2024", "02/01/2024", "12/12/2024"]))
    assert asked_options(path) == ["date_order", "uneven_times"]


@pytest.mark.parametrize(
    ("times", "fields", "words"),
    [
        (["baseline", "week 2", "week 4"], {}, "line 2 has the time 'baseline'"),
        (["29/01/2024", "30/01/2024", "31/02/2024"], {}, "line 4 .* '31/02/2024'"),
        (["13/01/2024", "01/14/2024", "15/01/2024"], {}, "line 3 .* '01/14/2024'"),
        (["2024-12-01", "13/01/2024", "14/01/2024"], {}, "'13/01/2024'"),
        (["30-Jan", "31-Jan", "01-Feb"], {}, "'30-Jan'"),
        (["Jan-30", "Jan-31", "Feb-01"], {}, "'Jan-30'"),
        (["24-01-30", "24-01-31", "24-02-01"], {}, "years in full"),
        (["01:00 CEST", "02:00 CEST", "02:00 CET"], {}, "time zone"),
        (["08:00-09:00", "09:00-10:00", "10:00-11:00"], {}, "'08:00-09:00'"),
        (["13/01/2024", "", "15/01/2024"], {}, "line 3 has no time"),
        (written(DAYS, "%d/%m/%Y"), {"date_order": "month-first"}, "month first"),
    ],
)
def test_a_time_that_cannot_be_read_is_refused(write, times, fields, words):
    with pytest.raises(InvalidInputError, match=words):
        request(write(long_rows(times)), **fields)


@pytest.mark.parametrize(
    "times",
    [
        (np.arange(200) / 360).round(3),
        (np.arange(200) / 512).round(3),
        np.random.default_rng(0).normal(60, 3, 200).cumsum().round(),
        [f"08:00:{(point + 2) // 4:02}" for point in range(30)],
        [f"0:{point / 250:06.3f}" for point in range(30)],
    ],
)
def test_rounding_and_jitter_are_even(write, times):
    assert first_series(write(long_rows(times))) == list(range(len(times)))


@pytest.mark.parametrize("layout", [long_rows, wide_rows])
@pytest.mark.parametrize(
    "times",
    [VISITS, [f"2024-01-{day}" for day in (13, 14, 15, 17)]],
)
def test_uneven_times_are_a_question(write, layout, times):
    path = write(layout(times, values=[0, 1, 2, 8]))
    (asked,) = questions(path)
    interpolate, ignore = (answered({}, each) for each in asked["choices"])
    assert first_series(path, **ignore) == [0, 1, 2, 8]
    model = loaded(files={"series": path}, metric="dtw", **interpolate)
    by_hand = model.predict(series=[[0, 1, 2, 5, 8]])["predictions"][0]
    assert model.predict(series=path)["predictions"][0]["score"] == by_hand["score"]
    raw = model.predict(series=[[0, 1, 2, 8]])["predictions"][0]
    assert "send it with its times" in raw["reason_detail"]


def test_a_skipped_month_is_the_only_point_to_be_estimated(write):
    kept = [month for month in range(14) if month != 5]
    path = write(long_rows(written(MONTHS, "%Y-%m-%d"), kept))
    expected = [np.nan if month == 5 else month for month in range(14)]
    np.testing.assert_equal(first_series(path, uneven_times="interpolate"), expected)


def test_series_at_different_steps_are_a_question(write):
    path = write(long_rows([0, 10, 20])[:10] + long_rows([0, 5, 10, 15, 20])[16:])
    assert "more often" in questions(path)[0]["text"]
    _, values = request(path, uneven_times="interpolate")
    assert {series.shape for series in values} == {(1, 5)}


def test_interpolation_keeps_to_the_limits(write):
    path = write(long_rows([0, 1, 2, 1e12]))
    with pytest.raises(LimitExceededError):
        request(path, uneven_times="interpolate")


def test_new_series_must_fit_the_times_of_training(write):
    even = [0, 30, 60, 90]
    model = loaded(files={"series": write(long_rows(even))}, metric="dtw")
    answers = model.predict(series=write(long_rows(even)))["predictions"]
    with pytest.raises(InvalidInputError, match="'a' has uneven times"):
        model.predict(series=write(long_rows(VISITS)))
    with pytest.raises(InvalidInputError, match="5 apart, and those of training 30"):
        model.predict(series=write(long_rows([0, 5, 10, 15])))

    files = {"series": write(long_rows(even))}
    model = loaded(files=files, metric="dtw", uneven_times="ignore")
    assert model.predict(series=write(long_rows(VISITS)))["predictions"] == answers


def test_a_frames_headings_are_times(write):
    path = write(wide_rows(VISITS, values=[0, 1, 2, 8]))
    table = pd.read_csv(path, sep="\t", index_col=0)
    frame = table.drop(columns="label").add_prefix("t")
    model = loaded(files={"series": path}, metric="dtw", uneven_times="interpolate")
    assert model.predict(series=frame) == model.predict(series=path)
    estimator = AutoLVQ(metric="dtw").fit(frame, table["label"])
    assert {series.shape for series in estimator.prototypes_} == {(1, 4)}


def test_a_model_or_job_without_timing_reads_as_its_release_did(write):
    spec, values = request(write(long_rows([0, 1, 2, 3])))
    spec.format_version = 3
    spec.preparation = None
    spec.dictionary = []
    model = protolvq.load(to_export(build(spec, values, Runtime()), "model", 1))
    forwards = model.predict(series=write(long_rows([0, 1, 2, 3])))["predictions"]
    assert model.predict(series=write(long_rows(VISITS)))["predictions"] == forwards

    path = write(long_rows(written(DAYS[:4], "%d/%m/%Y")[::-1]))
    reply = model.predict(series=path)
    assert reply["predictions"] == forwards
    assert "file's order" in reply["warnings"][0]


@pytest.mark.parametrize("layout", [long_rows, wide_rows])
def test_columns_that_are_left_out_stay_with_their_series(write, layout):
    header, *rows = layout([0, 1, 2, 3])
    rows = [[*row, f"ward {row[0]}", 70] for row in rows]
    source = Source({"series": write([[*header, "site", "Age"], *rows])})
    dictionary = Dictionary.of([Column(name="age", role="ignore")])
    objects = read_file(replace(source, dictionary=dictionary))
    assert objects.values[0].tolist() == [[0, 1, 2, 3]]
    assert objects.others == {
        "site": [f"ward {name}" for name in "abcdef"],
        "Age": ["70"] * 6,
    }


def test_a_channel_that_begins_with_missing_codes_is_kept(write):
    rows = [[time, time, "off" if time < 70 else 1] for time in range(100)]
    path = write([["time", "I", "II"], *rows])
    objects = read_file(Source({"series": path}, missing_values=["off"]))
    assert objects.columns == ["I", "II"]


def test_a_first_column_that_may_be_points_is_refused(write, tmp_path):
    path = write([[row % 2, row, 3 * row, 5] for row in range(8)])
    files = {"series": path, "labels": tmp_path / "labels"}
    with pytest.raises(InvalidInputError, match="Add a header"):
        read_file(Source(files, training=True))


def test_public_series_raise_no_question():
    spec, _ = request(shared("data/ecg200.csv"), positive_class="abnormal")
    assert spec.reading.n_objects == 200
