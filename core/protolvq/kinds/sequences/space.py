"""The space of sequences and allele profiles: learning the measure, explaining, and the stored form."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, cast

import numpy as np
from pydantic import JsonValue

from protolvq.dataset.arrays import Ints
from protolvq.dataset.objects import Dataset
from protolvq.dataset.options import MeasureOptions
from protolvq.dataset.values import name_of
from protolvq.errors import InvalidInputError
from protolvq.kinds.sequences import explanation
from protolvq.kinds.sequences.alleles import checked_profiles, checked_sequences
from protolvq.kinds.sequences.checks import WORDS, LetterCheck, LocusCheck
from protolvq.kinds.sequences.learning import learn_words
from protolvq.kinds.sequences.measures import MOST_EDITED_LETTERS, Edit, Hamming, Kmers
from protolvq.kinds.sequences.reading import at_loci, check_aligned, check_editable
from protolvq.kinds.sequences.spelling import spelled
from protolvq.kinds.sequences.strands import StrandCheck
from protolvq.kinds.sequences.words import word_count
from protolvq.measures.base import object_array
from protolvq.measures.checks import Check, Novelty
from protolvq.measures.cohort import MeasuredCohort
from protolvq.measures.costly import RawCohort
from protolvq.measures.description import (
    PARTS_OF_THE_LEAD,
    Admitted,
    Contest,
    Contrast,
    Description,
    FeatureTerm,
)
from protolvq.measures.learning import MOST_LEARNED_FROM, drawn, room_for
from protolvq.measures.raw import RawSpace
from protolvq.measures.space import ModelNames, Space
from protolvq.runtime.context import Runtime
from protolvq.stored import Each, require

SequenceMeasure = Edit | Hamming | Kmers


def are_profiles(values: np.ndarray | Sequence[object]) -> bool:
    return not isinstance(values[0], str)


@dataclass(frozen=True, eq=False)
class SequenceSpace(RawSpace, tag="sequences"):
    """Prototypes are training sequences as they were sent, or training profiles as tuples of alleles."""

    prototypes: Annotated[
        list[str] | list[tuple[str, ...]], Each("prototypes", distinct=False)
    ]

    kind = "sequences"

    def options(self) -> MeasureOptions:
        return MeasureOptions(Hamming.name if are_profiles(self.prototypes) else None)

    def admit(self, objects: Dataset, names: ModelNames) -> Admitted:
        if are_profiles(objects.values) != are_profiles(self.prototypes):
            form = (
                "allele profiles, as lists or a table"
                if are_profiles(self.prototypes)
                else "strings of letters"
            )
            raise InvalidInputError(
                f"sequences: {name_of(objects.ids, 0)} has another form. {names.ref} takes {form}."
            )
        warnings = []
        if objects.columns and names.features:
            values, lacking = at_loci(
                objects, names.features, f"the loci of {names.ref}"
            )
            objects = replace(objects, values=values)
            if lacking:
                warnings.append(
                    f"{lacking} of the model's {len(names.features)} loci are absent, and count as missing."
                )
        values, measure = objects.values, self.metric
        if isinstance(measure, Hamming):
            check_aligned(objects, measure, self.cases())
        elif isinstance(measure, Edit):
            check_editable(objects)
        return Admitted(values, {}, warnings)

    def _loci(self, names: ModelNames) -> list[str]:
        return names.features or [
            f"position {at + 1}" for at in range(max(map(len, self.prototypes)))
        ]

    def _terms(self, contest: Contest, names: ModelNames) -> list[FeatureTerm] | None:
        measure, encoded, (value, own, rival, _, most, _) = (
            self.metric,
            self._encoded,
            contest,
        )
        if isinstance(measure, Hamming) and value is not None:
            return explanation.telling_loci(
                measure.encode(value)[0],
                encoded[own],
                encoded[rival],
                self._loci(names),
                most,
            )
        if isinstance(measure, Kmers) and value is not None:
            return explanation.telling_words(
                measure,
                value[0],
                self.cases()[rival],
                encoded[own] - encoded[rival],
                most,
            )
        if isinstance(measure, Edit) and value is not None:
            return explanation.telling_edits(
                measure, value[0], self.cases()[own], self.cases()[rival], most
            )
        return None

    def contrast(self, contest: Contest, names: ModelNames) -> Contrast:
        if contest.value is None:
            return Contrast()
        measure, value, cases = (
            cast(SequenceMeasure, self.metric),
            contest.value[0],
            self.cases(),
        )
        differences: list[JsonValue] = [
            dict[str, JsonValue](role=role, id=names.prototypes[r])
            | (
                explanation.differing_loci(measure, value, cases[r], names.features)
                if isinstance(measure, Hamming)
                else explanation.edits(measure, value, cases[r])
            )
            for role, r in (("own", contest.own), ("rival", contest.rival))
        ]
        meaning = {
            Hamming.name: PARTS_OF_THE_LEAD,
            Kmers.name: explanation.MEANING_OF_WORDS,
        }.get(measure.name)
        # The differences list the edits already.
        return Contrast(
            self._terms(contest, names) if meaning else None,
            meaning,
            {"differences": differences},
        )

    def weigh(self, contests: Sequence[Contest], names: ModelNames) -> dict[str, float]:
        """Having a word and lacking it are one marker."""
        totals: dict[str, float] = defaultdict(float)
        for contest in contests:
            for term in self._terms(contest, names) or ():
                totals[
                    term["name"].removeprefix("no " * isinstance(self.metric, Kmers))
                ] += term["contribution"] or 0
        return totals

    def levels(
        self, values: np.ndarray, markers: Sequence[str], names: ModelNames
    ) -> list[np.ndarray]:
        spelling = cast(SequenceMeasure, self.metric).spelling
        texts = [
            spelled(each, spelling) if isinstance(each, str) else each
            for each in values
        ]
        if isinstance(self.metric, Kmers):
            return [
                np.array([word_count(text, name) for text in texts], np.float64)
                for name in markers
            ]
        places = [
            names.features.index(name) if names.features else int(name.split()[-1]) - 1
            for name in markers
        ]
        return [
            object_array(each[at] if at < len(each) else "" for each in texts)
            for at in places
        ]

    def describe(self) -> Description:
        objects: list[JsonValue] = [
            each if isinstance(each, str) else [allele or None for allele in each]
            for each in self.prototypes
        ]
        return Description(
            self.metric.name,
            cast(SequenceMeasure, self.metric).sentence,
            per_prototype={"object": objects},
        )

    def verify(self) -> None:
        require(
            isinstance(
                self.metric,
                Hamming if are_profiles(self.prototypes) else SequenceMeasure,
            ),
            "metric",
        )
        if are_profiles(self.prototypes):
            checked_profiles(self.prototypes, None, None)
        else:
            checked_sequences(cast(list[str], self.prototypes), None)
        if isinstance(self.metric, Hamming):
            check_aligned(
                Dataset(self.kind, self.cases(), None, None), self.metric, self.cases()
            )


def learn_measure(
    metric: str | None, standard: Edit | Hamming, cohort: RawCohort, runtime: Runtime
) -> MeasuredCohort:
    examples, spelling = (
        drawn(cohort, MOST_LEARNED_FROM, runtime.seed),
        standard.spelling,
    )
    values = cohort.values[examples.rows]
    checks: tuple[Check, ...] = (
        () if are_profiles(values) else (LetterCheck.fit(values, spelling),)
    )
    checks += (
        (LocusCheck.fit(values, standard),) if isinstance(standard, Hamming) else ()
    )
    checks += (
        (StrandCheck.fit(values, examples.groups),) if spelling == "nucleotides" else ()
    )

    def space(measure: SequenceMeasure, rows: Ints) -> Space:
        return SequenceSpace(measure, cohort.values[rows].tolist())

    if metric != standard.name:
        with room_for(examples, runtime.part(0, 0.5)) as part:
            views, learned = learn_words(examples, spelling, part)
        can_edit = (
            metric is None and max(map(len, cohort.values)) <= MOST_EDITED_LETTERS
        )
        if not (can_edit and learned.is_beaten_by(standard, runtime.part(0.5, 0.6))):
            measure = Kmers(spelling, views, learned.embedding)
            checks += (Novelty.fit(learned.novelties, 0.1, WORDS),)
            return learned.cohort(
                cohort,
                measure.features,
                partial(space, measure),
                checks,
                runtime.part(0.6, 1),
            )
        runtime = runtime.part(0.6, 1)
    return cohort.measured(standard, partial(space, standard), checks, runtime)
