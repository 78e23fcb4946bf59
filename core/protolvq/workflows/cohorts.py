"""Labelled cohorts, read and answered for trained models."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import orjson

from protolvq.answering.answers import Answers
from protolvq.answering.prediction import answer
from protolvq.answering.target import Target
from protolvq.answering.times import check_times_suit, time_entry
from protolvq.dataset import labels
from protolvq.dataset.arrays import Floats, Ints
from protolvq.dataset.follow_up import FollowUp
from protolvq.dataset.objects import Dataset
from protolvq.dataset.reading import counted
from protolvq.dataset.replicates import are_named_by_well
from protolvq.dataset.votes import COLUMN, VOTES, label_columns, masses, with_votes
from protolvq.errors import InvalidInputError, asking, listing
from protolvq.evaluation import overlap_warnings
from protolvq.evaluation.outcomes import Outcomes
from protolvq.evaluation.report import external_outcomes
from protolvq.io.source import FileLimits, Files
from protolvq.model.bundle import Bundle
from protolvq.model.evidence.held_out import HeldOut
from protolvq.screening.follow_up import (
    check_horizon,
    check_plain_labels,
    read_times,
    with_times_or_unlabelled,
)
from protolvq.screening.labels import unlabelled_question, with_meanings, without_labels
from protolvq.screening.namesakes import are_same_patients
from protolvq.screening.overlap import Overlap
from protolvq.screening.raters import voting_of
from protolvq.workflows.requests import Evaluation
from protolvq.workflows.role_columns import with_columns_as_fields

_MOST_SUBGROUPS = 100


class Answered(NamedTuple):
    """A cohort's answers beside the truth.

    Attributes
    ----------
    left_out : int
        How many objects were recognised from training, and are not counted.
    overlap : sequence of str
        Warnings about such objects.
    """

    answers: Answers
    truth: Ints
    masses: Floats | None
    groups: Ints | None
    subgroups: list[str] | None
    follow_up: FollowUp | None = None
    left_out: int = 0
    overlap: Sequence[str] = ()

    @property
    def outcomes(self) -> Outcomes:
        """The answers, as a report counts them."""
        predictions = self.answers.arrays
        held_out = HeldOut(
            self.truth,
            self.groups,
            predictions.responsibilities,
            follow_up=self.follow_up,
        )
        bundle = self.answers.target.bundle
        return external_outcomes(bundle, held_out, predictions.outlier, self.masses)

    def seen_before(self, *, in_recalibration: bool) -> Overlap:
        """Mark the objects that the model was trained on, or also recalibrated on."""
        bundle = self.answers.target.bundle
        ids = self.answers.objects.ids
        samples = self.answers.objects.text.get("sample")
        rows = self.answers.signatures
        none = np.zeros(len(rows), bool)

        overlaps = [Overlap(by_id=none, by_values=none)]
        if bundle.fingerprint:
            overlaps.append(bundle.fingerprint.recognised(ids, rows, samples))
        elif ids is not None and not bundle.ids_generated:
            # The first release kept no fingerprint, but its prototypes have ids.
            is_prototype = np.isin(np.array(ids, object), bundle.prototype_ids)
            overlaps.append(Overlap(by_id=is_prototype, by_values=none))
        recalibration = bundle.evidence.recalibration
        if in_recalibration and recalibration:
            overlaps.append(recalibration.fingerprint.recognised(ids, rows, samples))
        return _in_any(overlaps)

    def without(self, seen: Overlap, *, keep: bool) -> Self:
        """Leave out the objects that were seen before. With `keep`, only warn."""
        size = len(self.truth)
        is_recalibrated = self.answers.target.bundle.evidence.recalibration is not None
        n_seen = int(np.sum(seen.by_values | seen.by_id))
        if keep and n_seen:
            warning = overlap_warnings.counted_anyway(
                n_seen, size, is_recalibrated=is_recalibrated
            )
            return self._replace(overlap=[warning])

        # Two studies may number their patients alike, so where all ids match they
        # prove nothing by themselves. Nor do the wells of two plates.
        shares_wells = seen.by_id.any() and are_named_by_well(self.answers.objects)
        may_be_namesakes = seen.by_id.all() or shares_wells
        are_namesakes = may_be_namesakes and not self._resembles_training(seen)
        is_dropped = seen.by_values if are_namesakes else seen.by_values | seen.by_id
        if is_dropped.all():
            source = "training or recalibration" if is_recalibrated else "training"
            raise InvalidInputError(
                f"The model recognises all {size} objects from {source}, "
                "so they cannot show how it does on new ones. Read its cross-validated "
                "report, or set keep_overlap to count them anyway."
            )

        cohort = self
        warnings = []
        n_dropped = int(is_dropped.sum())
        if n_dropped:
            cohort = self._subset(np.flatnonzero(~is_dropped))
            cohort.check_follow_up()
            warnings.append(
                f"Left out {counted(n_dropped, 'object')} of {size}, which overlap "
                "the training data."
            )
        if are_namesakes:
            warnings.append(overlap_warnings.namesakes(are_all=bool(seen.by_id.all())))
        if not n_dropped and self._repeats_training():
            warnings.append(overlap_warnings.SAME_AS_TRAINING)
        return cohort._replace(left_out=n_dropped, overlap=warnings)

    def check_follow_up(self) -> None:
        """Refuse a cohort that tells too little of the risk by the model's horizon."""
        endpoint = self.answers.target.bundle.endpoint
        if endpoint is not None and self.follow_up is not None:
            check_horizon(self.follow_up, endpoint, training=False)

    def _repeats_training(self) -> bool:
        """Tell whether the cohort as a whole has the values of the training data."""
        fingerprint = self.answers.target.bundle.fingerprint
        if fingerprint is None:
            return False
        return fingerprint.has_same_rows(self.answers.signatures)

    def _resembles_training(self, seen: Overlap) -> bool:
        """Tell whether the objects with other values are training patients still."""
        changed = np.flatnonzero(~seen.by_values)
        ids = self.answers.objects.names
        return are_same_patients(
            [ids[row] for row in changed],
            self.truth[changed],
            self.answers.dissimilarities[changed],
            self.answers.target.bundle.prototype_ids,
        )

    def _subset(self, kept: Ints) -> Self:
        groups = None
        if self.groups is not None:
            _, groups = np.unique(self.groups[kept], return_inverse=True)
        subgroups = None
        if self.subgroups is not None:
            subgroups = [self.subgroups[row] for row in kept]
        return self._replace(
            answers=self.answers.subset(kept),
            truth=self.truth[kept],
            masses=None if self.masses is None else self.masses[kept],
            groups=groups,
            subgroups=subgroups,
            follow_up=None if self.follow_up is None else self.follow_up.subset(kept),
        )


