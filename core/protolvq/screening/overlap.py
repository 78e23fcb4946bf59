"""Tells whether a cohort holds training objects, without keeping their ids.

An object leaves two marks, each a salted hash, in two sorted lists that cannot be
paired up again.

- The mark of its row of dissimilarities to the prototypes recognises it under any id,
  or none. It can be computed only by someone who already holds the object's data. A
  card's totals are too few to tell objects apart, so it marks its markers' values.
- The mark of its id recognises it when it was measured again. This mark is so short
  that one in 256 of all other ids has it too. Trying a million record numbers therefore
  gives some 4,000 false hits among the true ones.

A sample whose replicates were labelled together leaves a mark among those of the ids.

No scheme without a secret can hide the answer for one id that is already suspected, and
an export has no secret.
"""

import base64
import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, NamedTuple, Self

import numpy as np
from pydantic import Field

from protolvq.dataset.arrays import Bools, Floats, Ints
from protolvq.stored import Share, Stored

# There are so many possible marks of ids for each training object. So one in this many
# of all other ids hits the mark of some training object.
_ID_MARKS_PER_OBJECT = 256
_ROW_MARKS = 1 << 32
# The leading bits of a dissimilarity that its row's mark depends on.
_KEPT_BITS = 18
# Hits count if chance gives so many of them at most this often.
_SIGNIFICANCE = 1e-3
# From this `row_chance` on, equal rows are common among strangers.
_COMMON_ROW_CHANCE = 0.02


class Overlap(NamedTuple):
    """Which objects have the id of a training object, and which its values."""

    by_id: Bools
    by_values: Bools


@dataclass(frozen=True, eq=False)
class Fingerprint(Stored):
    """The marks of a model's training objects.

    Attributes
    ----------
    salt : str
        It follows from the training data, so equal data gives an equal model, and other
        data unrelated marks.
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
    def fit(
        cls,
        ids: Sequence[str] | None,
        rows: Floats | None = None,
        samples: Sequence[str] | None = None,
    ) -> Self:
        """Mark training objects by their ids, and by their rows of dissimilarities.

        `rows` is objects x prototypes. `samples` names what each is a replicate of.
        """
        # Every cohort has an object 1, so such ids say nothing.
        if ids is None or (rows is not None and _only_number_rows(ids)):
            ids = ()
        cells = np.empty((0, 0), np.int64) if rows is None else _rounded(rows)
        salt = _salt(ids, cells)
        marked = [*ids, *_telling_samples(samples or (), ids)]
        id_marks = _id_marks(marked, salt, n_training=max(1, len(marked)))
        row_marks = _row_marks(cells, salt)
        row_chance = _chance_of_equal_rows(cells, row_marks) if len(cells) else 1.0
        return cls(
            salt=salt.hex(),
            id_marks=_packed(id_marks),
            row_marks=_packed(row_marks),
            row_chance=row_chance,
        )

    def recognised(
        self,
        ids: Sequence[str] | None,
        rows: Floats,
        samples: Sequence[str] | None = None,
    ) -> Overlap:
        """Mark the objects of a cohort that training saw.

        A few hits that chance explains count as none. Chance seldom gives one object
        both kinds of hit, so those are tested by themselves too. A new replicate of a
        training sample counts as known by its id.
        """
        overlap = self.recognised_from(ids, self.row_hits(rows))
        if samples is None:
            return overlap
        # Replicates hit or miss together, so each sample is one trial.
        names, codes = np.unique(samples, return_inverse=True)
        hits = self._id_hits(names.tolist(), len(names))
        by_sample = _beyond_chance(hits, 1 / _ID_MARKS_PER_OBJECT)
        return overlap._replace(by_id=overlap.by_id | by_sample[codes])

    def recognised_from(self, ids: Sequence[str] | None, row_hits: Bools) -> Overlap:
        """Do what `recognised` does, from what `row_hits` gave for the rows."""
        id_hits = self._id_hits(ids, len(row_hits))
        chance_of_both = self.row_chance / _ID_MARKS_PER_OBJECT
        by_both = _beyond_chance(id_hits & row_hits, chance_of_both)
        by_id = _beyond_chance(id_hits, 1 / _ID_MARKS_PER_OBJECT)
        by_row = _beyond_chance(row_hits, self.row_chance)
        # Where equal rows are common, as with a few categories, strangers have them
        # too, and only ids can tell.
        if self.row_chance >= _COMMON_ROW_CHANCE and by_id.any():
            return Overlap(by_id=by_both | by_id, by_values=by_both)
        return Overlap(by_id=by_both | by_id, by_values=by_both | by_row)

    def may_hold(self, ids: Sequence[str]) -> bool:
        """Tell whether any id has a training mark. One in 256 strangers has too."""
        return bool(self._id_hits(ids, len(ids)).any())

    def _id_hits(self, ids: Sequence[str] | None, n_objects: int) -> Bools:
        trained = _unpacked(self.id_marks)
        if ids is None or not len(trained):
            return np.zeros(n_objects, bool)
        marks = _id_marks(ids, bytes.fromhex(self.salt), n_training=len(trained))
        return np.isin(marks, trained)

    @cached_property
    def _sorted_row_marks(self) -> Ints:
        return np.sort(_unpacked(self.row_marks))

    def row_hits(self, rows: Floats) -> Bools:
        """Mark the rows that have a training object's mark, if only by chance."""
        trained = self._sorted_row_marks
        if not len(trained):
            return np.zeros(len(rows), bool)
        marks = _row_marks(_rounded(rows), bytes.fromhex(self.salt))
        closest = trained.take(trained.searchsorted(marks), mode="clip")
        return np.asarray(closest == marks)

    def has_same_rows(self, rows: Floats) -> bool:
        """Tell whether these are the training objects' rows, each as often.

        Where equal rows are common, no single one tells a training object, but all of
        them together do.
        """
        trained = self._sorted_row_marks
        if len(rows) != len(trained):
            return False
        marks = _row_marks(_rounded(rows), bytes.fromhex(self.salt))
        return np.array_equal(np.sort(marks), trained)

    def verify(self) -> None:
        """Refuse marks that cannot be unpacked."""
        _unpacked(self.id_marks)
        _unpacked(self.row_marks)


