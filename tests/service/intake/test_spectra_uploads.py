"""Archives and plates of spectra, as the service receives them."""

import io
import json
import os
import zipfile

import pytest
from protolvq_service.client.bodies import build_request

from tests.support.in_use import start_log
from tests.support.instruments import as_tar, mzml_plate, sample_folders, write
from tests.support.spectra import spectra
from tests.support.tables import labels

LABELS = "sample,label\n" + "".join(
    f"sérum{number:02},{label}\n" for number, label in enumerate(labels(12))
)
NAME = "plates"
LEFT_OUT = "Left out 1 file not read as a spectrum: 'résumé'."


def archive(seed):
    files = sample_folders(12, seed, prefix="sérum") | {"résumé": "notes"}
    return as_tar(files, encoding="latin-1")


def upload(api, path, options, **files):
    return api.ok(
        "POST",
        path,
        files={name: (name, content) for name, content in files.items()},
        data={"options": json.dumps(options)},
    )


@pytest.fixture(scope="module")
def job(api):
    options = {"positive_class": "case", "validation": {"folds": 2, "repeats": 1}}
    options["name"] = NAME
    accepted = upload(api, "/train", options, spectra=archive(0), labels=LABELS)
    return api.job(accepted["id"], wait=280)


def test_a_tar_with_latin1_names_trains_by_sample_and_names_what_it_skips(api, job):
    report = api.ok("GET", f"/models/{job['model']}/report")
    assert (report["n"], report["groups"]) == (24, 12)
    assert LEFT_OUT in job["warnings"]


def test_a_dry_run_and_a_prediction_name_it_too(api, job):
    options = {"positive_class": "case"}
    route = "/train?dry_run=true"
    dry_run = upload(api, route, options, spectra=archive(0), labels=LABELS)
    assert LEFT_OUT in dry_run["warnings"]
    reply = upload(api, "/predict", {"model": job["model"]}, spectra=archive(1))
    assert reply["predictions"][0]["id"] == "sérum00/A1"
    assert LEFT_OUT in reply["warnings"]


def test_an_outcome_is_not_joined_to_the_same_spot_of_another_plate(api, job):
    start_log(api, NAME)
    for seed in (1, 2):
        first, second = spectra(2, seed, points=1500)
        plate = mzml_plate({"A1": first, "A2": second})
        upload(api, "/predict", {"model": job["model"]}, spectra=plate)
    reply = api.post(f"/models/{NAME}/outcomes", json={"labels": {"A1": "case"}})
    assert "may only number the rows" in reply.json()["detail"]


def test_fhir_groups_spots_and_takes_none_for_a_patient(api, job):
    def predict(options, **files):
        systems = {"patient_system": "urn:mrn", "specimen_system": "urn:lab"}
        options |= {"model": job["model"], "fhir": systems}
        return api.post(
            "/predict",
            files={name: (name, content) for name, content in files.items()},
            data={"options": json.dumps(options)},
            headers={"Accept": "application/fhir+json"},
        )

    patients = "sample,patient\n" + "".join(
        f"sérum{number:02},P{number // 2}\n" for number in range(12)
    )
    bundle = predict({"group_column": "patient"}, spectra=archive(1), labels=patients)
    first = bundle.json()["entry"][0]["resource"]
    assert first["subject"]["identifier"]["value"] == "P0"
    assert [each["identifier"] for each in first["basis"]] == [
        {"system": "urn:lab", "value": f"{sample}/{spot}"}
        for sample in ("sérum00", "sérum01")
        for spot in ("A1", "B1")
    ]
    plate = mzml_plate(dict(zip(("A1", "A2"), spectra(2, points=1500), strict=True)))
    assert "may only be places" in predict({}, spectra=plate).text


def test_the_client_packs_a_folder_with_latin1_names_and_links(tmp_path):
    folder = write(tmp_path / "in", {os.fsdecode(b"\xe9.txt"): "1 2\n3 4\n"})
    (folder / "link").symlink_to(tmp_path)
    packed = build_request({"spectra": folder}).files["spectra"]
    assert zipfile.ZipFile(io.BytesIO(packed)).namelist() == ["link", "é.txt"]
