"""Files as mass spectrometers and their converters write them."""

import base64
import io
import tarfile
import zipfile

import numpy as np
from protolvq.io.source import Source
from protolvq.kinds.spectra.files import read_file

from tests.support.spectra import as_text, spectra

FLEX = {"DELAY": 19600, "DW": 8, "ML1": 5.4e6, "ML2": 400.0, "ML3": -0.01}
_ACCESSIONS = {
    "m/z array": 1000514,
    "intensity array": 1000515,
    "64-bit float": 1000523,
    "ms level": 1000511,
    "scan start time": 1000016,
    "no compression": 1000576,
    "zlib compression": 1000574,
}


def read(path, **options):
    return read_file(Source({"spectra": path}, **options))


def as_bytes(content):
    return content.encode() if isinstance(content, str) else content


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(as_bytes(content))
    return folder


def as_zip(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def as_tar(files, **options):
    buffer = io.BytesIO()
    options |= {"format": tarfile.GNU_FORMAT}
    with tarfile.open(fileobj=buffer, mode="w", **options) as archive:
        for name, content in files.items():
            info = tarfile.TarInfo(name)
            info.size = len(as_bytes(content))
            archive.addfile(info, io.BytesIO(as_bytes(content)))
    return buffer.getvalue()


def flex_files(folder, intensity, settings_file="acqu", **settings):
    settings = FLEX | {"TD": len(intensity)} | settings
    lines = [f"##${key}= {value} \r\n" for key, value in settings.items()]
    return {
        f"{folder}/{settings_file}": f"##TITLE= made up\r\n{''.join(lines)}##END=\r\n",
        f"{folder}/fid": np.asarray(intensity).astype("<i4").tobytes(),
    }


def sample_folders(size, seed=0, prefix="iso"):
    """Two spots for each sample, in a folder of its own. Even samples are cases."""
    files = {}
    for spot, offset in (("A1", 0), ("B1", 100)):
        for number, each in enumerate(spectra(size, seed + offset, points=1500)):
            files[f"{prefix}{number:02}/{spot}.txt"] = as_text(each)
    return files


def _param(name, value=""):
    accession = _ACCESSIONS.get(name, 1002312)
    return (
        f'<cvParam cvRef="MS" accession="MS:{accession}" name="{name}" '
        f'value="{value}"/>'
    )


def binary_array(kind, data, compressions=("no compression",)):
    terms = "".join(map(_param, ["64-bit float", *compressions, kind]))
    encoded = base64.b64encode(data).decode()
    return f"<binaryDataArray>{terms}<binary>{encoded}</binary></binaryDataArray>"


def mzml_spectrum(each, attributes, time=None, level=1, arrays=None):
    if arrays is None:
        arrays = [
            binary_array(kind, np.array(each[key], "<f8").tobytes())
            for key, kind in (("mz", "m/z array"), ("intensity", "intensity array"))
        ]
    body = _param("ms level", level)
    if time is not None:
        body += f"<scanList><scan>{_param('scan start time', time)}</scan></scanList>"
    if arrays:
        body += f"<binaryDataArrayList>{''.join(arrays)}</binaryDataArrayList>"
    length = len(each["mz"])
    return f'<spectrum {attributes} defaultArrayLength="{length}">{body}</spectrum>'


def mzml(elements):
    return (
        '<?xml version="1.0"?><mzML xmlns="http://psi.hupo.org/ms/mzml" '
        f'version="1.1.0"><run id="r"><spectrumList>{"".join(elements)}</spectrumList>'
        "</run></mzML>"
    )


def mzml_plate(by_spot):
    return mzml(
        mzml_spectrum(each, f'id="scan={number}" spotID="{spot}"')
        for number, (spot, each) in enumerate(by_spot.items())
    )


def mzxml(scans, spots=None, timed=False):
    body = ""
    for number, each in enumerate(scans):
        pairs = np.array([each["mz"], each["intensity"]], ">f8").T.tobytes()
        maldi = f'<maldi plateID="1" spotID="{spots[number]}"/>' if spots else ""
        body += (
            f'<scan num="{number + 1}" msLevel="1" peaksCount="{len(each["mz"])}" '
            f'retentionTime="PT{number if timed else 0}S">{maldi}<peaks precision="64" '
            f'byteOrder="network">{base64.b64encode(pairs).decode()}</peaks></scan>'
        )
    return (
        '<?xml version="1.0"?><mzXML xmlns="http://sashimi.sourceforge.net/'
        f'schema_revision/mzXML_3.2"><msRun>{body}</msRun></mzXML>'
    )
