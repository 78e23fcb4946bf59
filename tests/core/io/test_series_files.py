"""Every layout of a file of series gives the same objects."""

import numpy as np
import pandas as pd
import pytest
from protolvq.errors import InvalidInputError, LimitExceededError
from protolvq.io.source import FileLimits, Source
from protolvq.kinds.series.files import read_file

from tests.support.signals import loaded

ONE = [[[0.5, 1.5, 2.25, 1.0]], [[3.5, 0.25, 1.0]], [[2.5, 4.0, 1.5, 0.5]]]
TWO = [[[1.5, 2, 3], [4, 5, 6]], [[7, 8, 9], [3, 2, 1.5]]]
ROWS = "a,x,0.5,1.5,2.25,1\nb,y,3.5,0.25,1\nc,x,2.5,4,1.5,0.5\n"
POINTS = [
    (name, label, time, channels)
    for name, label, each in zip("ab", "xy", TWO, strict=True)
    for time, channels in enumerate(zip(*each, strict=True))
]


@pytest.fixture
def read(tmp_path):
    def reader(text, **options):
        (path := tmp_path / "series").write_text(text)
        return read_file(Source({"series": path}, **{"training": True} | options))

    return reader


def lists(objects):
    return [series.tolist() for series in objects.values]


@pytest.mark.parametrize(
    "text",
    [
        "1\t0.5\t1.5\t2.25\t1\n-1\t3.5\t0.25\t1\tNaN\n1\t2.5\t4\t1.5\t0.5\n",
        "  1.0e+00  0.5 1.5  2.25 1\n -1.0e+00  3.5 0.25 1\n  1.0e+00  2.5 4 1.5 0.5\n",
        "Heartbeats\n\n1;0,5;1,5;2,25;1\n-1;3,5;0,25;1;\n1;2,5;4;1,5;0,5\n",
    ],
)
def test_the_ucr_layout(read, text):
    objects = read(text)
    assert (lists(objects), objects.text, objects.ids) == (
        ONE,
        {"label": ["1", "-1", "1"]},
        None,
    )


@pytest.mark.parametrize(
    "text",
    [
        ROWS,
        "id,label,t1,t2,t3,t4\n" + ROWS,
        "id,label,0,1,2,3\n" + ROWS + "Mean,,2,2,2,1\n",
        "id,label,values\n" + ROWS,
        "Sample,t10,t2,t1,t3,age,Class\na,1,1.5,0.5,2.25,70,x\nb,,0.25,3.5,1,60,y\n"
        "c,0.5,4,2.5,1.5,50,x\n",
        "id,-0.2,-0.1,0,0.1,label\na,0.5,1.5,2.25,1,x\nb,3.5,0.25,1,NA,y\n"
        "c,2.5,4,1.5,0.5,x\n",
    ],
)
def test_a_row_per_series(read, text):
    objects = read(text)
    assert (lists(objects), objects.text, objects.ids) == (
        ONE,
        {"label": list("xyx")},
        list("abc"),
    )
    assert ("'age'" in str(objects.warnings)) == ("age" in text)


@pytest.mark.parametrize(
    "text",
    [
        "id,label,I_1,I_2,I_3,II_1,II_2,II_3\na,x,1.5,2,3,4,5,6\nb,y,7,8,9,3,2,1.5\n",
        "id,label,I_1,II_1,I_2,II_2,I_3,II_3\na,x,1.5,4,2,5,3,6\nb,y,7,3,8,2,9,1.5\n",
        "id,lead,label,t1,t2,t3\na,I,x,1.5,2,3\na,II,x,4,5,6\nb,II,y,3,2,1.5\n"
        "b,I,y,7,8,9\n",
        "id,label,time,I,II\n"
        + "".join(
            f"{i},{y},{t},{a},{b}\n" for i, y, t, (a, b) in POINTS[2::-1] + POINTS[3:]
        ),
        "id,label,time,channel,value\n"
        + "".join(
            f"{i},{y},{t},I,{a}\n{i},{y},{t},II,{b}\n" for i, y, t, (a, b) in POINTS
        ),
    ],
)
def test_several_channels(read, text):
    objects = read(text)
    assert (lists(objects), objects.columns, objects.ids, objects.text) == (
        TWO,
        ["I", "II"],
        ["a", "b"],
        {"label": ["x", "y"]},
    )


def test_ts_npy_and_a_single_recording(read, tmp_path):
    objects = read(
        "# From UEA\n@problemName two\n@classLabel true x y\n@data\n1.5,2,3:4,5,6:x\n"
        "7,8,9:3,2,1.5:y\n"
    )
    assert (lists(objects), objects.text) == (TWO, {"label": ["x", "y"]})
    np.save(path := tmp_path / "two.npy", TWO)
    assert lists(read_file(Source({"series": path}))) == TWO
    assert (
        lists(read("time,I,II\n0,1.5,4\n0.1,2,5\n0.2,3,6\n", training=False)) == TWO[:1]
    )
    assert lists(read("0.5\n1.5\n2.25\n1\n", training=False)) == ONE[:1]
    assert lists(read("mV\n0.5\n1.5\n2.25\n1\n", training=False)) == ONE[:1]


