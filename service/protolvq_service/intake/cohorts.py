"""Labelled cohorts, read and answered for a trained model."""

from typing import NamedTuple

import orjson
from protolvq.dataset import labels
from protolvq.dataset.arrays import Ints
from protolvq.errors import InvalidInputError, listing
from protolvq.io.source import Files
from protolvq.model.answers import Answers
from protolvq.model.query import Target

from protolvq_service.intake.queries import answered
from protolvq_service.schemas.requests import CohortRequest
from protolvq_service.settings import Settings

_MOST_SUBGROUPS = 100


class Labelled(NamedTuple):
    """A cohort's answers beside the truth."""

    answers: Answers
    truth: Ints
    groups: Ints | None
    subgroups: list[str] | None

    def training_overlap(self) -> list[str]:
        """Warn if the model was trained on some of these objects."""
        bundle, ids = self.answers.target.bundle, self.answers.objects.ids
        if bundle.fingerprint and (found := bundle.fingerprint.warnings(ids, self.answers.dissimilarities)):
            return found
        if bundle.fingerprint or bundle.ids_generated or not (shared := set(ids or ()) & set(bundle.prototype_ids)):
            return []
        return [
            f"This cohort seems to overlap the training data: {len(shared)} of its ids are those of prototypes. "
            "If they are the same objects, the figures are too good."
        ]

    def overlap(self) -> list[str]:
        """Warn if the model was trained or recalibrated on some of these objects."""
        site, found = self.answers.target.bundle.evidence.recalibration, self.training_overlap()
        if site and (count := max(site.fingerprint.count(self.answers.objects.ids, self.answers.dissimilarities))):
            found.append(
                f"About {count} of these objects were in the cohort that this version was recalibrated on, so its "
                "calibration, threshold and prediction sets look better here than they are."
            )
        return found


def labelled(request: CohortRequest, files: Files, target: Target, settings: Settings) -> Labelled:
    """Read a cohort, and answer it."""
    answers, classes = answered(request, files, target, settings), target.bundle.model.classes
    ids, text = answers.objects.names, answers.objects.text
    labels.check_present(text["label"], ids, "labels", classes=classes)
    if "subgroup" in text and len(labels.encode(text["subgroup"], ids, "subgroups")[0]) > _MOST_SUBGROUPS:
        raise InvalidInputError(f"subgroups: there are more than {_MOST_SUBGROUPS}. Patients belong in `groups`.")
    groups = labels.encode(text["group"], ids, "groups")[1] if "group" in text else None
    return Labelled(answers, labels.encode_as(text["label"], classes, "labels"), groups, text.get("subgroup"))


def _check_same_task(first: Target, other: Target) -> None:
    if len({(each.bundle.model.classes, each.bundle.positive_class) for each in (first, other)}) > 1:
        described = [
            f"{each.ref} has the classes {listing(each.bundle.model.classes)}"
            + (f" with {listing([each.bundle.positive_class])} positive" if each.bundle.positive_class else "")
            for each in (first, other)
        ]
        raise InvalidInputError(f"models: {', but '.join(described)}. Compare models of the same classes.")


def _meaning_of_columns(cohort: Labelled, *, by_name: bool) -> object:
    """What a model takes the cohort's columns for. Models that differ in this cannot share one table."""
    target, kind = cohort.answers.target, cohort.answers.objects.kind
    bundle, space = target.bundle, target.receiver(kind)
    order = None if by_name or (wanted := space.wanted(target.names)) is None else wanted.names
    if not space.is_pairwise:
        return order
    measure = orjson.dumps(bundle.model.input_space.write(), lambda array: array.tolist())
    return order, measure, bundle.provenance.get("data_sha256") if bundle.ids_generated else None


def _check_same_objects(first: Labelled, other: Labelled) -> None:
    refs = f"{first.answers.target.ref} and {other.answers.target.ref}"
    if first.answers.objects.names != other.answers.objects.names or (first.truth != other.truth).any():
        raise InvalidInputError(f"models: {refs} read different objects from these files. Name id_column.")
    by_name = all(each.answers.objects.columns is not None for each in (first, other))
    if _meaning_of_columns(first, by_name=by_name) != _meaning_of_columns(other, by_name=by_name):
        raise InvalidInputError(
            f"{first.answers.objects.kind}: the same columns would mean different things to {refs}. Name the "
            "columns by feature or by the prototypes' own ids; where the models measure for themselves, send the "
            "objects rather than dissimilarities."
        )


def labelled_for_each(
    request: CohortRequest, files: Files, targets: list[Target], settings: Settings
) -> list[Labelled]:
    """Read one cohort for several models. Covariates go only to the models that take them."""
    for other in targets[1:]:
        _check_same_task(targets[0], other)
    bare = request.model_copy(update={"covariates": None, "covariate_columns": None})
    bare_files = {name: path for name, path in files.items() if name != "covariates"}
    anyone_takes = any(each.bundle.model.covariates for each in targets)
    cohorts = [
        labelled(bare, bare_files, each, settings)
        if anyone_takes and not each.bundle.model.covariates
        else labelled(request, files, each, settings)
        for each in targets
    ]
    for cohort in cohorts[1:]:
        _check_same_objects(cohorts[0], cohort)
    return cohorts
