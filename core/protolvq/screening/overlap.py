"""Tells whether a cohort holds training objects, without keeping their ids.

An object leaves two marks, each a salted hash, in two sorted lists that cannot be paired up again.

- The mark of its row of dissimilarities to the prototypes recognises it under any id, or none. It can be computed
  only by someone who already holds the object's data.
- The mark of its id recognises it when it was measured again. This mark is so short that one in 256 of all other ids
  has it too. Trying a million record numbers therefore gives some 4,000 false hits among the true ones.

No scheme without a secret can hide the answer for one id that is already suspected, and an export has no secret.
"""

import base64
import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Annotated, NamedTuple, Self

import numpy as np
from pydantic import Field

from protolvq.dataset.arrays import Bools, Floats, Ints
from protolvq.stored import Share, Stored

_IDS_PER_MARK = 256
_ROW_MARKS = 1 << 32
_FALSE_ALARMS = 1e-3
_KEPT_BITS = 18
_MOST_CHANCE = 0.02


def _marks(items: Iterable[bytes], salt: bytes, count: int) -> Ints:
    digests = b"".join(
        hashlib.blake2b(item, digest_size=8, salt=salt).digest() for item in items
    )
    return np.asarray(np.frombuffer(digests, "<u8") % np.uint64(count), np.int64)


def _encoded(ids: Sequence[str]) -> Iterable[bytes]:
    return (name.encode(errors="replace") for name in ids)


def _rounded(rows: Floats) -> Ints:
    """One whole number per cell, the same whether the cell was kept in single or double precision."""
    fraction, exponent = np.frexp(np.asarray(rows, np.float64))
    fraction, carry = np.frexp(fraction.astype(np.float32))
    digits = (fraction * (1 << _KEPT_BITS)).astype(np.int64)
    return np.ascontiguousarray(
        digits + ((exponent + carry).astype(np.int64) << _KEPT_BITS + 1), "<i8"
    )


def _chance_of_equal_rows(cells: Ints, marks: Ints) -> float:
    """How often a new object would equal a training object by chance, as happens with small counts."""
    count = len(cells)
    repeats = np.unique(marks, return_counts=True)[1]
    ties = (np.unique(column, return_counts=True)[1] for column in cells.T)
    equal_cells = sorted(
        float((tied * (tied - 1)).sum() + 2) / (count * (count - 1) + 2)
        for tied in ties
    )
    # Columns are far from independent, so only the two most varied are multiplied.
    expected = count * (float(np.prod(equal_cells[:2])) + 1 / _ROW_MARKS)
    return min(1.0, max(float(repeats[repeats > 1].sum()) / count, expected))


def _only_number_rows(ids: Sequence[str]) -> bool:
    return any(
        set(ids) == set(map(str, range(first, first + len(ids)))) for first in (0, 1)
    )


def _beyond_chance(hits: Bools, chance: float) -> Bools:
    """The hits, or none if chance could explain all."""
    # Imported here, because loading a model has no use for it.
    from scipy.special import bdtrc

    return np.asarray(
        hits & (bdtrc(int(hits.sum()) - 1, len(hits), chance) <= _FALSE_ALARMS)
    )


class Overlap(NamedTuple):
    """Which objects have the id of a training object, and which its values."""

    by_id: Bools
    by_values: Bools


def _packed(marks: Ints) -> str:
    return base64.b64encode(np.sort(marks).astype("<u4").tobytes()).decode()


def _unpacked(marks: str) -> Ints:
    return np.frombuffer(base64.b64decode(marks, validate=True), "<u4").astype(np.int64)


@dataclass(frozen=True, eq=False)
class Fingerprint(Stored):
    """The marks of a model's training objects.

    Attributes
    ----------
    salt : str
        It follows from the training data, so equal data gives an equal model, and other data unrelated marks.
    id_marks, row_marks : str
        Sorted, in Base64. Either is empty where training had no ids, or gave no rows.
    row_chance : float
        How often an unrelated object's row has a training object's mark.
    """

    salt: Annotated[str, Field(pattern="^[0-9a-f]{32}$")]
    id_marks: str
    row_marks: str
    row_chance: Share

    @classmethod
    def fit(cls, ids: Sequence[str] | None, rows: Floats | None = None) -> Self:
        """Mark training objects by their ids, and by their dissimilarities to the model's prototypes."""
        # Every cohort has an object 1, so such ids say nothing.
        ids = (
            () if ids is None or (rows is not None and _only_number_rows(ids)) else ids
        )
        cells = np.empty((0, 0), np.int64) if rows is None else _rounded(rows)
        salt = hashlib.blake2b(
            b"\n".join([*_encoded(ids), cells.tobytes()]), digest_size=16
        ).digest()
        id_marks = _marks(_encoded(ids), salt, _IDS_PER_MARK * max(1, len(ids)))
        row_marks = _marks(map(bytes, cells), salt, _ROW_MARKS)
        chance = _chance_of_equal_rows(cells, row_marks) if len(cells) else 1.0
        return cls(salt.hex(), _packed(id_marks), _packed(row_marks), chance)

    def recognised(self, ids: Sequence[str] | None, rows: Floats) -> Overlap:
        """Mark the objects of a cohort that training saw. A few hits that chance explains count as none."""
        salt, id_marks, row_marks = (
            bytes.fromhex(self.salt),
            _unpacked(self.id_marks),
            _unpacked(self.row_marks),
        )
        by_id = np.zeros(len(rows), bool)
        by_row = np.isin(
            _marks(map(bytes, _rounded(rows)), salt, _ROW_MARKS), row_marks
        )
        if ids is not None and len(id_marks):
            by_id = np.isin(
                _marks(_encoded(ids), salt, _IDS_PER_MARK * len(id_marks)), id_marks
            )
        both = _beyond_chance(by_id & by_row, self.row_chance / _IDS_PER_MARK)
        # Where equal rows are common, as with a few categories, strangers have them too, and only ids can tell.
        is_telling = (
            self.row_chance < _MOST_CHANCE
            or not _beyond_chance(by_id, 1 / _IDS_PER_MARK).any()
        )
        return Overlap(
            both | _beyond_chance(by_id, 1 / _IDS_PER_MARK),
            both | (is_telling & _beyond_chance(by_row, self.row_chance)),
        )

    def verify(self) -> None:
        _unpacked(self.id_marks), _unpacked(self.row_marks)
