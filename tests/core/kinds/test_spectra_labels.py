"""Labels for a sample's spots, and the folders and labels of DRIAMS."""

import uuid

import numpy as np
import pytest
from protolvq.api import dry_run
from protolvq.errors import InvalidInputError, answered
from protolvq.kinds.arguments import as_arguments
from protolvq.workflows.intake import read_training
from protolvq.workflows.requests import Training

from tests.support.instruments import as_tar, read, sample_folders, write
from tests.support.models import loaded
from tests.support.spectra import as_mzml, as_text, spectra
from tests.support.tables import labels

SAMPLES = [f"iso{number:02}" for number in range(12)]
KNOWN = dict(zip(SAMPLES, labels(12), strict=True))
TWICE = np.repeat(np.arange(12), 2).tolist()


@pytest.fixture(scope="module")
def plate(tmp_path_factory):
    return write(tmp_path_factory.mktemp("plate"), sample_folders(12))


def table(folder, header, rows):
    lines = [header] if header else []
    lines += [",".join(map(str, row)) for row in rows]
    return write(folder, {"labels.csv": "\n".join(lines)}) / "labels.csv"


def spec_of(**fields):
    fields, files = as_arguments({"positive_class": "case"} | fields, training=True)
    return read_training(Training.model_validate(fields), files)[0]


def classes_of(spec):
    return [spec.classes[code] for code in spec.labels]


@pytest.mark.parametrize("header", ["sample,label", "isolate,outcome", None, "keys"])
def test_a_samples_spots_share_its_label_and_one_group(plate, tmp_path, header):
    rows = list(KNOWN.items())[::-1]
    given = dict(rows) if header == "keys" else table(tmp_path, header, rows)
    spec = spec_of(spectra=plate, labels=given)
    assert spec.ids[:3] == ["iso00/A1", "iso00/B1", "iso01/A1"]
    assert classes_of(spec) == [labels(12)[sample] for sample in TWICE]
    assert spec.groups == TWICE
    assert not any("extra row" in each for each in spec.warnings)


@pytest.mark.parametrize("named", [{"group_column": "patient"}, {}])
def test_the_samples_of_one_patient_stay_together(plate, tmp_path, named):
    patients = [number % 6 for number in range(12)]
    rows = zip(SAMPLES, labels(12), [f"p{each}" for each in patients], strict=True)
    path = table(tmp_path, "sample,label,patient", rows)
    spec = spec_of(spectra=plate, labels=path, **named)
    assert spec.groups == [patients[sample] for sample in TWICE]


def test_groups_that_part_a_sample_are_refused(plate):
    with pytest.raises(InvalidInputError, match=r"'iso00' are in.*replicates"):
        spec_of(spectra=plate, labels=KNOWN, groups=list(range(24)))


def test_a_row_for_each_spot_wins_over_a_column_of_samples(plate, tmp_path):
    rows = [
        (name, f"{name}/{spot}", label)
        for name in SAMPLES
        for spot, label in (("A1", "case"), ("B1", "control"))
    ]
    spec = spec_of(spectra=plate, labels=table(tmp_path, "folder,spot,label", rows))
    assert classes_of(spec) == labels(24)


def test_a_samples_covariates_hold_for_its_spots(plate, tmp_path):
    ages = [41, 67, 52, 38, 73, 59, 44, 61, 70, 35, 48, 56]
    rows = zip(SAMPLES, labels(12), ages, strict=True)
    path = table(tmp_path, "sample,label,age", rows)
    keyed = {name: {"age": age} for name, age in zip(SAMPLES, ages, strict=True)}
    for fields in ({"covariate_columns": ["age"]}, {"covariates": keyed}):
        spec = spec_of(spectra=plate, labels=path, **fields)
        assert [float(row[0]) for row in spec.covariates] == [ages[n] for n in TWICE]


def test_a_sample_without_a_label_is_asked_about(plate):
    fewer = {name: KNOWN[name] for name in SAMPLES[1:]}
    with pytest.raises(InvalidInputError, match="'iso00/A1', 'iso00/B1'"):
        spec_of(spectra=plate, labels=fewer)
    assert len(spec_of(spectra=plate, labels=fewer, unlabelled="skip").ids) == 22


