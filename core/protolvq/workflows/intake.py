"""Reads a training request, and checks it as far as can be done without training."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from protolvq.dataset import labels
from protolvq.dataset.folds import folds_up_to
from protolvq.dataset.objects import Dataset, as_text
from protolvq.dataset.votes import masses, with_votes
from protolvq.errors import InvalidInputError, listing
from protolvq.evaluation.prevalence import check_prevalence
from protolvq.io.joining import with_labels
from protolvq.io.source import NO_LIMITS, FileLimits, Files, Source
from protolvq.kinds.base import Kind
from protolvq.kinds.inputs import find_kind
from protolvq.kinds.suggest import suggesting_kind
from protolvq.learn.recipe import check_recipe
from protolvq.model.bundle import check_operating_point
from protolvq.prototypes.table import check_kind, with_own_metric
from protolvq.workflows.requests import Training, TrainOptions
from protolvq.workflows.spec import TrainingSpec, data_hash, storage_type
from protolvq.workflows.subjects import (
    grouped_by_subject,
    subject_columns,
    table_columns,
    with_storable_ids,
)
from protolvq.workflows.training import plan_study

_MOST_IDS_LISTED = 100


def read_training(
    request: Training, files: Files, limits: FileLimits = NO_LIMITS
) -> tuple[TrainingSpec, np.ndarray]:
    """Read and check a request. Gives what `training.build` takes.

    Returns
    -------
    spec : TrainingSpec
        The ids, labels and options, with every default filled in.
    values : ndarray
        The objects themselves.
    """
    kind_name = request.kind(files)
    with suggesting_kind(kind_name, files) as hints:
        kind = find_kind(kind_name)
        options = _settled_options(request, kind, files)
        objects = _read_objects(request, kind, options, files, limits)
        objects, unused_places = _screened(objects, kind)
        spec = _as_spec(objects, kind, options, unused_places)
        _check_and_complete(spec, objects, _positive_class(request))
    spec.warnings += hints
    return spec, objects.values


def _positive_class(request: Training) -> str | None:
    if request.positive_class is None:
        return None
    return as_text(request.positive_class)


def _settled_options(request: Training, kind: Kind, files: Files) -> TrainOptions:
    """Take a request's options, and fill in the defaults that need no data."""
    given = {name: getattr(request, name) for name in TrainOptions.model_fields}
    options = TrainOptions(**given)
    options.algorithm = request.algorithm or "auto"
    check_kind(options.algorithm, kind.name)

    measure = with_own_metric(options.algorithm, request.measure_options())
    if request.covariates or request.covariate_columns or "covariates" in files:
        # `categorical` may name covariates, which go beside any kind.
        measure = replace(measure, categorical=None)
    measure = kind.settle(measure)
    options.metric = measure.metric
    options.standardize = measure.standardize
    return options


def _read_objects(
    request: Training,
    kind: Kind,
    options: TrainOptions,
    files: Files,
    limits: FileLimits,
) -> Dataset:
    """Read the objects, and join their labels, groups and covariates to them."""
    features = None
    if request.feature_names:
        features = [str(name) for name in request.feature_names]
    source = Source(
        files,
        request.roles(),
        id_column=request.id_column,
        wanted=features,
        missing_values=options.missing_codes(),
        options=options.measure_options(),
        training=True,
        known_ids=request.known_ids(request.labels),
        in_order=request.in_order,
        value_column=request.value_column,
        sample_pattern=request.sample_pattern,
        date_order=request.date_order,
        limits=limits,
    )
    limits.check_count("rows", len(request.rows()), "objects")
    objects = request.objects(kind, source)
    objects = kind.for_training(objects, features, source.options)
    limits.check_count("columns", len(kind.feature_names(objects) or ()), "features")

    covariate_columns = request.covariate_columns or ()
    objects = with_labels(objects, source, request.given(), covariate_columns)
    objects = with_votes(objects, _positive_class(request))
    limits.check_count("classes", len(set(objects.text["label"])), "classes")
    labels.check_present(objects.text["label"], objects.names, "labels")
    objects = request.with_covariates(objects, source)

    if objects.unusable:
        objects = _without_unusable(objects)
    return with_storable_ids(objects, is_chosen=request.id_column is not None)