@pytest.mark.parametrize(
    "header",
    [
        "Time [s],I,II",
        "seconds,I,II",
        "Zeit (ms),I,II",
        "time,I,II\ns,mV,mV",
        "'Elapsed time',I,II",
    ],
)
def test_a_recordings_header_as_devices_write_it(read, header):
    assert (
        lists(read(f"{header}\n0,1.5,4\n0.1,2,5\n0.2,3,6\n", training=False)) == TWO[:1]
    )


def test_time_stamps_give_the_order_of_the_points(read):
    def recording(*points):
        return read(
            "time,II\n"
            + "".join(
                f"2024-01-01 08:00:0{second},{value}\n" for second, value in points
            )
        )

    assert lists(recording((2, 1), (1, 0.25), (0, 3.5))) == ONE[1:2]
    assert lists(recording((0, 3.5), (0, 0.25), (1, 1))) == ONE[1:2]
    with pytest.raises(InvalidInputError, match="a time twice"):
        recording((1, 1), (0, 0.25), (0, 3.5))


def test_a_frames_numbered_columns_are_no_series(read):
    assert (
        lists(
            read(pd.DataFrame([pd.Series(each[0]) for each in ONE]).to_csv(index=False))
        )
        == ONE
    )


def test_the_models_length_settles_whether_a_first_number_is_a_label(tmp_path):
    rng = np.random.default_rng(0)
    counts = (
        rng.integers(0, 50, (12, 20)) + np.arange(12)[:, None] % 2 * np.arange(20) * 9
    )
    series = np.column_stack([np.zeros(12), counts + 0.5])
    model, path = (
        loaded(series=series.tolist(), labels=[0, 1] * 6),
        tmp_path / "new.tsv",
    )
    for rows, written in (
        (series[:2], series[:2]),
        (series[1:2] // 1, np.hstack([[[1]], series[1:2] // 1])),
    ):
        np.savetxt(path, written, delimiter="\t")
        assert model.predict(series=path) == model.predict(series=rows)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (">a\nACGT\n>b\nACGG\n", "FASTA"),
        ("id,age,weight,crp,label\na,50,70.5,3,x\nb,60,80,4,y\n", "vectors or records"),
        ("id,t1,t2,t3\na,1,2,3\nb,NaN,NaN,NaN\n", "'b' has no values"),
        ("1\t0.5\t1.5\n2\tNaN\tNaN\n1\t0.5\t2.5\n", "line 2.*no values"),
        ("id,t1,t2,t3\na,1,2,3\nb,1,high,3\n", "line 3: column 't2' is 'high'"),
        ("id,time,value\na,0,1\na,1,2\na,1,3\n", "'a' has a time twice"),
        ("id,time,value\na,0,1\na,,2\na,2,3\n", "line 3 has no time"),
        ("id,time,value,label\na,0,1,x\na,1,2,y\n", "differ in their label"),
        ("id,lead,t1,t2,t3\na,I,1,2,3\na,II,1,2,3\nb,I,1,2,3\n", "'b' lacks"),
        ("id,t1,t2,t3\n", "no numbers"),
    ],
)
def test_a_bad_file_is_refused(read, text, words):
    with pytest.raises(InvalidInputError, match=words):
        read(text)


def test_the_limit_on_rows_counts_objects(read):
    assert (
        len(
            read(
                "id,time,value\n" + "".join(f"a,{t},1\n" for t in range(9)),
                limits=FileLimits(rows=2),
            ).values
        )
        == 1
    )
    with pytest.raises(LimitExceededError):
        read(ROWS, limits=FileLimits(rows=2))


def newest_first(headings, times):
    """Give a long table of two series, whose values count up in time."""
    rows = [f"{name},{time},{at}" for name in "ab" for at, time in enumerate(times)]
    return "\n".join([f"id,{headings},pulse", *reversed(rows)])


@pytest.mark.parametrize(
    ("headings", "times"),
    [
        ("Time (days)", ["0", "7", "14"]),
        ("Time(s)", ["0", "0.5", "1"]),
        ("hours_since_admission", ["0", "6", "12"]),
        ("born,charttime", [f"1950-01-01,2024-01-0{day} 08:00" for day in (1, 2, 3)]),
        ("day,time", ["-1,12:00", "0,11:00", "1,10:00"]),
        ("seen_on,time", ["2024-01-01,12:00", "2024-01-02,11:00", "2024-01-03,10:00"]),
    ],
)
def test_times_under_other_headings(read, headings, times):
    assert lists(read(newest_first(headings, times))) == [[[0, 1, 2]]] * 2


def test_a_measured_duration_orders_nothing(read):
    with pytest.raises(InvalidInputError, match="not numbered"):
        read(newest_first("prothrombin_time", ["11", "12", "13"]))


def test_two_columns_of_dates_are_asked_about(read):
    times = [f"2024-01-0{day},2024-02-0{day}" for day in (1, 2, 3)]
    with pytest.raises(InvalidInputError) as refusal:
        read(newest_first("charted,stored", times))
    (question,) = refusal.value.questions
    ignored = {"name": "stored", "role": "ignore"}
    assert question["choices"][0]["options"] == {"dictionary": [ignored]}
