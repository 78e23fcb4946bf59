"""Bruker flex folders: their calibrations and their layouts."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from protolvq.errors import InvalidInputError

from tests.support.data import shared
from tests.support.instruments import FLEX, flex_files, read, write

SPOT = "s1/0_A1/1/1SLin"
POINTS = np.arange(400) % 7 + 1
TIMES = FLEX["DELAY"] + FLEX["DW"] * np.arange(400)


def ntbcal(numbers, kind="V1.0CTOF2"):
    return (
        "<V3.0CCalibrator 12 1 0 0 V1.0CHPCData Order 0 vCoeff V1.0VectorDouble 0 c2 0 "
        f"c0 0 minMass 0 maxMass 0 bUse 0 endCHPCData {kind}CalibrationConstants "
        f"{numbers} {kind}CalibrationConstants 0 0 0 0 0 0 0 -1  >"
    )


CUBIC = ntbcal("19600 8 400 5400000 -0.01 -2e-004 -2 2")


def masses_by_roots(times, ml2, ml1, ml3, cubic, offset):
    """As readBrukerFlexData defines them: by the cubic's smallest positive root."""
    masses = []
    for time in times:
        roots = np.roots([cubic, ml3, (1e12 / ml1) ** 0.5, ml2 - time])
        root = min(each.real for each in roots if not each.imag and each.real > 0)
        masses.append(root**2 - offset)
    return np.array(masses)


def one(folder, options=None, **settings):
    return read(write(folder, flex_files(SPOT, POINTS, **settings)), **options or {})


@given(
    ml3=st.integers(-50, 50).map(lambda number: number / 1000),
    cubic=st.integers(-30, 30).map(lambda number: number / 1e5),
    offset=st.integers(-40, 40),
)
def test_cubic_masses_are_the_polynomials_roots(tmp_path, ml3, cubic, offset):
    found = one(tmp_path, NTBCal=ntbcal(f"19600 8 410 5.3e6 {ml3} {cubic} {offset} 2"))
    expected = masses_by_roots(TIMES, 410, 5.3e6, ml3, cubic, offset)
    np.testing.assert_allclose(found.values[0], [expected, POINTS], rtol=1e-7)
    assert not found.warnings


def test_a_real_instruments_strong_cubic_term_and_early_points(tmp_path):
    """The constants are those of the example in readBrukerFlexData's manual."""
    constants = (3884.8682392, 1164156.99988, 6.16824746898, -0.0630836716, -34.3623085)
    text = ntbcal(f"48 0.25 {' '.join(map(str, constants))} 2")
    found = one(tmp_path, DELAY=48, DW=200, NTBCal=text.replace(" 6.1", "\r\n6.1"))
    times = 48 + 200 * np.arange(400)
    expected = masses_by_roots(times[times > constants[0]], *constants)
    np.testing.assert_allclose(found.values[0][0], expected, rtol=1e-7)


def test_the_usual_ntbcal_changes_nothing(tmp_path):
    usual = ntbcal("19600 8 400 5400000 -0.01 2", kind="V3.0CTOF")
    expected = masses_by_roots(TIMES, 400, 5.4e6, -0.01, 0, 0)
    np.testing.assert_allclose(one(tmp_path, NTBCal=usual).values[0][0], expected, 1e-7)


HPC = {
    "HPClUse": "yes",
    "HPClOrd": 2,
    "HPClBLo": 2100,
    "HPClBHi": 2400,
    "HPCStr": "< V1.0CHPCData  Order 2 vCoeff V1.0VectorDouble 3 -0.5 0.001 -7e-008  "
    "c2 -0.04 c0 237.6 minMass 2100 maxMass 2400 bUse 1 endCHPCData >",
}


def test_high_precision_calibration_corrects_the_masses_within_its_limits(tmp_path):
    plain = masses_by_roots(TIMES, 400, 5.4e6, -0.01, 0, 0)
    expected = [
        mass - (-0.5 + 0.001 * mass - 7e-8 * mass**2) if 2100 <= mass <= 2400 else mass
        for mass in plain
    ]
    found = one(tmp_path, **HPC)
    np.testing.assert_allclose(found.values[0][0], sorted(expected), rtol=1e-7)
    unused = one(tmp_path, **HPC | {"HPClUse": "no"})
    np.testing.assert_allclose(unused.values[0][0], plain, rtol=1e-7)


