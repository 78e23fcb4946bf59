"""Answered cohorts, read and answered for a trained model."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import orjson

from protolvq.answering.answers import Answers
from protolvq.answering.prediction import answer
from protolvq.answering.query import Target
from protolvq.dataset import labels
from protolvq.dataset.arrays import Floats, Ints
from protolvq.dataset.reading import counted
from protolvq.dataset.votes import masses, with_votes
from protolvq.errors import InvalidInputError, listing
from protolvq.evaluation.outcomes import Outcomes
from protolvq.evaluation.report import external_outcomes
from protolvq.io.source import FileLimits, Files
from protolvq.model.evidence.held_out import HeldOut
from protolvq.screening.overlap import Overlap
from protolvq.workflows.requests import Evaluation

_MOST_SUBGROUPS = 100


class Answered(NamedTuple):
    """A cohort's answers beside the truth. `left_out` counts the objects that were recognised from training."""

    answers: Answers
    truth: Ints
    masses: Floats | None
    groups: Ints | None
    subgroups: list[str] | None
    left_out: int = 0
    overlap: Sequence[str] = ()

    @property
    def outcomes(self) -> Outcomes:
        """The answers, as a report counts them."""
        known = HeldOut(self.truth, self.groups, self.answers.arrays.responsibilities)
        return external_outcomes(
            self.answers.target.bundle, known, self.answers.arrays.outlier, self.masses
        )

    def seen_before(self, *, in_recalibration: bool) -> Overlap:
        """Mark the objects that the model was trained on, or recalibrated on."""
        bundle, ids, rows = (
            self.answers.target.bundle,
            self.answers.objects.ids,
            self.answers.dissimilarities,
        )
        site = bundle.evidence.recalibration if in_recalibration else None
        found = [
            each.recognised(ids, rows)
            for each in (bundle.fingerprint, site and site.fingerprint)
            if each
        ]
        # The first release kept no marks, but its prototypes' ids tell something.
        known = (
            ()
            if bundle.fingerprint or bundle.ids_generated or ids is None
            else bundle.prototype_ids
        )
        found.append(
            Overlap(
                np.isin(np.array(self.answers.objects.names, object), known),
                np.zeros(len(rows), bool),
            )
        )
        return Overlap(*np.any(found, axis=0))

    def without(self, seen: Overlap, *, keep: bool) -> Self:
        """Leave out what was seen before. Ids alone count unless all match, as those of two studies may."""
        size, dropped = (
            len(self.truth),
            seen.by_values | (seen.by_id & ~seen.by_id.all()),
        )
        is_moved = self.answers.target.bundle.evidence.recalibration is not None
        source = (
            "the training data"
            + ", or the cohort that the model was recalibrated on," * is_moved
        )
        if keep and (count := int(np.sum(seen.by_values | seen.by_id))):
            return self._replace(
                overlap=[
                    f"This cohort overlaps {source} in {count} of {size} objects. The figures are too good."
                ]
            )
        if dropped.all():
            raise InvalidInputError(
                f"The model recognises all {size} objects from training{' or recalibration' * is_moved}, "
                "so they cannot show how it does on new ones. "
                "Read its cross-validated report, or set keep_overlap to count them anyway."
            )
        notes = [
            f"Left out {counted(int(dropped.sum()), 'object')} of {size}, which overlap the training data."
        ] * bool(dropped.any())
        if seen.by_id.all():
            notes.append(
                "Every id of this cohort is a training object's too. Those with other values were taken for other "
                "patients. If they are the same patients, measured again, the figures are too good."
            )
        if not dropped.any():
            return self._replace(overlap=notes)
        kept = np.flatnonzero(~dropped)
        masses = None if self.masses is None else self.masses[kept]
        groups = (
            None
            if self.groups is None
            else np.unique(self.groups[kept], return_inverse=True)[1]
        )
        subgroups = self.subgroups and [self.subgroups[row] for row in kept]
        return type(self)(
            self.answers.subset(kept),
            self.truth[kept],
            masses,
            groups,
            subgroups,
            size - len(kept),
            notes,
        )


