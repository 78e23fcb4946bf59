"""What the log keeps of an object in place of its sample."""

import zlib
from itertools import repeat
from typing import NamedTuple

import numpy as np

from protolvq.answering.answers import Answers
from protolvq.answering.identity import Identity

IN_TRAINING = 1
"""The bit of `seen` for an object whose values have a training object's mark."""
IN_RECALIBRATION = 2
"""The same for the cohort that the model was recalibrated on."""

# A sample's mark has these many bits for its values, and the rest for their names.
# That tells two samples of one patient apart, and is too little to give a value away.
_VALUE_BITS = 16
_NAME_BITS = 15


class Trace(NamedTuple):
    """One object's trace. Only an object with an id needs more than `bins`.

    Attributes
    ----------
    bins : bytes
        What drift is judged from.
    sample_mark : int or None
        A short hash of the sample, for `are_equal_samples`.
    seen : int or None
        The sum of `IN_TRAINING` and `IN_RECALIBRATION`, as far as they apply.
    is_counted : bool or None
        Whether the id may be only the object's place in its request.
    """

    bins: bytes
    sample_mark: int | None = None
    seen: int | None = None
    is_counted: bool | None = None


def traces(answers: Answers, identity: Identity) -> list[Trace]:
    """Give each answered object's trace."""
    bins = [row.tobytes() for row in answers.drift_bins()]
    if not identity.has_ids:
        return list(map(Trace, bins))
    is_counted = repeat(identity is Identity.COUNTED)
    return list(map(Trace, bins, _sample_marks(answers), _seen(answers), is_counted))


def are_equal_samples(first: int | None, second: int | None) -> bool | None:
    """Compare two samples by their marks. None where those are of other columns."""
    if first is None or second is None:
        return None
    if first >> _VALUE_BITS != second >> _VALUE_BITS:
        return None
    return first == second


def _sample_marks(answers: Answers) -> list[int]:
    if answers.values is None:
        names = answers.target.bundle.prototype_ids
        samples = answers.dissimilarities
    else:
        names = answers.objects.columns or []
        samples = answers.objects.values
        if answers.objects.totals is not None:
            # The same values of another total are another sample.
            names = [*names, "total"]
            samples = np.column_stack([samples, answers.objects.totals])
    of_names = zlib.crc32(_as_bytes(names)) % (1 << _NAME_BITS)
    of_values = (zlib.crc32(_as_bytes(row)) % (1 << _VALUE_BITS) for row in samples)
    return [of_names << _VALUE_BITS | mark for mark in of_values]


def _as_bytes(sample: object) -> bytes:
    """Spell a sample, so that equal ones are spelt alike."""
    if not isinstance(sample, np.ndarray):
        return repr(sample).encode()
    if sample.dtype == object:
        return repr(sample.tolist()).encode()
    return sample.tobytes()


def _seen(answers: Answers) -> list[int]:
    bundle = answers.target.bundle
    rows = answers.signatures
    if answers.unavailable is not None:
        # A gap has no mark.
        rows = np.nan_to_num(rows)
    seen = np.zeros(len(rows), np.int64)
    if bundle.fingerprint:
        seen[bundle.fingerprint.row_hits(rows)] = IN_TRAINING
    recalibration = bundle.evidence.recalibration
    if recalibration:
        seen[recalibration.fingerprint.row_hits(rows)] += IN_RECALIBRATION
    return list(seen.tolist())