def test_the_replicates_in_one_file_are_one_sample(tmp_path):
    first, second = spectra(12, points=1500), spectra(12, seed=1, points=1500)
    pairs = zip(SAMPLES, first, second, strict=True)
    write(tmp_path, {f"run/{name}.mzML": as_mzml(scans) for name, *scans in pairs})
    spec = spec_of(spectra=tmp_path, labels=KNOWN)
    assert (spec.ids[:2], spec.groups) == (["iso00#1", "iso00#2"], TWICE)


def test_a_numbered_folder_is_not_taken_for_the_patient_of_that_number(tmp_path):
    known = {str(number + 1): label for number, label in enumerate(labels(12))}
    texts = [as_text(each) for each in spectra(12, points=1500)]
    files = {f"{n // 6 + 1}/{n + 1}.txt": text for n, text in enumerate(texts)}
    spec = spec_of(spectra=write(tmp_path / "plates", files), labels=known)
    assert dict(zip(spec.ids, classes_of(spec), strict=True)) == known

    path = table(tmp_path, "tube,label", known.items())
    with pytest.raises(InvalidInputError, match="more than one part"):
        spec_of(spectra=tmp_path / "plates", labels=path)
    spec = spec_of(spectra=tmp_path / "plates", labels=path, id_column="tube")
    assert dict(zip(spec.ids, classes_of(spec), strict=True)) == known

    visits = {f"{n // 6 + 1}/{n % 6 + 1}.txt": text for n, text in enumerate(texts)}
    with pytest.raises(InvalidInputError, match="more than one part"):
        spec_of(spectra=write(tmp_path / "visits", visits), labels=known)


def test_a_model_is_validated_on_new_samples_as_groups(plate, tmp_path):
    model = loaded({"spectra": plate, "labels": KNOWN, "positive_class": "case"})
    new = write(tmp_path / "new", sample_folders(8, seed=5, prefix="zipped/new"))
    rows = [(f"new{number:02}", label) for number, label in enumerate(labels(8))]
    report = model.evaluate(spectra=new, labels=table(tmp_path, "sample,label", rows))
    assert (report["n"], report["groups"]) == (16, 8)
    assert report["auroc"]["value"] > 0.9


def test_new_spots_of_a_training_sample_are_left_out_of_an_evaluation(plate, tmp_path):
    model = loaded({"spectra": plate, "labels": KNOWN, "positive_class": "case"})
    again = sample_folders(4, seed=7)
    files = {name.replace("1.txt", "2.txt"): text for name, text in again.items()}
    # One in 256 strangers has a training id's mark, so these are chosen to have none.
    fingerprint = model.target.bundle.fingerprint
    for prefix in ("new", "later", "other", "further"):
        strangers = {f"{prefix}{n:02}": label for n, label in enumerate(labels(8))}
        if not fingerprint.may_hold(list(strangers)):
            break
    write(tmp_path, files | sample_folders(8, seed=5, prefix=prefix))
    known = KNOWN | strangers
    report = model.evaluate(spectra=tmp_path, labels=known)
    assert (report["n"], report["groups"]) == (16, 8)
    assert any("Left out 8 objects of 24" in each for each in report["warnings"])


CODES = [f"{uuid.UUID(int=7919**n % 2**128)}_MALDI1" for n in range(10, 26)]
RAW_HEAD = (
    '#  /data/0_A1/1/1SLin/fid\n#  x\n"mass.myspec..1..." "intensity.myspec..1..."\n'
)
BINS = "bin_index binned_intensity\n" + "".join(f"{n} {n % 9}\n" for n in range(6000))
DRUGS = ",".join(f"drug{number}" for number in range(9))


def site_files():
    files = {}
    for number, each in enumerate(spectra(16, points=1500)):
        name = f"{2017 + number % 2}/{CODES[number]}.txt"
        files[f"A/binned_6000/{name}"] = BINS
        files[f"A/preprocessed/{name}"] = "2000 1\n2001 2\n"
        files[f"A/raw/{name}"] = RAW_HEAD + as_text(each).replace("\t", " ")
    return files | {"A/id/2018/2018_clean.csv": f"code,{DRUGS}\nx{',R' * 9}\n"}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return write(tmp_path_factory.mktemp("site"), site_files()) / "A"