def _without_unusable(objects: Dataset) -> Dataset:
    """Leave out the objects that cannot be used, and name each with its reason."""
    ids = objects.names
    ids_by_reason = defaultdict(list)
    for row, reason in sorted(objects.unusable.items()):
        ids_by_reason[reason].append(ids[row])
    notes = [
        f"{listing(names, _MOST_IDS_LISTED)}. {reason}"
        for reason, names in ids_by_reason.items()
    ]
    if 2 * len(objects.unusable) > len(ids):
        raise InvalidInputError(
            f"{objects.kind}: most cannot be used, such as {notes[0]}"
        )
    usable = [row for row in range(len(ids)) if row not in objects.unusable]
    warnings = [f"Left out {note}" for note in notes]
    return objects.subset(usable).with_notes(warnings, left_out=notes)


def _screened(objects: Dataset, kind: Kind) -> tuple[Dataset, tuple[int, ...]]:
    """Leave out the columns that would flatter a model, and group repeats of a subject.

    Also gives the places of those columns, which new rows without names may still have.
    """
    # Taken first, since screening drops the very columns that name patients.
    columns_before = table_columns(objects, kind)
    about_subjects = subject_columns(objects, kind)
    objects = kind.screen(objects)
    if "group" not in objects.text and "site" not in objects.text:
        objects = grouped_by_subject(objects, kind, about_subjects)
    is_kept = np.isin(columns_before, objects.columns or [])
    return objects, tuple(np.flatnonzero(~is_kept).tolist())


def _as_spec(
    objects: Dataset, kind: Kind, options: TrainOptions, unused_places: tuple[int, ...]
) -> TrainingSpec:
    """Turn labels and groups into codes, and put all into the form that a job keeps."""
    ids = objects.names
    text = objects.text
    classes, codes = labels.encode(text["label"], ids, "labels")
    _check_voted_classes(objects, classes)
    class_masses = masses(objects, classes)
    if "site" in text:
        # Sites stay text, but are checked as labels are.
        labels.encode(text["site"], ids, "validation.sites")
    groups = None
    if "group" in text:
        _, group_codes = labels.encode(text["group"], ids, "groups")
        groups = group_codes.tolist()

    features = kind.feature_names(objects)
    class_sizes = np.bincount(codes).tolist()
    counts = {
        "kind": objects.kind,
        "n_objects": len(ids),
        "n_classes": len(classes),
        "n_features": len(features) if features else None,
        "classes": dict(zip(classes, class_sizes, strict=True)),
    }
    covariates = objects.covariates
    return TrainingSpec(
        kind=objects.kind,
        shape=objects.values.shape,
        dtype=storage_type(objects.values),
        ids=ids,
        ids_generated=objects.ids is None,
        columns=objects.columns,
        feature_names=features,
        classes=classes,
        positive=0,
        labels=codes.tolist(),
        groups=groups,
        covariate_names=None if covariates is None else covariates.columns,
        covariates=None if covariates is None else covariates.values.tolist(),
        sites=text.get("site"),
        masses=None if class_masses is None else class_masses.tolist(),
        picked=objects.picked,
        preparation=objects.preparation,
        unused_places=unused_places,
        options=options,
        reading=objects.reading.model_copy(update=counts),
    )


def _check_voted_classes(objects: Dataset, classes: Sequence[str]) -> None:
    """Refuse a class that has votes, but is no object's label."""
    voted = {
        name for votes in objects.votes or () for name, count in votes.items() if count
    }
    never_leading = sorted(voted - set(classes))
    if not never_leading:
        return
    # It may be another spelling of a class, for which this gives a better message.
    every_name = [*classes, *never_leading]
    labels.encode(every_name, every_name, "labels")
    raise InvalidInputError(
        f"labels: {listing(never_leading)} has votes, but leads in no object, "
        "so it can have no prototype. Merge it with another class."
    )


def _check_and_complete(
    spec: TrainingSpec, objects: Dataset, positive_class: str | None
) -> None:
    """Refuse what training would fail at. Fill in `positive`, warnings and the hash."""
    options = spec.options
    n_classes = len(spec.classes)
    cohort = spec.cohort(objects.values)
    check_recipe(spec.recipe(), cohort, spec.kind)
    spec.positive = labels.positive_code(spec.classes, positive_class)
    can_hold_out = bool(folds_up_to(cohort.labels, cohort.groups, 2, options.seed))
    check_operating_point(options.operating_point, n_classes, can_hold_out=can_hold_out)
    if options.prevalence is not None:
        check_prevalence(n_classes)
    plan = plan_study(spec, cohort)

    label_warnings = labels.label_warnings(spec.classes)
    spec.warnings = [*objects.warnings, *label_warnings, *plan.warnings]
    if not can_hold_out:
        spec.warnings.append(
            "A class is too small to leave any of it out, so automatic settings keep "
            "their first choice."
        )
    spec.data_sha256 = data_hash(spec, objects.values)
