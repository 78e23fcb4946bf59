"""mzML and mzXML: plates, the names of their spots, empty spots, and numpress."""

import zlib

import numpy as np
import pynumpress
import pytest
from hypothesis import given
from hypothesis import strategies as st
from protolvq.api import dry_run
from protolvq.errors import InvalidInputError
from protolvq.kinds.spectra import numpress

from tests.support.instruments import (
    binary_array,
    mzml,
    mzml_plate,
    mzml_spectrum,
    mzxml,
    read,
    write,
)
from tests.support.models import loaded
from tests.support.spectra import spectra
from tests.support.tables import labels

EMPTY = {"mz": [], "intensity": []}
LINEAR = "MS-Numpress linear prediction compression"
LOGGED = "MS-Numpress short logged float compression"
COUNTS = "MS-Numpress positive integer compression"


def tiny(number):
    return {"mz": [100, 200, 300], "intensity": [number, 5, 6]}


def plate(folder, content, **options):
    return read(write(folder, {"plate.mzML": content}) / "plate.mzML", **options)


@pytest.mark.parametrize("size", [96, 384])
def test_a_plate_is_read_whole_and_in_order(tmp_path, size):
    scans = [tiny(number) for number in range(size)]
    numbered = [f"plate#{number + 1}" for number in range(size)]
    spots = [f"{'PONMLKJIHGFEDCBA'[n // 24]}{n % 24 + 1}" for n in range(size)]
    timed = mzml(
        mzml_spectrum(each, f'id="scan={n}" spotID="{spots[n]}"', time=n)
        for n, each in enumerate(scans)
    )
    unnamed = mzml(
        mzml_spectrum(each, f'id="scan={n}"') for n, each in enumerate(scans)
    )
    for content, ids in [
        (timed, spots),
        (mzxml(scans, spots, timed=True), spots),
        (unnamed, numbered),
        (mzxml(scans), numbered),
    ]:
        found = plate(tmp_path, content)
        assert found.ids == ids
        assert [each[1, 0] for each in found.values] == list(range(size))


@pytest.mark.parametrize(
    "content",
    [
        mzml(mzml_spectrum(tiny(n), f'id="S{n}"', time=n) for n in range(96)),
        mzml(mzml_spectrum(tiny(n), f'id="{n}" spotID="A1"', time=n) for n in range(9)),
        mzxml([tiny(n) for n in range(96)], timed=True),
        mzxml([tiny(n) for n in range(1537)]),
    ],
    ids=["mzML", "one spot", "mzXML", "larger than a plate"],
)
def test_a_run_over_time_is_refused(tmp_path, content):
    with pytest.raises(InvalidInputError, match="LC-MS"):
        plate(tmp_path, content)


@pytest.mark.parametrize(
    ("attributes", "ids"),
    [
        (['id="iso07"', 'id="iso03"'], ["iso07", "iso03"]),
        (['id="a" spotID="007"', 'id="b" spotID="1.50"'], ["007", "1.50"]),
        (['id="1"', 'id="2"'], ["plate#1", "plate#2"]),
        (['id="iso07"', 'id="scan=2"'], ["plate#1", "plate#2"]),
        (['spotID="A1"', 'spotID="A1"'], ["plate#1", "plate#2"]),
        (['spotID="A1"', 'spotID="B1"', 'spotID="A1"'], ["A1#1", "B1", "A1#2"]),
        (['id="iso07"'], ["plate"]),
    ],
)
def test_spots_go_by_their_names(tmp_path, attributes, ids):
    content = mzml(mzml_spectrum(tiny(1), each) for each in attributes)
    assert plate(tmp_path, content).ids == ids


def test_two_plates_in_a_collection_keep_their_spots_apart(tmp_path):
    content = mzml_plate({"A1": tiny(1), "A2": tiny(2)})
    found = read(write(tmp_path, {"p.mzML": content, "q.mzML": content}))
    assert found.ids == ["p/A1", "p/A2", "q/A1", "q/A2"]


WELLS = [f"{row}{column}" for column in range(1, 13) for row in "BA"]


def test_a_plate_in_a_collection_keeps_the_order_of_its_file(tmp_path):
    content = mzml_plate({well: tiny(n) for n, well in enumerate(WELLS)})
    alone = plate(tmp_path, content)
    found = read(write(tmp_path, {"a.txt": "1 2\n3 4\n", "z.txt": "1 2\n3 4\n"}))
    assert alone.ids == WELLS
    assert found.ids == ["a", *(f"plate/{well}" for well in WELLS), "z"]


@pytest.mark.parametrize(
    ("options", "ids"),
    [
        ({"is_for_old_model": True}, ["plate#1", "plate#2"]),
        ({"known_ids": {"plate#2"}}, ["plate#1", "plate#2"]),
        ({"known_ids": {"B1", "A1"}, "is_for_old_model": True}, ["B1", "A1"]),
    ],
)
def test_spots_keep_the_numbers_that_an_earlier_release_gave(tmp_path, options, ids):
    content = mzml_plate({"B1": tiny(0), "A1": tiny(1)})
    assert plate(tmp_path, content, **options).ids == ids
    assert read(tmp_path, **options).ids == ids


def test_a_fuller_plate_is_not_taken_to_overlap_by_its_wells(tmp_path):
    def cohort(name, size, seed):
        by_well = dict(zip(WELLS, spectra(size, seed, points=1500), strict=False))
        path = write(tmp_path, {name: mzml_plate(by_well)}) / name
        return {"spectra": path, "labels": labels(size)}

    model = loaded(cohort("a.mzML", 12, seed=0) | {"positive_class": "case"})
    report = model.evaluate(**cohort("b.mzML", 24, seed=1))
    assert report["n"] == 24
    assert any("taken for other patients" in each for each in report["warnings"])


