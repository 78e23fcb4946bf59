"""Mass spectra: files, preprocessing, checks and models."""

import socket
import tarfile
import zipfile

import numpy as np
import pytest
from protolvq import PanelLVQ
from protolvq.api import dry_run
from protolvq.errors import InvalidInputError, LimitExceededError
from protolvq.io.source import FileLimits, Source
from protolvq.kinds.spectra.files import read_file
from protolvq.kinds.spectra.preprocessing import remove_baseline
from scipy.signal import find_peaks

from tests.support.data import shared
from tests.support.models import loaded
from tests.support.spectra import MARKER, as_mzml, as_text, spectra
from tests.support.tables import labels

BRUKER = [1962.222218, 8275.701404, 20146.522178]
NEW = spectra(6, seed=1)


@pytest.fixture(scope="module")
def model():
    return loaded(
        {"spectra": spectra(30), "labels": labels(30), "positive_class": "case"}
    )


def read(path, **options):
    return read_file(Source({"spectra": path}, **options))


def zipped(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


def test_every_format_gives_the_same_spectrum_and_nothing_is_fetched(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(socket, "socket", None)
    one, text = NEW[0], as_text(NEW[0])
    points = list(zip(one["mz"], one["intensity"], strict=True))
    contents = {
        "a.mzML": as_mzml([one]),
        "a.txt": "# exported\n" + text,
        "a.csv": "Mass;Intensity\r\n"
        + text.replace("\t", ";").replace(".", ",").replace("\n", "\r\n"),
        "a.tsv": "Intensity\tm/z\n" + "".join(f"{y}\t{x}\n  \n" for x, y in points),
        "a.dat": "".join(f'"{x:,}","{y:,}",fine\n' for x, y in points),
        "table.csv": (
            f"id,{','.join(map(str, one['mz']))}\n"
            f"a,{','.join(map(str, one['intensity']))}\n"
        ),
    }
    for name, content in contents.items():
        (tmp_path / name).write_text(content)
    (folder := tmp_path / "folder").mkdir()
    (folder / "a.txt").write_text(text)
    with tarfile.open(tmp_path / "a.tar.gz", "w:gz") as archive:
        archive.add(tmp_path / "a.mzML", "./a.mzML")
    zipped(
        tmp_path / "a.zip",
        {"a.txt": text, "__MACOSX/._a.txt": "x", "README.md": "notes"},
    )
    for name in [*contents, "folder", "a.tar.gz", "a.zip"]:
        found = read(tmp_path / name)
        assert found.ids == ["a"], name
        np.testing.assert_allclose(
            found.values[0], [one["mz"], one["intensity"]], rtol=1e-6
        )


def test_other_tools_files_are_read():
    for path in shared("formats/spectra").iterdir():
        if path.name != "brukerflex":
            assert read(path).values[0].tolist() == [
                [1, 2, 3, 4, 5],
                [6, 7, 8, 9, 10],
            ], path.name


def test_brukers_masses_are_those_of_an_independent_reader():
    """The figures are maldiamrkit's."""
    found = read(shared("samples/spectra/species.tar.gz"))
    assert len(found.ids) == 96
    np.testing.assert_allclose(found.values[0][0, [0, 10_000, -1]], BRUKER, rtol=2e-7)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (as_mzml(NEW[:1])[:-3000], "cut short"),
        (as_mzml(NEW), "LC-MS"),
        (as_mzml(NEW[:1], level=2), "MS/MS"),
        (
            as_mzml(NEW[:1]).replace("?><", '?><!DOCTYPE mzML [<!ENTITY a "b">]><', 1),
            "entities",
        ),
    ],
    ids=lambda each: each[:8],
)
def test_a_bad_file_is_refused_by_name(tmp_path, content, words):
    with pytest.raises(InvalidInputError, match=f"plate/b.mzML.*{words}"):
        read(
            zipped(tmp_path / "z", {"a.txt": as_text(NEW[0]), "plate/b.mzML": content})
        )


def test_archives_stay_within_their_limits_and_write_nothing(tmp_path):
    with pytest.raises(InvalidInputError, match="points outside"):
        read(zipped(tmp_path / "z", {"../a.txt": as_text(NEW[0])}))
    with pytest.raises(LimitExceededError, match="100000 bytes"):
        read(
            zipped(tmp_path / "z", {"a.txt": "1 2\n" * 100_000}),
            limits=FileLimits(bytes=100_000),
        )
    assert [path.name for path in tmp_path.iterdir()] == ["z"]


def test_a_folder_trains_and_predicts(tmp_path):
    for number, each in enumerate(spectra(12)):
        (tmp_path / f"s{number}x.txt").write_text(as_text(each))
    known = {f"s{number}x": label for number, label in enumerate(labels(12))}
    found = loaded(
        {"spectra": tmp_path, "labels": known, "positive_class": "case"}
    ).predict(spectra=tmp_path)
    assert {each["id"]: each["label"] for each in found["predictions"]} == known