def _in_any(overlaps: Sequence[Overlap]) -> Overlap:
    return Overlap(*np.any(overlaps, axis=0))


def labelled(
    request: Evaluation, files: Files, target: Target, limits: FileLimits
) -> Answered:
    """Read a labelled cohort, and answer it."""
    time_column = request.time_column
    request = with_columns_as_fields(request, files)
    objects = request.read(target, files, limits)
    check_times_suit(target.bundle, target.ref, has_times="time" in objects.text)
    objects = _with_classes(objects, request, target.bundle)
    answers = answer(objects, target, request.unclassified_below)

    classes = target.bundle.model.classes
    ids = objects.names
    text = objects.text
    if "subgroup" in text:
        subgroups, _ = labels.encode(text["subgroup"], ids, "subgroups")
        if len(subgroups) > _MOST_SUBGROUPS:
            raise InvalidInputError(
                f"subgroups: there are more than {_MOST_SUBGROUPS}. "
                "Patients belong in `groups`."
            )
    groups = None
    if "group" in text:
        _, groups = labels.encode(text["group"], ids, "groups")

    endpoint = target.bundle.endpoint
    follow_up = None
    if endpoint is None:
        truth = labels.encode_as(text["label"], classes, "labels")
    else:
        check_plain_labels(objects)
        entry = time_entry(target.bundle, time_column)
        follow_up = endpoint.follow_up(
            read_times(text["time"], ids, entry), text["label"]
        )
        truth = endpoint.codes(follow_up)
    cohort = Answered(
        answers=answers,
        truth=truth,
        masses=masses(objects, classes),
        groups=groups,
        subgroups=text.get("subgroup"),
        follow_up=follow_up,
    )
    cohort.check_follow_up()
    return cohort


def _with_classes(objects: Dataset, request: Evaluation, bundle: Bundle) -> Dataset:
    """Read the labels as training did, and give the objects that have one."""
    columns = label_columns(objects)
    voting = request.votes
    if columns and voting is None:
        voting = voting_of(columns, bundle.positive_class, described=columns)
    if bundle.label is not None and voting != "classes":
        roles = ["label", *(f"{COLUMN}{name}" for name in columns)]
        if VOTES not in objects.text:
            objects = with_meanings(objects, dict.fromkeys(roles, bundle.label))
    objects = with_votes(objects, voting)

    if bundle.endpoint is not None and request.skips_unlabelled():
        entry = time_entry(bundle, request.time_column)
        objects = with_times_or_unlabelled(objects, entry)

    known = bundle.known_labels
    missing = labels.missing_names(objects.text["label"], "labels", classes=known)
    if missing and not request.skips_unlabelled():
        raise asking(unlabelled_question(objects, missing))
    return without_labels(objects, missing, square=False)