def test_fragments_beside_a_spectrum_are_counted(tmp_path):
    scans = [mzml_spectrum(tiny(1), f'id="{n}"', level=n) for n in (1, 2, 3)]
    found = plate(tmp_path, mzml(scans))
    assert found.ids == ["plate"]
    assert "In 2 spectra, the peaks are fragments" in found.warnings[0]


@pytest.mark.parametrize(
    "content",
    [
        mzml_plate({"A1": tiny(1), "A2": EMPTY}),
        mzml(
            [
                mzml_spectrum(tiny(1), 'id="A1"'),
                mzml_spectrum(EMPTY, 'id="A2"', arrays=[]),
            ]
        ),
        mzxml([tiny(1), EMPTY], ["A1", "A2"]),
        mzxml([tiny(1), {"mz": [0], "intensity": [0]}], ["A1", "A2"]),
    ],
    ids=["mzML", "no arrays", "mzXML", "one point at zero"],
)
def test_an_empty_spot_is_marked_and_the_others_are_read(tmp_path, content):
    found = plate(tmp_path, content)
    assert found.ids == ["A1", "A2"]
    assert found.values[0].tolist() == [[100, 200, 300], [1, 5, 6]]
    assert list(found.unusable) == [1]


def test_a_spot_that_lost_its_points_is_not_taken_for_empty(tmp_path):
    content = mzml([mzml_spectrum(tiny(1), 'id="A1"', arrays=[])])
    with pytest.raises(InvalidInputError, match=r"'A1' of 'plate.mzML' lacks its 3"):
        plate(tmp_path, content)


def test_an_empty_spot_needs_no_label_and_gets_a_row_that_says_so(tmp_path):
    names = [f"iso{letter}" for letter in "abcdefghijkl"]
    by_spot = {"blank": EMPTY} | dict(zip(names, spectra(12), strict=True))
    path = write(tmp_path, {"p.mzML": mzml_plate(by_spot)}) / "p.mzML"
    known = dict(zip(names, labels(12), strict=True))
    body = {"spectra": path, "labels": known, "positive_class": "case"}
    assert any("'blank'. It is empty" in each for each in dry_run(**body)["warnings"])

    blank, *others = loaded(body).predict(spectra=path, explain=True)["predictions"]
    assert (blank["id"], blank["reason"]) == ("blank", "outlier")
    assert "It is empty" in blank["reason_detail"]
    assert {each["id"]: each["label"] for each in others} == known


def packed(encode, *arguments):
    return np.asarray(encode(*arguments), np.uint8)


@given(st.lists(st.floats(50, 20_000), min_size=3, max_size=60))
def test_numpress_is_decoded_as_its_authors_library_does(numbers):
    values = np.array(numbers)
    linear = packed(pynumpress.encode_linear, values, 20_000.0)
    logged = packed(pynumpress.encode_slof, values, 6000.0)
    counts = packed(pynumpress.encode_pic, (values - 50) ** 2)
    for data, ours, theirs in [
        (linear, numpress.decode_linear, pynumpress.decode_linear),
        (logged, numpress.decode_logged, pynumpress.decode_slof),
        (counts, numpress.decode_positive_integers, pynumpress.decode_pic),
    ]:
        np.testing.assert_allclose(ours(data.tobytes()), theirs(data), rtol=1e-12)


def test_numpress_gives_the_examples_of_its_specification():
    """It writes 0 as 8, -1 as f f, 23 as 6 7 1 and 2047 as 5 f f 7."""
    found = numpress.decode_positive_integers(bytes.fromhex("8ff6715ff7"))
    assert found.tolist() == [0, 2**32 - 1, 23, 2047]


def with_numpress(each, intensity_term, zipping="", cut=None):
    mz, intensity = np.array(each["mz"]), np.array(each["intensity"]).round()
    data = {
        LINEAR: packed(pynumpress.encode_linear, mz, 1e5),
        LOGGED: packed(pynumpress.encode_slof, intensity, 9000.0),
        COUNTS: packed(pynumpress.encode_pic, intensity),
    }
    arrays = []
    for kind, term in (("m/z array", LINEAR), ("intensity array", intensity_term)):
        content = data[term].tobytes()[:cut]
        terms = {
            "": [term],
            "one term": [f"{term} followed by zlib compression"],
            "two terms": [term, "zlib compression"],
        }[zipping]
        content = zlib.compress(content) if zipping else content
        arrays.append(binary_array(kind, content, terms))
    return mzml([mzml_spectrum(each, 'id="a"', arrays=arrays)])


@pytest.mark.parametrize("zipping", ["", "one term", "two terms"])
@pytest.mark.parametrize("term", [LOGGED, COUNTS])
def test_a_file_with_numpress_is_read(tmp_path, term, zipping):
    (each,) = spectra(1)
    mz, intensity = plate(tmp_path, with_numpress(each, term, zipping)).values[0]
    np.testing.assert_allclose(mz, each["mz"], rtol=1e-7)
    np.testing.assert_allclose(intensity, np.round(each["intensity"]), rtol=2e-4)


@given(cut=st.integers(1, 200))
def test_numpress_that_is_cut_short_is_refused(tmp_path, cut):
    (each,) = spectra(1, points=300)
    with pytest.raises(InvalidInputError, match=r"plate\.mzML"):
        plate(tmp_path, with_numpress(each, COUNTS, cut=cut))