def test_the_baseline_goes_and_the_peak_stays():
    points = np.arange(2000.0)
    peak = 50 * np.exp(-(((points - 900) / 5) ** 2))
    np.testing.assert_allclose(
        remove_baseline(peak + 100 * np.exp(-points / 900), 60)[100:-100],
        peak[100:-100],
        atol=1,
    )


@pytest.mark.parametrize(
    "change",
    [{"gain": 3, "baseline": 150, "ppm": 300}, {"points": 9000}, {"points": 2000}],
)
def test_another_axis_resolution_and_gain_give_the_same_labels(model, change):
    answers = model.predict(spectra=spectra(6, seed=1, **change))["predictions"]
    sure = [
        row
        for row, each in enumerate(model.predict(spectra=NEW)["predictions"])
        if each["confidence"] > 0.8
    ]
    assert len(sure) >= 4
    assert [(answers[row]["label"], answers[row]["reason"]) for row in sure] == [
        (labels(6)[row], None) for row in sure
    ]


def test_a_spectrum_is_answered_alike_in_any_company(model):
    assert (
        model.predict(spectra=NEW)["predictions"][0]
        == model.predict(spectra=NEW[:1])["predictions"][0]
    )


def spoiled(words):
    mz, intensity = np.array(NEW[0]["mz"]), np.array(NEW[0]["intensity"])
    mz, intensity = {
        "flat": (mz, 0 * mz + 5),
        "saturated": (mz, intensity.clip(max=40)),
        "noise": (mz, np.random.default_rng(0).normal(50, 5, len(mz))),
        "lacks part": (mz[mz > 6000], intensity[mz > 6000]),
        "calibration": (mz * 1.01, intensity),
    }[words]
    return {"mz": mz.tolist(), "intensity": intensity.tolist()}


@pytest.mark.parametrize(
    "words", ["flat", "saturated", "noise", "lacks part", "calibration"]
)
def test_a_bad_spectrum_is_flagged_and_in_training_left_out_by_name(model, words):
    (answer,) = model.predict(spectra=[spoiled(words)])["predictions"]
    assert answer["reason"] == "outlier"
    assert words in answer["reason_detail"]
    ids = [*(f"s{row}" for row in "abcdefghijklmnopqrst"), "bad"]
    found = dry_run(
        spectra=[*spectra(20), spoiled(words)],
        ids=ids,
        labels=[*labels(20), "case"],
        positive_class="case",
    )
    assert found["reading"]["n_objects"] == 20
    assert any("'bad'" in each and words in each for each in found["warnings"])


def test_lists_of_peaks_train_and_predict():
    def peaks(each):
        kept = find_peaks(each["intensity"], prominence=8)[0]
        return {name: np.array(values)[kept].tolist() for name, values in each.items()}

    listed = loaded(
        {
            "spectra": list(map(peaks, spectra(24))),
            "labels": labels(24),
            "positive_class": "case",
        }
    )
    assert [
        each["label"]
        for each in listed.predict(spectra=list(map(peaks, NEW)))["predictions"]
    ] == labels(6)


def test_replicates_get_one_answer_beside_their_own(model):
    reply = model.predict(spectra=NEW, groups=["a", "b"] * 3)
    assert [(each["id"], each["n"], each["label"]) for each in reply["groups"]] == [
        ("a", 3, "case"),
        ("b", 3, "control"),
    ]


def test_the_papers_pipeline_gives_fuzzy_labels_and_relevances_over_mz():
    body = {
        "spectra": spectra(30),
        "labels": labels(30),
        "positive_class": "case",
        "algorithm": "fsnpc-r",
    }
    listed = loaded(body | {"mz_range": [4000, 7000]}).prototypes()
    masses = np.array(
        [float(name.removeprefix("m/z ")) for name in listed["feature_names"]]
    )
    assert 4000 <= masses.min() < masses.max() <= 7000
    assert all(
        sum(each["fuzzy_label"].values()) == pytest.approx(1)
        for each in listed["prototypes"]
    )
    assert masses[
        np.mean([each["relevances"] for each in listed["prototypes"]], axis=0).argmax()
    ] == pytest.approx(MARKER, rel=0.003)


def test_an_estimator_refuses_a_spectrum_that_a_job_would_leave_out():
    rows = spectra(12)
    rows[3] = rows[3] | {"intensity": [5.0] * len(rows[3]["mz"])}
    with pytest.raises(InvalidInputError, match=r"object 3 cannot be used.*flat"):
        PanelLVQ(kind="spectra").fit(rows, labels(12))