@pytest.mark.parametrize("settings", [{"NTBCal": CUBIC}, HPC])
def test_a_model_of_an_earlier_release_keeps_its_masses_and_says_so(tmp_path, settings):
    old = {"is_for_old_model": True}
    plain = one(tmp_path, old)
    found = one(tmp_path, old, **settings)
    assert found.values[0].tolist() == plain.values[0].tolist()
    assert not plain.warnings
    assert "Train the model again" in found.warnings[0]


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"NTBCal": ntbcal("1 2 3", kind="V1.0CLift2")}, "unknown kind 'Lift2'"),
        ({"NTBCal": ntbcal("19600 8 400 5400000 -0.01")}, "damaged"),
        ({"NTBCal": ntbcal("0 0 0 0 0 0 0 -1")}, "damaged"),
        ({"NTBCal": ntbcal("19600 8 400 5400000 0 -0.5 0 2")}, "no mass"),
        (HPC | {"HPCStr": "<>"}, "no coefficients"),
        ({"SPType": 2}, "fragments"),
        ({"TLift": 3.5}, "fragments"),
        ({"TD": 405}, "cut short: it has 400 of 405"),
    ],
)
def test_masses_that_cannot_be_told_are_refused(tmp_path, settings, words):
    with pytest.raises(InvalidInputError, match=f"s1/0_A1/1.*{words}"):
        one(tmp_path, **settings)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"NTBCal": ntbcal("1 2 3", kind="V1.0CLift2")}, "Train the model again"),
        (HPC | {"HPCStr": "<>"}, "Train the model again"),
        ({"SPType": 2}, "fragments"),
    ],
)
def test_a_model_of_an_earlier_release_warns_of_them(tmp_path, settings, words):
    old = {"is_for_old_model": True}
    found = one(tmp_path, old, **settings)
    assert found.values[0].tolist() == one(tmp_path, old).values[0].tolist()
    assert words in found.warnings[0]


def test_a_fid_that_ends_a_little_early_is_read_with_a_warning(tmp_path):
    whole = one(tmp_path)
    found = one(tmp_path, TD=404)
    assert found.values[0].tolist() == whole.values[0].tolist()
    assert "a few points less than its TD" in found.warnings[0]
    fid = tmp_path / SPOT / "fid"
    fid.write_bytes(fid.read_bytes()[:-1])
    with pytest.raises(InvalidInputError, match="cut short"):
        read(tmp_path)


def test_acqus_stands_in_for_acqu(tmp_path):
    expected = one(tmp_path / "a").values[0].tolist()
    alone = one(tmp_path / "b", settings_file="acqus")
    both = one(tmp_path / "b")
    for found in (alone, both):
        assert (found.ids, found.values[0].tolist()) == (["s1/0_A1/1"], expected)
        assert not found.warnings
    assert read(tmp_path / "b" / SPOT / "acqus").values[0].tolist() == expected

    differing = one(tmp_path / "b", settings_file="acqus", ML2=500)
    assert differing.values[0].tolist() == expected
    assert "acqu and acqus differ" in differing.warnings[0]
    (tmp_path / "b" / SPOT / "fid").unlink()
    with pytest.raises(InvalidInputError, match="only its acqu and acqus"):
        read(tmp_path / "b")


@pytest.mark.parametrize(
    ("folders", "ids"),
    [
        ([SPOT, "s1/0_A2/1/1SLin"], ["s1/0_A1/1", "s1/0_A2/1"]),
        (["s1/0_A1_1SLin", "s2/0_A2_1SLin"], ["s1", "s2"]),
        (["s1/0_A1_1SLin", "s1/0_A2_1SLin"], ["s1/0_A1_1SLin", "s1/0_A2_1SLin"]),
        (["0_A1_1SLin", "0_A2_1SLin"], ["0_A1_1SLin", "0_A2_1SLin"]),
    ],
)
def test_an_id_keeps_the_last_folder_only_where_it_is_needed(tmp_path, folders, ids):
    for number, folder in enumerate(folders):
        write(tmp_path, flex_files(folder, POINTS + number))
    found = read(tmp_path)
    assert found.ids == ids
    assert [each[1, 0] for each in found.values] == [1, 2]


def test_brukers_further_files_are_counted_without_a_warning(tmp_path):
    further = {f"{SPOT}/sptype": "tof", f"{SPOT}/pdata/1/1r": "x"}
    found = one(write(tmp_path, further))
    assert found.reading.left_out == ["2 further files in Bruker folders"]
    assert not found.warnings


def test_the_shared_cubic_spectra_have_the_masses_of_their_ntbcal():
    found = read(shared("cases/spectra/bruker-cubic/new"))
    expected = masses_by_roots([19600, 51596], 400, 5.4e6, -0.01, -0.0002, -2)
    np.testing.assert_allclose(found.values[0][0, [0, -1]], expected, rtol=1e-7)