def test_a_site_gives_each_code_once_in_its_least_processed_form(site, tmp_path):
    extra = {"A/binned_6000/2016/lonely.txt": BINS}
    archive = write(tmp_path, {"a.tar": as_tar(extra | site_files())}) / "a.tar"
    for path in (site, site / "raw", archive):
        found = read(path)
        assert sorted(found.ids) == sorted(CODES)
        assert {each.shape for each in found.values} == {(2, 1500)}
    assert "32 files with the spectra of raw/ again" in found.reading.left_out
    (warning,) = found.warnings
    assert "'A/binned_6000/2016/lonely.txt'" in warning


def test_a_model_of_an_earlier_release_answers_for_every_form_by_its_path(site):
    found = read(site, is_for_old_model=True)
    assert len(found.ids) == 3 * len(CODES)
    assert f"2017/{CODES[0]}" in read(site / "raw", is_for_old_model=True).ids


def test_bins_are_read_as_their_masses(site):
    found = read(site / "binned_6000")
    assert found.values[0][:, [0, 1, -1]].tolist() == [[2000, 2003, 19997], [0, 1, 5]]
    assert "In 16 spectra, the points are the bins" in found.warnings[0]
    as_before = read(site / "binned_6000", is_for_old_model=True)
    assert as_before.values[0][0, -1] == 5999
    assert "Train the model again" in as_before.warnings[0]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (BINS[: BINS.index("\n5000 ")], "5000 numbers of bins"),
        (BINS.partition("\n")[2], "counts its lines"),
        (f"id,{','.join(map(str, range(20)))}\na{',1.5' * 20}\n", "counts the columns"),
    ],
    ids=["cut short", "no header", "a table"],
)
def test_other_numbers_of_bins_are_never_trained_on_as_masses(tmp_path, content, words):
    with pytest.raises(InvalidInputError, match=words):
        read(write(tmp_path, {"a.txt": content}), training=True)


def resistance(site, folder, odd):
    results = [*["R", "S"] * 7, odd, odd]
    rows = [
        (code, "Escherichia coli", f'"{result}"')
        for code, result in zip(CODES, results, strict=True)
    ]
    path = table(folder, "code,species,drug", rows)
    return {"spectra": site, "labels": path, "label_column": "drug"}


@pytest.mark.parametrize("odd", ["-", "R(1), S(1)", "I(1), R(1), S(2)", "I", "R(2)"])
def test_an_unclear_resistance_is_never_a_silent_class(site, tmp_path, odd):
    body = resistance(site, tmp_path, odd)
    with pytest.raises(InvalidInputError) as refusal:
        dry_run(**body)
    assert repr(odd) in str(refusal.value)
    leaving_out = refusal.value.questions[0]["choices"][0]
    by_code = body | {"missing_values": [odd], "unlabelled": "skip"}
    for fields in (answered(body, leaving_out), by_code):
        found = dry_run(**fields, positive_class="R")
        assert found["reading"]["classes"] == {"R": 7, "S": 7}
        assert "Left out 2 objects without a label." in found["warnings"]


def test_intermediate_is_a_class_if_the_sender_says_so(site, tmp_path):
    body = resistance(site, tmp_path, "I")
    with pytest.raises(InvalidInputError) as refusal:
        dry_run(**body)
    as_class = refusal.value.questions[0]["choices"][1]
    found = dry_run(**answered(body, as_class))
    assert found["reading"]["classes"] == {"I": 2, "R": 7, "S": 7}


@pytest.mark.parametrize(
    "classes",
    [
        list("ACDEFGHIKLMNPQRSTVWY"),
        list("SEIR"),
        ["I", "II", "III"],
        ["t(9), t(22)", "t(8), t(21)", "normal"],
    ],
)
def test_other_classes_are_not_taken_for_resistances(classes):
    vectors = np.random.default_rng(0).normal(size=(6 * len(classes), 3))
    found = dry_run(vectors=vectors, labels=classes * 6)
    assert found["reading"]["classes"] == dict.fromkeys(classes, 6)
