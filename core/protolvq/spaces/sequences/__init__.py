"""The space of sequences and allele profiles: learning the measure, explaining, and the stored form."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self, get_args

import numpy as np
from pydantic import JsonValue

from protolvq.data import stored
from protolvq.data.alleles import checked_profiles, checked_sequences
from protolvq.data.arrays import Floats, Ints
from protolvq.data.checks import name_of
from protolvq.data.ids import positions
from protolvq.data.objects import Labelling, Objects, checked_names
from protolvq.data.options import MeasureOptions
from protolvq.data.rows import Rows, Wanted
from protolvq.data.runtime import Runtime
from protolvq.data.source import Source
from protolvq.data.stored import Document
from protolvq.errors import InvalidInputError
from protolvq.spaces.base import ModelNames, Space
from protolvq.spaces.cohort import Cohort
from protolvq.spaces.costly import RawCohort
from protolvq.spaces.description import Admitted, Contrast, Description
from protolvq.spaces.lessons import MOST_LEARNED_FROM, drawn, room_for
from protolvq.spaces.sequences import explaining
from protolvq.spaces.sequences.learning import learn_words
from protolvq.spaces.sequences.measures import MOST_EDITED_LETTERS, Edit, Hamming, Kmers, read_measure
from protolvq.spaces.sequences.plausibility import LETTER_TRAITS, LOCUS_TRAITS, WORDS, Alphabet, locus_trait_table
from protolvq.spaces.sequences.reading import at_loci, check_aligned, check_editable, from_json
from protolvq.spaces.sequences.spelling import Spelling, find_spelling, spelled
from protolvq.spaces.traits import Ranges, Trait

SequenceMeasure = Edit | Hamming | Kmers


def _are_profiles(values: np.ndarray) -> bool:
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
    has_text_cells = True

    @classmethod
    def from_rows(
        cls, rows: Rows, ids: list[str] | None, columns: Sequence[object] | None, wanted: Wanted | None
    ) -> Objects:
        return from_json(rows, ids, columns, wanted)

    @classmethod
    def from_file(cls, source: Source) -> Objects:
        from protolvq.formats.sequences import sequence_objects

        return sequence_objects(source)

    @classmethod
    def blank(cls, objects: Objects, codes: Sequence[str]) -> None:
        if codes and _are_profiles(objects.values):
            rows = ([None if allele in codes else allele for allele in profile] for profile in objects.values)
            objects.values = checked_profiles(rows, objects.ids, objects.columns)

    @classmethod
    def for_training(cls, objects: Objects, feature_names: list[str] | None) -> None:
        if _are_profiles(objects.values) and not objects.columns and feature_names is None:
            objects.columns = [f"locus {number + 1}" for number in range(len(objects.values[0]))]
        if feature_names is None or objects.reading.value_columns == feature_names:
            return
        if not _are_profiles(objects.values):
            super().for_training(objects, feature_names)
        if objects.columns:
            positions(feature_names, objects.columns, "feature_names", "the loci of sequences")
            objects.values = at_loci(objects, feature_names, "feature_names")[0]
        objects.columns = checked_names(feature_names, len(objects.values[0]), "feature_names", "loci")

    @classmethod
    def cautions(cls, objects: Objects) -> list[str]:
        values = objects.values
        if _are_profiles(values) and Hamming.fit(values, "exact").missing and any("0" in each for each in values):
            return ["The allele 0 counts as a missing locus, as in typing schemes. If it is an allele, rename it."]
        return []

    @classmethod
    def cohort(cls, objects: Objects, labelling: Labelling, options: MeasureOptions, runtime: Runtime) -> Cohort:
        values, metric = objects.values, options.metric
        if _are_profiles(values) and metric not in (None, Hamming.name):
            raise InvalidInputError(f"metric: {metric} compares strings, and these are profiles. Use hamming.")
        spelling: Spelling = "exact" if _are_profiles(values) else find_spelling(values)
        standard: Edit | Hamming = Edit(spelling)
        if _are_profiles(values) or metric == Hamming.name:
            metric, standard = Hamming.name, Hamming.fit(values, spelling)
            check_aligned(objects, standard, values)
        elif metric == Edit.name:
            check_editable(objects)
        return _SequenceCohort(values, np.arange(len(values)), *labelling, partial(_learn, metric, standard))

    def options(self) -> MeasureOptions:
        return MeasureOptions(Hamming.name if _are_profiles(self.prototypes) else None)

    def admit(self, objects: Objects, names: ModelNames) -> Admitted:
        if _are_profiles(objects.values) != _are_profiles(self.prototypes):
            form = "allele profiles, as lists or a table" if _are_profiles(self.prototypes) else "strings of letters"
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
                explaining.differing_loci(measure, value[0], self.prototypes[r], names.features) for r in (own, rival)
            ]
            loci = names.features or [f"position {at + 1}" for at in range(encoded.shape[1])]
            features = explaining.telling_loci(measure.encode(value)[0], encoded[own], encoded[rival], loci)
        else:
            found = [explaining.edits(measure, value[0], self.prototypes[r]) for r in (own, rival)]
        if isinstance(measure, Kmers):
            features = explaining.telling_words(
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
        names, relevances = explaining.relevances(self.metric, self.prototypes, self._encoded)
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
            check_aligned(Objects(cls.kind, prototypes, None, None), measure, prototypes)
        ranges = Ranges.read(source["ranges"], len(_traits(measure, alphabet)))
        novelty = Ranges.read(source["novelty"], 1) if stored.has(source, "novelty") else None
        return cls(measure, prototypes, alphabet, ranges, novelty)


@dataclass(frozen=True, eq=False)
class _SequenceCohort(RawCohort):
    kind = "sequences"


def _learn(metric: str | None, standard: Edit | Hamming, cohort: RawCohort, runtime: Runtime) -> Cohort:
    examples, spelling = drawn(cohort, MOST_LEARNED_FROM, runtime.seed), standard.spelling
    values = cohort.values[examples.rows]
    alphabet = None if _are_profiles(values) else Alphabet.fit([spelled(text, spelling) for text in values])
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