def _only_number_rows(ids: Sequence[str]) -> bool:
    """Tell ids that are the numbers from 0 or from 1, in any order."""
    for first in (0, 1):
        if set(ids) == {str(first + row) for row in range(len(ids))}:
            return True
    return False


def _telling_samples(samples: Sequence[str], ids: Sequence[str]) -> list[str]:
    """Give the samples that are no ids. Those numbered 1, 2... say nothing."""
    distinct = list(set(samples))
    return [] if _only_number_rows(distinct) else list(set(distinct) - set(ids))


def _encoded(ids: Sequence[str]) -> Iterable[bytes]:
    return (name.encode(errors="replace") for name in ids)


def _salt(ids: Sequence[str], cells: Ints) -> bytes:
    training_data = b"\n".join([*_encoded(ids), cells.tobytes()])
    return hashlib.blake2b(training_data, digest_size=16).digest()


def _id_marks(ids: Sequence[str], salt: bytes, n_training: int) -> Ints:
    return _marks(_encoded(ids), salt, _ID_MARKS_PER_OBJECT * n_training)


def _row_marks(cells: Ints, salt: bytes) -> Ints:
    return _marks(map(bytes, cells), salt, _ROW_MARKS)


def _marks(items: Iterable[bytes], salt: bytes, n_possible: int) -> Ints:
    """Hash each item to a whole number below `n_possible`."""
    digests = b"".join(
        hashlib.blake2b(item, digest_size=8, salt=salt).digest() for item in items
    )
    hashes = np.frombuffer(digests, "<u8")
    return np.asarray(hashes % np.uint64(n_possible), np.int64)


def _rounded(rows: Floats) -> Ints:
    """Give one whole number per cell, made of its exponent and its leading bits.

    It is the same whether the cell was kept in single or double precision.
    """
    # cell = fraction * 2 ** exponent. Only the fraction is rounded to single precision,
    # so no cell overflows. If it rounds up to 1, that carries into the exponent.
    fraction, exponent = np.frexp(np.asarray(rows, np.float64))
    fraction, carry = np.frexp(fraction.astype(np.float32))
    leading_bits = (fraction * (1 << _KEPT_BITS)).astype(np.int64)
    # One bit more leaves room for the sign.
    cells = (exponent + carry).astype(np.int64) << (_KEPT_BITS + 1)
    cells += leading_bits
    return np.ascontiguousarray(cells, "<i8")


def _chance_of_equal_rows(cells: Ints, marks: Ints) -> float:
    """Estimate how often a new object would equal a training object by chance.

    That happens with small counts. This gives the larger of two estimates: the share of
    training objects that equal another, and what the ties within columns predict.
    """
    n_objects = len(cells)
    _, mark_counts = np.unique(marks, return_counts=True)
    observed = float(mark_counts[mark_counts > 1].sum()) / n_objects

    tie_chances = sorted(_chance_of_tie(column) for column in cells.T)
    # Columns are far from independent, so only the two most varied are multiplied.
    equal_row = float(np.prod(tie_chances[:2]))
    hash_collision = 1 / _ROW_MARKS
    expected = n_objects * (equal_row + hash_collision)
    return min(1.0, max(observed, expected))


def _chance_of_tie(column: Ints) -> float:
    """Give the share of all pairs of objects that are equal in a column."""
    _, counts = np.unique(column, return_counts=True)
    # Each pair counts in both orders. One more tied pair keeps the share above 0.
    tied_pairs = (counts * (counts - 1)).sum() + 2
    all_pairs = len(column) * (len(column) - 1) + 2
    return float(tied_pairs) / all_pairs


def _beyond_chance(hits: Bools, chance: float) -> Bools:
    """Give the hits, or none if chance could explain all: a one-sided binomial test."""
    # Imported here, because loading a model has no use for it.
    from scipy.special import bdtrc

    # bdtrc(k - 1, n, p) is the probability of k or more hits in n trials.
    p_value = bdtrc(int(hits.sum()) - 1, len(hits), chance)
    return np.asarray(hits & (p_value <= _SIGNIFICANCE))


def _packed(marks: Ints) -> str:
    in_order = np.sort(marks).astype("<u4")
    return base64.b64encode(in_order.tobytes()).decode()


def _unpacked(marks: str) -> Ints:
    content = base64.b64decode(marks, validate=True)
    return np.frombuffer(content, "<u4").astype(np.int64)