def labelled_for_each(
    request: Evaluation, files: Files, targets: list[Target], limits: FileLimits
) -> list[Answered]:
    """Read one cohort for several models, less the objects that any has seen."""
    for other in targets[1:]:
        _check_same_classes(targets[0], other)

    # Covariates that one model needs must not make another refuse the request.
    any_takes_covariates = any(target.bundle.model.covariates for target in targets)
    bare = request.model_copy(update={"covariates": None, "covariate_columns": None})
    bare_files = {name: path for name, path in files.items() if name != "covariates"}
    cohorts = []
    for target in targets:
        if any_takes_covariates and not target.bundle.model.covariates:
            cohorts.append(labelled(bare, bare_files, target, limits))
        else:
            cohorts.append(labelled(request, files, target, limits))

    for cohort in cohorts[1:]:
        _check_same_objects(cohorts[0], cohort)
    seen = [cohort.seen_before(in_recalibration=True) for cohort in cohorts]
    if not request.keep_overlap:
        # What one model has seen is left out for all, so that the figures stay paired.
        seen = [_in_any(seen)] * len(cohorts)
    return [
        cohort.without(own, keep=request.keep_overlap)
        for cohort, own in zip(cohorts, seen, strict=True)
    ]


def _check_same_classes(first: Target, other: Target) -> None:
    same_classes = first.bundle.model.classes == other.bundle.model.classes
    same_positive = first.bundle.positive_class == other.bundle.positive_class
    same_horizon = _horizon(first) == _horizon(other)
    if not (same_classes and same_positive and same_horizon):
        raise InvalidInputError(
            f"models: {_classes_in_words(first)}, but {_classes_in_words(other)}. "
            "Compare models of the same classes."
        )


def _horizon(target: Target) -> float | None:
    endpoint = target.bundle.endpoint
    return None if endpoint is None else endpoint.horizon


def _classes_in_words(target: Target) -> str:
    words = f"{target.ref} has the classes {listing(target.bundle.model.classes)}"
    if target.bundle.positive_class:
        words += f" with {listing([target.bundle.positive_class])} positive"
    if target.bundle.endpoint is not None:
        words += f" {target.bundle.endpoint.when}"
    return words


def _check_same_objects(first: Answered, other: Answered) -> None:
    """Refuse two models that read the same files in different ways."""
    refs = f"{first.answers.target.ref} and {other.answers.target.ref}"
    objects = first.answers.objects
    other_objects = other.answers.objects
    if objects.names != other_objects.names or (first.truth != other.truth).any():
        raise InvalidInputError(
            f"models: {refs} read different objects from these files. Name id_column."
        )
    if (
        first.follow_up
        and other.follow_up
        and (first.follow_up.ends != other.follow_up.ends).any()
    ):
        raise InvalidInputError(
            f"models: {refs} differ in which labels are competing events. Compare "
            "models of one endpoint."
        )
    by_name = objects.columns is not None and other_objects.columns is not None
    meaning = _meaning_of_columns(first, by_name=by_name)
    if meaning != _meaning_of_columns(other, by_name=by_name):
        raise InvalidInputError(
            f"{objects.kind}: the same columns would mean different things to {refs}. "
            "Name the columns by feature or by the prototypes' own ids; where the "
            "models measure for themselves, send the objects rather than "
            "dissimilarities."
        )


class _Meaning(NamedTuple):
    """What a model takes a table's columns for. Models that differ cannot share it.

    Attributes
    ----------
    order : list of str or None
        What columns without names stand for.
    measure : bytes or None
        For dissimilarities, the stored form of the measure that they are in.
    training_data : object
        For prototypes whose ids are only positions, the hash of the data they index.
    """

    order: Sequence[str] | None
    measure: bytes | None = None
    training_data: object = None


def _meaning_of_columns(cohort: Answered, *, by_name: bool) -> _Meaning:
    target = cohort.answers.target
    space = target.receiver(cohort.answers.objects.kind)
    wanted = None if by_name else space.wanted(target.names)
    order = None if wanted is None else wanted.names
    if not space.is_pairwise:
        return _Meaning(order)
    bundle = target.bundle
    stored_space = bundle.model.input_space.write()
    measure = orjson.dumps(stored_space, default=lambda array: array.tolist())
    if not bundle.ids_generated:
        return _Meaning(order, measure)
    return _Meaning(order, measure, bundle.provenance.get("data_sha256"))
