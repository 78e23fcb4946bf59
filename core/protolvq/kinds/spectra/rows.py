"""Spectra that stand in a request itself, or in an estimator's X."""

from collections.abc import Sequence

from protolvq.dataset.objects import Dataset
from protolvq.dataset.rows import Rows
from protolvq.dataset.values import name_of
from protolvq.errors import InvalidInputError
from protolvq.kinds.spectra.remarks import Remarks
from protolvq.kinds.spectra.spectrum import KIND, axis_of, checked_spectrum
from protolvq.kinds.spectra.zeros import with_zeros
from protolvq.measures.base import object_array


def read_rows(
    rows: Rows,
    ids: list[str] | None,
    columns: Sequence[object] | None,
    *,
    is_for_old_model: bool,
) -> Dataset:
    """Read spectra that have their own m/z, or intensities at the m/z in `columns`."""
    axis = None if columns is None else axis_of(columns)
    spectra = []
    remarks = Remarks()
    for position, row in enumerate(rows):
        name = name_of(ids, position)
        if axis and isinstance(row, list):
            spectra.append(checked_spectrum(axis, row, name))
        elif isinstance(row, dict) and row.keys() == {"mz", "intensity"}:
            spectrum = checked_spectrum(row["mz"], row["intensity"], name)
            spectra.append(with_zeros(spectrum, remarks, is_for_old_model))
        else:
            raise InvalidInputError(
                f'spectrum {name} needs the form {{"mz": [...], "intensity": [...]}}.'
            )
    if not spectra:
        raise InvalidInputError(
            "spectra: there are none. Send the m/z and the intensities of each object."
        )
    values = object_array(spectra)
    return Dataset(KIND, values, ids, None, warnings=remarks.warnings())
