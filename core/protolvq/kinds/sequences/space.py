"""The space of a model of sequences: admitting, explaining, and the stored form."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, cast

import numpy as np
from pydantic import JsonValue

from protolvq.dataset.objects import Dataset
from protolvq.dataset.options import MeasureOptions
from protolvq.dataset.values import name_of
from protolvq.errors import InvalidInputError
from protolvq.kinds.sequences import explanation
from protolvq.kinds.sequences.alleles import (
    Profile,
    are_profiles,
    checked_profiles,
    checked_sequences,
    with_plain_numbers,
)
from protolvq.kinds.sequences.measures import Edit, Hamming, Kmers, SequenceMeasure
from protolvq.kinds.sequences.reading import (
    at_loci,
    check_aligned,
    check_editable,
    check_spelling,
)
from protolvq.kinds.sequences.spelling import spelled, spelled_loci
from protolvq.kinds.sequences.words import word_count
from protolvq.kinds.sequences.zeros import ZeroMeaning, unseen_zeros
from protolvq.measures.base import object_array
from protolvq.measures.description import (
    PARTS_OF_THE_LEAD,
    Admitted,
    Contest,
    Contrast,
    Description,
    FeatureTerm,
)
from protolvq.measures.raw import RawSpace
from protolvq.measures.space import ModelNames
from protolvq.stored import Each, require


@dataclass(frozen=True, eq=False)
class SequenceSpace(RawSpace, tag="sequences"):
    """Prototypes are training sequences as they were sent, or training profiles.

    Attributes
    ----------
    zero : {"missing", "allele", "unseen"} or None
        What 0 means in a profile. None for sequences, and in models of earlier
        releases.
    """

    prototypes: Annotated[list[str] | list[Profile], Each("prototypes", distinct=False)]
    zero: ZeroMeaning | None = None

    kind = "sequences"

    def options(self) -> MeasureOptions:
        metric = Hamming.name if are_profiles(self.prototypes) else None
        return MeasureOptions(metric)

    def admit(self, objects: Dataset, names: ModelNames) -> Admitted:
        self._check_form(objects, names)
        if self.zero is not None:
            # Models of earlier releases take loci and alleles as they are spelled.
            check_spelling(objects, names.features or [])
            objects = replace(objects, values=with_plain_numbers(objects.values))
        warnings = []
        if objects.columns and names.features:
            whose = f"the loci of {names.ref}"
            values, n_lacking = at_loci(objects, names.features, whose)
            objects = replace(objects, values=values)
            if n_lacking:
                warnings.append(
                    f"{n_lacking} of the model's {len(names.features)} loci are "
                    "absent, and count as missing."
                )
        if isinstance(self.metric, Hamming):
            check_aligned(objects, self.metric, like=self.cases())
        elif isinstance(self.metric, Edit):
            check_editable(objects)
        reasons = unseen_zeros(objects.values) if self.zero == "unseen" else {}
        return Admitted(objects.values, reasons, warnings)

    def contrast(self, contest: Contest, names: ModelNames) -> Contrast:
        if contest.value is None:
            return Contrast()
        differences = [
            self._differences(role, contest.value[0], index, names)
            for role, index in (("own", contest.own), ("rival", contest.rival))
        ]
        extras: dict[str, JsonValue] = {"differences": differences}
        if isinstance(self.metric, Edit):
            # The differences list the edits already.
            return Contrast(extras=extras)
        is_hamming = isinstance(self.metric, Hamming)
        meaning = PARTS_OF_THE_LEAD if is_hamming else explanation.MEANING_OF_WORDS
        return Contrast(
            self._terms(contest, names), meaning, extras, reveals_cases=True
        )

    def weigh(self, contests: Sequence[Contest], names: ModelNames) -> dict[str, float]:
        """Add up what each marker contributes to some objects' own classes.

        Having a word and lacking it are one marker.
        """
        totals: dict[str, float] = defaultdict(float)
        for contest in contests:
            for term in self._terms(contest, names):
                name = term["name"]
                if isinstance(self.metric, Kmers):
                    name = name.removeprefix(explanation.LACKING)
                totals[name] += term["contribution"] or 0
        return totals

    def levels(
        self, values: np.ndarray, markers: Sequence[str], names: ModelNames
    ) -> list[np.ndarray]:
        spelling = self._measure.spelling
        if isinstance(self.metric, Kmers):
            texts = [spelled(text, spelling) for text in values]
            return [_word_counts(texts, marker) for marker in markers]
        objects = [spelled_loci(value, spelling) for value in values]
        return [_alleles_at(objects, _place_of(marker, names)) for marker in markers]

    def describe(self) -> Description:
        objects = [_as_json(prototype) for prototype in self.prototypes]
        return Description(
            metric=self.metric.name,
            measure=self._measure.sentence,
            per_prototype={"object": objects},
        )

    def verify(self) -> None:
        if are_profiles(self.prototypes):
            require(isinstance(self.metric, Hamming), "metric")
            checked_profiles(self.prototypes, ids=None, loci=None)
        else:
            require(isinstance(self.metric, SequenceMeasure), "metric")
            checked_sequences(cast(list[str], self.prototypes), ids=None)
        if isinstance(self.metric, Hamming):
            prototypes = Dataset(self.kind, self.cases(), ids=None, columns=None)
            check_aligned(prototypes, self.metric, like=prototypes.values)

    @property
    def _measure(self) -> SequenceMeasure:
        """`metric`, with the type that `verify` ensures."""
        return cast(SequenceMeasure, self.metric)

    def _check_form(self, objects: Dataset, names: ModelNames) -> None:
        """Refuse sequences for a model of profiles, and the other way round."""
        takes_profiles = are_profiles(self.prototypes)
        if are_profiles(objects.values) == takes_profiles:
            return
        if takes_profiles:
            form = "allele profiles, as lists or a table"
        else:
            form = "strings of letters"
        raise InvalidInputError(
            f"sequences: {name_of(objects.ids, 0)} has another form. "
            f"{names.ref} takes {form}."
        )

    def loci(self, names: ModelNames) -> list[str]:
        """Give the names of the loci, or else the positions in a sequence."""
        if names.features:
            return names.features
        length = max(map(len, self.prototypes))
        return [f"position {place + 1}" for place in range(length)]

    def _differences(
        self, role: str, value: str | Profile, index: int, names: ModelNames
    ) -> JsonValue:
        """List where an object differs from the prototype at `index`."""
        measure = self._measure
        prototype = self.cases()[index]
        if isinstance(measure, Hamming):
            listed = explanation.differing_loci(
                measure, value, prototype, names.features
            )
        else:
            listed = explanation.edits(measure, cast(str, value), prototype)
        return {"role": role, "id": names.prototypes[index], **listed}

    def _terms(self, contest: Contest, names: ModelNames) -> list[FeatureTerm]:
        """List the loci, words or positions that speak most for or against a label."""
        if contest.value is None:
            return []
        measure = self._measure
        value = contest.value[0]
        if isinstance(measure, Hamming):
            return explanation.locus_terms(
                codes=measure.encode(contest.value)[0],
                own=self._encoded[contest.own],
                rival=self._encoded[contest.rival],
                names=self.loci(names),
                most=contest.most,
            )
        own, rival = self.cases()[[contest.own, contest.rival]]
        if isinstance(measure, Kmers):
            toward = self._encoded[contest.own] - self._encoded[contest.rival]
            return explanation.word_terms(measure, value, rival, toward, contest.most)
        return explanation.edit_terms(measure, value, own, rival, contest.most)


def _as_json(value: str | Profile) -> JsonValue:
    """Give an object as a request holds it, with null for a missing locus."""
    if isinstance(value, str):
        return value
    return [allele or None for allele in value]


def _word_counts(texts: list[str], word: str) -> np.ndarray:
    return np.array([word_count(text, word) for text in texts], np.float64)


def _place_of(marker: str, names: ModelNames) -> int:
    """Give the place of a named locus, or of a marker such as "position 12"."""
    if names.features:
        return names.features.index(marker)
    return int(marker.split()[-1]) - 1


def _alleles_at(objects: list[str | Profile], place: int) -> np.ndarray:
    """Give each object's letter or allele at one place, and "" beyond its end."""
    alleles = (value[place] if place < len(value) else "" for value in objects)
    return object_array(alleles)