def labelled(
    request: Evaluation, files: Files, target: Target, limits: FileLimits
) -> Answered:
    """Read a cohort, and answer it."""
    objects = with_votes(
        request.read(target, files, limits), target.bundle.positive_class
    )
    answers, classes = (
        answer(objects, target, request.unclassified_below),
        target.bundle.model.classes,
    )
    ids, text = objects.names, objects.text
    labels.check_present(text["label"], ids, "labels", classes=classes)
    if (
        "subgroup" in text
        and len(labels.encode(text["subgroup"], ids, "subgroups")[0]) > _MOST_SUBGROUPS
    ):
        raise InvalidInputError(
            f"subgroups: there are more than {_MOST_SUBGROUPS}. Patients belong in `groups`."
        )
    groups = labels.encode(text["group"], ids, "groups")[1] if "group" in text else None
    truth = labels.encode_as(text["label"], classes, "labels")
    return Answered(
        answers, truth, masses(objects, classes), groups, text.get("subgroup")
    )


def _check_same_task(first: Target, other: Target) -> None:
    if (
        len(
            {
                (each.bundle.model.classes, each.bundle.positive_class)
                for each in (first, other)
            }
        )
        > 1
    ):
        described = [
            f"{each.ref} has the classes {listing(each.bundle.model.classes)}"
            + (
                f" with {listing([each.bundle.positive_class])} positive"
                if each.bundle.positive_class
                else ""
            )
            for each in (first, other)
        ]
        raise InvalidInputError(
            f"models: {', but '.join(described)}. Compare models of the same classes."
        )


def _meaning_of_columns(cohort: Answered, *, by_name: bool) -> object:
    """What a model takes the cohort's columns for. Models that differ in this cannot share one table."""
    target, kind = cohort.answers.target, cohort.answers.objects.kind
    bundle, space = target.bundle, target.receiver(kind)
    order = (
        None
        if by_name or (wanted := space.wanted(target.names)) is None
        else wanted.names
    )
    if not space.is_pairwise:
        return order
    measure = orjson.dumps(
        bundle.model.input_space.write(), lambda array: array.tolist()
    )
    return (
        order,
        measure,
        bundle.provenance.get("data_sha256") if bundle.ids_generated else None,
    )


def _check_same_objects(first: Answered, other: Answered) -> None:
    refs = f"{first.answers.target.ref} and {other.answers.target.ref}"
    if (
        first.answers.objects.names != other.answers.objects.names
        or (first.truth != other.truth).any()
    ):
        raise InvalidInputError(
            f"models: {refs} read different objects from these files. Name id_column."
        )
    by_name = all(each.answers.objects.columns is not None for each in (first, other))
    if _meaning_of_columns(first, by_name=by_name) != _meaning_of_columns(
        other, by_name=by_name
    ):
        raise InvalidInputError(
            f"{first.answers.objects.kind}: the same columns would mean different things to {refs}. Name the "
            "columns by feature or by the prototypes' own ids; where the models measure for themselves, send the "
            "objects rather than dissimilarities."
        )


def labelled_for_each(
    request: Evaluation, files: Files, targets: list[Target], limits: FileLimits
) -> list[Answered]:
    """Read one cohort for several models. It loses the objects that any of them has seen before."""
    for other in targets[1:]:
        _check_same_task(targets[0], other)
    bare = request.model_copy(update={"covariates": None, "covariate_columns": None})
    bare_files = {name: path for name, path in files.items() if name != "covariates"}
    anyone_takes = any(each.bundle.model.covariates for each in targets)
    cohorts = [
        labelled(bare, bare_files, each, limits)
        if anyone_takes and not each.bundle.model.covariates
        else labelled(request, files, each, limits)
        for each in targets
    ]
    for cohort in cohorts[1:]:
        _check_same_objects(cohorts[0], cohort)
    seen = Overlap(
        *np.any([each.seen_before(in_recalibration=True) for each in cohorts], axis=0)
    )
    return [each.without(seen, keep=request.keep_overlap) for each in cohorts]
