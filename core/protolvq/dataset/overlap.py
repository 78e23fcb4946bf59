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
from typing import Self

import numpy as np

from protolvq.dataset import stored
from protolvq.dataset.arrays import Bools, Floats, Ints
from protolvq.dataset.stored import Document

_IDS_PER_MARK = 256
_ROW_MARKS = 1 << 32
_FALSE_ALARMS = 1e-3
_KEPT_BITS = 18


def _marks(items: Iterable[bytes], salt: bytes, count: int) -> Ints:
    digests = b"".join(hashlib.blake2b(item, digest_size=8, salt=salt).digest() for item in items)
    return np.asarray(np.frombuffer(digests, "<u8") % np.uint64(count), np.int64)


def _encoded(ids: Sequence[str]) -> Iterable[bytes]:
    return (name.encode(errors="replace") for name in ids)


def _rounded(rows: Floats) -> Ints:
    """One whole number per cell, the same whether the cell was kept in single or double precision."""
    fraction, exponent = np.frexp(np.asarray(rows, np.float64))
    fraction, carry = np.frexp(fraction.astype(np.float32))
    digits = (fraction * (1 << _KEPT_BITS)).astype(np.int64)
    return np.ascontiguousarray(digits + ((exponent + carry).astype(np.int64) << _KEPT_BITS + 1), "<i8")


def _chance_of_equal_rows(cells: Ints, marks: Ints) -> float:
    """How often a new object would equal a training object by chance, as happens with small counts."""
    count = len(cells)
    repeats = np.unique(marks, return_counts=True)[1]
    ties = (np.unique(column, return_counts=True)[1] for column in cells.T)
    equal_cells = sorted(float((tied * (tied - 1)).sum() + 2) / (count * (count - 1) + 2) for tied in ties)
    # Columns are far from independent, so only the two most varied are multiplied.
    expected = count * (float(np.prod(equal_cells[:2])) + 1 / _ROW_MARKS)
    return min(1.0, max(float(repeats[repeats > 1].sum()) / count, expected))


def _only_number_rows(ids: Sequence[str]) -> bool:
    return any(set(ids) == set(map(str, range(first, first + len(ids)))) for first in (0, 1))


def _beyond_chance(hits: Bools, chance: float) -> int:
    """The number of hits that chance does not explain, or 0 if it could explain all."""
    # Imported here, because loading a model has no use for it.
    from scipy.special import bdtrc

    found = int(hits.sum())
    if not found or bdtrc(found - 1, len(hits), chance) > _FALSE_ALARMS:
        return 0
    return max(1, round((found - chance * len(hits)) / (1 - chance)))


def _packed(marks: Ints) -> str:
    return base64.b64encode(marks.astype("<u4").tobytes()).decode()


def _unpacked(source: Document, name: str) -> Ints:
    return np.frombuffer(base64.b64decode(stored.typed(source, name, str), validate=True), "<u4").astype(np.int64)


@dataclass(frozen=True, eq=False)
class Fingerprint:
    """The marks of a model's training objects.

    Attributes
    ----------
    salt : bytes
        It follows from the training data, so equal data gives an equal model, and other data unrelated marks.
    id_marks, row_marks : ndarray
        Sorted. Either is empty where training had no ids, or gave no rows.
    row_chance : float
        How often an unrelated object's row has a training object's mark.
    """

    salt: bytes
    id_marks: Ints
    row_marks: Ints
    row_chance: float

    @classmethod
    def fit(cls, ids: Sequence[str] | None, rows: Floats | None = None) -> Self:
        """Mark training objects by their ids, and by their dissimilarities to the model's prototypes."""
        # Every cohort has an object 1, so such ids say nothing.
        ids = () if ids is None or (rows is not None and _only_number_rows(ids)) else ids
        cells = np.empty((0, 0), np.int64) if rows is None else _rounded(rows)
        salt = hashlib.blake2b(b"\n".join([*_encoded(ids), cells.tobytes()]), digest_size=16).digest()
        id_marks = _marks(_encoded(ids), salt, _IDS_PER_MARK * max(1, len(ids)))
        row_marks = _marks(map(bytes, cells), salt, _ROW_MARKS)
        chance = _chance_of_equal_rows(cells, row_marks) if len(cells) else 1.0
        return cls(salt, np.sort(id_marks), np.sort(row_marks), chance)

    def count(self, ids: Sequence[str] | None, rows: Floats | None = None) -> tuple[int, int]:
        """Estimate how many objects of a cohort have a training object's id, and how many its values."""
        by_id = by_row = np.zeros(0, bool)
        if ids is not None and len(self.id_marks):
            by_id = np.isin(_marks(_encoded(ids), self.salt, _IDS_PER_MARK * len(self.id_marks)), self.id_marks)
        if rows is not None and len(self.row_marks):
            by_row = np.isin(_marks(map(bytes, _rounded(rows)), self.salt, _ROW_MARKS), self.row_marks)
        both = _beyond_chance(by_id & by_row, self.row_chance / _IDS_PER_MARK) if len(by_id) == len(by_row) else 0
        return max(both, _beyond_chance(by_id, 1 / _IDS_PER_MARK)), max(both, _beyond_chance(by_row, self.row_chance))

    def warnings(self, ids: Sequence[str] | None, rows: Floats | None = None) -> list[str]:
        """Warn if a cohort overlaps the training data."""
        same_ids, same_values = self.count(ids, rows)
        if not (same_ids or same_values):
            return []
        size = len(rows) if rows is not None else len(ids or ())
        evidence = " and ".join(name for name, found in (("ids", same_ids), ("values", same_values)) if found)
        return [
            f"This cohort overlaps the training data: going by their {evidence}, the model was trained on about "
            f"{max(same_ids, same_values)} of these {size} objects. The figures are therefore too good. Leave those "
            "objects out, or read the model's cross-validated report."
            + ("" if same_values else " If two studies only use the same ids for different patients, all is well.")
        ]

    def write(self) -> Document:
        """Give the stored form."""
        return {
            "salt": self.salt.hex(),
            "id_marks": _packed(self.id_marks),
            "row_marks": _packed(self.row_marks),
            "row_chance": self.row_chance,
        }

    @classmethod
    def read(cls, source: Document) -> Self:
        """Check and open the stored form."""
        salt = bytes.fromhex(stored.typed(source, "salt", str))
        stored.require(len(salt) == hashlib.blake2b.SALT_SIZE, "salt")
        marks = _unpacked(source, "id_marks"), _unpacked(source, "row_marks")
        return cls(salt, *marks, stored.number(source, "row_chance", 0, 1))
