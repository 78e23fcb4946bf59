"""The space of sequences and allele profiles: learning the measure, explaining, and the stored form."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self, get_args

import numpy as np
from pydantic import JsonValue

from protolvq.dataset import stored
from protolvq.dataset.arrays import Floats, Ints
from protolvq.dataset.objects import Dataset
from protolvq.dataset.options import MeasureOptions
from protolvq.dataset.runtime import Runtime
from protolvq.dataset.stored import Document
from protolvq.dataset.values import name_of
from protolvq.errors import InvalidInputError
from protolvq.kinds.sequences import explanation
from protolvq.kinds.sequences.alleles import checked_profiles, checked_sequences
from protolvq.kinds.sequences.checks import LETTER_TRAITS, LOCUS_TRAITS, WORDS, Alphabet, locus_trait_table
from protolvq.kinds.sequences.learning import learn_words
from protolvq.kinds.sequences.measures import MOST_EDITED_LETTERS, Edit, Hamming, Kmers, read_measure
from protolvq.kinds.sequences.reading import at_loci, check_aligned, check_editable
from protolvq.kinds.sequences.spelling import Spelling, spelled
from protolvq.measures.cohort import Cohort
from protolvq.measures.costly import RawCohort
from protolvq.measures.description import Admitted, Contrast, Description
from protolvq.measures.learning import MOST_LEARNED_FROM, drawn, room_for
from protolvq.measures.space import ModelNames, Space
from protolvq.measures.traits import Ranges, Trait

SequenceMeasure = Edit | Hamming | Kmers


def are_profiles(values: np.ndarray) -> bool:
    return not isinstance(values[0], str)


def _traits(measure: SequenceMeasure, alphabet: Alphabet | None) -> list[Trait]:
    return (LETTER_TRAITS if alphabet else []) + (LOCUS_TRAITS if isinstance(measure, Hamming) else [])


def _trait_table(values: np.ndarray, measure: SequenceMeasure, alphabet: Alphabet | None) -> Floats:
    tables = [alphabet.trait_table([spelled(text, measure.spelling) for text in values])] if alphabet else []
    return np.hstack(tables + ([locus_trait_table(measure.encode(values))] if isinstance(measure, Hamming) else []))


@dataclass(frozen=True, eq=False)
class SequenceSpace(Space):
    """Prototypes are training sequences, or training profiles.

    Attributes
    ----------
    metric : Edit, Hamming or Kmers
        The measure.
    prototypes : ndarray
        Strings as they were sent, or tuples of alleles.
    alphabet : Alphabet or None
        The letters seen in training. Profiles have none.
    ranges : Ranges
        The plausible traits of an object.
    novelty : Ranges or None
        The plausible novelty of its k-mers, where the measure counts them.
    """

    metric: SequenceMeasure
    prototypes: np.ndarray
    alphabet: Alphabet | None
    ranges: Ranges
    novelty: Ranges | None = None

    kind = "sequences"

    def options(self) -> MeasureOptions:
        return MeasureOptions(Hamming.name if are_profiles(self.prototypes) else None)

    def admit(self, objects: Dataset, names: ModelNames) -> Admitted:
        if are_profiles(objects.values) != are_profiles(self.prototypes):
            form = "allele profiles, as lists or a table" if are_profiles(self.prototypes) else "strings of letters"
            raise InvalidInputError(f"sequences: {name_of(objects.ids, 0)} has another form. {names.ref} takes {form}.")
        warnings = []
        if objects.columns and names.features:
            values, lacking = at_loci(objects, names.features, f"the loci of {names.ref}")
            objects = replace(objects, values=values)
            if lacking:
                warnings.append(
                    f"{lacking} of the model's {len(names.features)} loci are absent, and count as missing."
                )
        values, measure = objects.values, self.metric
        if isinstance(measure, Hamming):
            check_aligned(objects, measure, self.prototypes)
        elif isinstance(measure, Edit):
            check_editable(objects)
        doubts = self.ranges.doubts(_trait_table(values, measure, self.alphabet), _traits(measure, self.alphabet))
        if isinstance(measure, Kmers) and self.novelty is not None:
            doubts = self.novelty.doubts(np.log(measure.novelties(values) + 0.1)[:, None], [WORDS]) | doubts
        return Admitted(values, doubts, warnings)

    @cached_property
    def _encoded(self) -> np.ndarray:
        return self.metric.encode(self.prototypes)

    def measure(self, values: np.ndarray) -> Floats:
        return self.metric.between(self.metric.encode(values), self._encoded)

    def contrast(self, value: np.ndarray | None, own: int, rival: int, names: ModelNames) -> Contrast:
        if value is None:
            return Contrast()
        measure, encoded, features = self.metric, self._encoded, None
        if isinstance(measure, Hamming):
            found = [
                explanation.differing_loci(measure, value[0], self.prototypes[r], names.features) for r in (own, rival)
            ]
            loci = names.features or [f"position {at + 1}" for at in range(encoded.shape[1])]
            features = explanation.telling_loci(measure.encode(value)[0], encoded[own], encoded[rival], loci)
        else:
            found = [explanation.edits(measure, value[0], self.prototypes[r]) for r in (own, rival)]
        if isinstance(measure, Kmers):
            features = explanation.telling_words(
                measure, value[0], self.prototypes[rival], encoded[own] - encoded[rival]
            )
        differences: list[JsonValue] = [
            {"role": role, "id": names.prototypes[r], **each}
            for role, r, each in zip(("own", "rival"), (own, rival), found, strict=True)
        ]
        return Contrast(features, {"differences": differences})

    def _objects(self) -> list[JsonValue]:
        return [each if isinstance(each, str) else [allele or None for allele in each] for each in self.prototypes]

    def describe(self) -> Description:
        names, relevances = explanation.relevances(self.metric, self.prototypes, self._encoded)
        return Description(
            metric=self.metric.name,
            measure=self.metric.sentence,
            per_prototype={"object": self._objects()},
            relevances=relevances,
            relevance_names=names,
        )

    def write(self) -> Document:
        return {
            "metric": self.metric.name,
            "measure": self.metric.write(),
            "spelling": self.metric.spelling,
            "prototypes": self._objects(),
            "alphabet": self.alphabet and self.alphabet.write(),
            "ranges": self.ranges.write(),
            "novelty": self.novelty and self.novelty.write(),
        }

    @classmethod
    def read(cls, source: Document, n_prototypes: int, features: list[str] | None) -> Self:
        stored.require(source["spelling"] in get_args(Spelling), "spelling")
        measure = read_measure(source["metric"], source["measure"], source["spelling"])
        alphabet = Alphabet.read(source["alphabet"]) if stored.has(source, "alphabet") else None
        if alphabet is None:
            stored.require(isinstance(measure, Hamming), "alphabet")
            prototypes = checked_profiles(stored.typed(source, "prototypes", list[list[str | None]]), None, features)
        else:
            stored.require(features is None, "feature_names")
            prototypes = checked_sequences(stored.typed(source, "prototypes", list[str]), None)
        stored.require(len(prototypes) == n_prototypes, "prototypes")
        if isinstance(measure, Hamming):
            check_aligned(Dataset(cls.kind, prototypes, None, None), measure, prototypes)
        ranges = Ranges.read(source["ranges"], len(_traits(measure, alphabet)))
        novelty = Ranges.read(source["novelty"], 1) if stored.has(source, "novelty") else None
        return cls(measure, prototypes, alphabet, ranges, novelty)


@dataclass(frozen=True, eq=False)
class SequenceCohort(RawCohort):
    kind = "sequences"


def learn_measure(metric: str | None, standard: Edit | Hamming, cohort: RawCohort, runtime: Runtime) -> Cohort:
    examples, spelling = drawn(cohort, MOST_LEARNED_FROM, runtime.seed), standard.spelling
    values = cohort.values[examples.rows]
    alphabet = None if are_profiles(values) else Alphabet.fit([spelled(text, spelling) for text in values])
    ranges = Ranges.fit(_trait_table(values, standard, alphabet), _traits(standard, alphabet))

    def space(measure: SequenceMeasure, novelty: Ranges | None, rows: Ints) -> Space:
        return SequenceSpace(measure, cohort.values[rows], alphabet, ranges, novelty)

    if metric != standard.name:
        with room_for(examples, runtime.part(0, 0.5)) as part:
            views, lesson = learn_words(examples, spelling, part)
        can_edit = metric is None and max(map(len, cohort.values)) <= MOST_EDITED_LETTERS
        if not (can_edit and lesson.is_beaten_by(standard, runtime.part(0.5, 0.6))):
            measure = Kmers(spelling, views, lesson.embedding)
            novelty = Ranges.fit(np.log(lesson.novelties + 0.1)[:, None], [WORDS])
            return lesson.cohort(cohort, measure.features, partial(space, measure, novelty), runtime.part(0.6, 1))
        runtime = runtime.part(0.6, 1)
    return cohort.measured(standard, partial(space, standard, None), runtime)
