"""Made-up mass spectra, and files that hold them."""

import base64

import numpy as np

MARKER = 5000
_SIGMA = 0.0015
# At half height, as a share of the mass.
PEAK_WIDTH = 2.355 * _SIGMA
# No other peak hides the marker.
_MASSES = np.append(np.random.default_rng(7).uniform(2200, 10_900, 30), MARKER)
_MASSES[:-1] += 600 * (_MASSES[:-1] > MARKER - 300)
_HEIGHTS = np.append(np.random.default_rng(8).uniform(20, 100, 30), 15)


def spectrum(is_case, rng, points=3000, ppm=0.0, gain=1.0, baseline=40.0):
    """Cases have four times as high a peak at MARKER."""
    mz = np.linspace(2000**0.5, 12_000**0.5, points) ** 2
    heights = (
        _HEIGHTS
        * rng.lognormal(0, 0.2, len(_HEIGHTS))
        * np.where(is_case & (_MASSES == MARKER), 4, 1)
    )
    peaks = heights @ np.exp(-0.5 * (np.log(mz / _MASSES[:, None]) / _SIGMA) ** 2)
    intensity = gain * (
        peaks + baseline * np.exp(-mz / 4000) + rng.normal(0, 0.5, points) + 3
    )
    return {
        "mz": (mz * (1 + ppm / 1e6)).round(4).tolist(),
        "intensity": intensity.round(3).tolist(),
    }


def spectra(size, seed=0, **options):
    rng = np.random.default_rng(seed)
    return [spectrum(row % 2 == 0, rng, **options) for row in range(size)]


def with_peak(each, mass, height):
    peak = height * np.exp(-0.5 * (np.log(np.array(each["mz"]) / mass) / _SIGMA) ** 2)
    return each | {"intensity": (each["intensity"] + peak).tolist()}


def as_text(each):
    return "".join(
        f"{mz}\t{intensity}\n"
        for mz, intensity in zip(each["mz"], each["intensity"], strict=True)
    )


def _param(accession, name, value=""):
    return (
        f'<cvParam cvRef="MS" accession="MS:{accession}" name="{name}" '
        f'value="{value}"/>'
    )


def as_mzml(scans, level=1):
    def array(values, kind):
        encoded = base64.b64encode(np.array(values, "<f8").tobytes()).decode()
        params = (
            _param(1000523, "64-bit float")
            + _param(1000576, "no compression")
            + _param(*kind)
        )
        return (
            "<binaryDataArray "
            f'encodedLength="{len(encoded)}">{params}<binary>{encoded}</binary>'
            "</binaryDataArray>"
        )

    body = "".join(
        f'<spectrum index="{i}" id="scan={i}" defaultArrayLength="{len(each["mz"])}">'
        f"{_param(1000511, 'ms level', level)}"
        f'<scanList count="1"><scan>{_param(1000016, "scan start time", i)}</scan>'
        "</scanList>"
        f'<binaryDataArrayList count="2">{array(each["mz"], (1000514, "m/z array"))}'
        f"{array(each['intensity'], (1000515, 'intensity array'))}"
        "</binaryDataArrayList></spectrum>"
        for i, each in enumerate(scans)
    )
    head = (
        '<?xml version="1.0"?><mzML xmlns="http://psi.hupo.org/ms/mzml" '
        'version="1.1.0">'
    )
    return (
        f'{head}<run id="r"><spectrumList count="{len(scans)}">{body}</spectrumList>'
        "</run></mzML>"
    )
