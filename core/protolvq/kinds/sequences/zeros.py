"""What 0 means in an allele profile.

Typing schemes number alleles from 1 and write 0 for none, but 0 is also a genotype and
a number of repeats.
"""

from dataclasses import replace
from typing import Literal

import numpy as np

from protolvq.dataset.objects import Dataset
from protolvq.dataset.options import ZeroAllele
from protolvq.errors import asking, choice, question
from protolvq.kinds.sequences.measures import Hamming

ZeroMeaning = ZeroAllele | Literal["unseen"]
"""It is unseen where training had no 0, and the sender did not say."""

_ZERO = "0"
_GENOTYPES = {"", "0", "1", "2"}
_IN_WORDS = {"missing": "a missing locus", "allele": "an allele"}


def with_zero_meaning(objects: Dataset, stated: ZeroAllele | None) -> Dataset:
    """Note what 0 means in training profiles, as far as the sender or the table says.

    Where neither does, it stays the value that it is. That is what an estimator goes
    by, while a request is asked in `screened_for_zeros`.
    """
    meaning: ZeroMeaning = stated or "allele"
    is_open = False
    if stated is None and not _count_with_zero(objects.values):
        meaning = "unseen"
    elif stated is None:
        is_open = not _are_genotypes(objects.values)
    return replace(objects, preparation={"zero": meaning, "is_open": is_open})


def screened_for_zeros(objects: Dataset) -> Dataset:
    """Ask what 0 means where that is open, and else say it in the reading."""
    count = _count_with_zero(objects.values)
    if not count or objects.preparation is None:
        return objects
    if objects.preparation["is_open"]:
        raise asking(
            question(
                None,
                f"In {count} of the {len(objects.values)} profiles, some locus is 0. "
                "Does 0 mean that the locus was not typed?",
                choice("Yes: 0 is a missing locus", zero_allele="missing"),
                choice("No: 0 is an allele like any other", zero_allele="allele"),
            )
        )
    meaning = _IN_WORDS[objects.preparation["zero"]]
    return objects.with_notes(layout=f"{objects.reading.layout}, with 0 as {meaning}")


def remembered_zero(objects: Dataset) -> ZeroMeaning | None:
    """Give what `with_zero_meaning` noted. A job of an earlier release has no note."""
    meaning: ZeroMeaning | None = (objects.preparation or {}).get("zero")
    return meaning


def profile_measure(objects: Dataset) -> Hamming:
    """Give the measure between training profiles."""
    meaning = remembered_zero(objects)
    if meaning in ("missing", "allele"):
        is_allele = meaning == "allele"
    else:
        is_allele = _are_genotypes(objects.values)
    return Hamming("exact", missing=() if is_allele else (_ZERO,))


def unseen_zeros(profiles: np.ndarray) -> dict[int, str]:
    """Give, by row, the reason to flag new profiles with a 0 that training lacked."""
    reason = (
        "It has a 0, which no training profile had; leave a missing locus empty, or "
        "train again and say what 0 means."
    )
    return {row: reason for row, profile in enumerate(profiles) if _ZERO in profile}


def _count_with_zero(profiles: np.ndarray) -> int:
    return sum(_ZERO in profile for profile in profiles)


def _are_genotypes(profiles: np.ndarray) -> bool:
    """Tell a table of only 0, 1 and 2, in which 0 is as good as the others."""
    return all(_GENOTYPES.issuperset(profile) for profile in profiles)
