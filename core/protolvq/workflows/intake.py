"""Reads a training request, and checks it as far as can be done without training."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from protolvq.dataset import labels
from protolvq.dataset.dictionary import Column
from protolvq.dataset.folds import folds_up_to
from protolvq.dataset.follow_up import NO_EVENT, Endpoint
from protolvq.dataset.objects import Dataset
from protolvq.dataset.votes import masses
from protolvq.errors import InvalidInputError, listing, quoted
from protolvq.evaluation.prevalence import check_prevalence
from protolvq.io.joining import with_labels
from protolvq.io.source import NO_LIMITS, FileLimits, Files, Source
from protolvq.kinds.base import Kind
from protolvq.kinds.inputs import find_kind
from protolvq.kinds.suggest import suggesting_kind
from protolvq.learn.recipe import check_recipe
from protolvq.model.bundle import check_operating_point
from protolvq.prototypes.table import check_kind, check_panel_metric, with_own_metric
from protolvq.screening.follow_up import check_horizon, read_times
from protolvq.workflows.describing import Describing
from protolvq.workflows.requests import Training, TrainOptions
from protolvq.workflows.role_columns import with_role_columns
from protolvq.workflows.spec import TrainingSpec, data_hash, storage_type
from protolvq.workflows.statements import Stated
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
        stated = Stated(request, files, limits)
        request = stated.request
        options = _settled_options(request, kind, files)
        source = _source(stated, options, files, limits)
        describing = Describing(stated, kind)

        objects = _read_objects(request, kind, source)
        sent_columns = table_columns(objects, kind)
        objects = _with_labels(objects, request, source, describing)
        # Taken first, since the very columns that name patients are then left out.
        about_subjects = subject_columns(objects, kind)
        objects = kind.screen(describing.with_dictionary(objects))
        if "group" not in objects.text:
            objects = grouped_by_subject(objects, kind, about_subjects)

        spec = _as_spec(objects, kind, options, sent_columns)
        spec.ignored = describing.ignored
        positive_class = describing.positive_class
        if describing.endpoint is not None:
            spec = _by_horizon(
                spec, objects, describing.endpoint, describing.time_entry
            )
            positive_class = describing.endpoint.event
        _check_and_complete(spec, objects, positive_class)
    spec.warnings += hints
    return spec, objects.values


def _settled_options(request: Training, kind: Kind, files: Files) -> TrainOptions:
    """Take a request's options, and fill in the defaults that need no data."""
    given = {name: getattr(request, name) for name in TrainOptions.model_fields}
    options = TrainOptions(**given)
    options.algorithm = request.algorithm or "auto"
    check_kind(options.algorithm, kind.name)

    measure = with_own_metric(options.algorithm, request.measure_options())
    if options.algorithm == "auto":
        check_panel_metric(options.all_params(), measure.metric)
    if request.covariates or request.covariate_columns or "covariates" in files:
        # `categorical` may name covariates, which go beside any kind.
        measure = replace(measure, categorical=None)
    measure = kind.settle(measure)
    options.metric = measure.metric
    options.standardize = measure.standardize
    return options


def _source(
    stated: Stated, options: TrainOptions, files: Files, limits: FileLimits
) -> Source:
    """Say how the request's files are to be read."""
    request = stated.request
    features = None
    if request.feature_names:
        features = [str(name) for name in request.feature_names]
    categories = [entry.name for entry in stated.dictionary if entry.type == "category"]
    # Another program's column of ids is taken where the table has it.
    usual_ids = stated.dictionary.named("id")
    return Source(
        files,
        request.roles(),
        id_column=request.id_column,
        remembered_id_column=usual_ids[0] if usual_ids else None,
        wanted=features,
        missing_values=options.missing_codes(),
        options=replace(options.measure_options(), categorical=tuple(categories)),
        training=True,
        known_ids=request.known_ids(request.labels),
        in_order=request.in_order,
        value_column=request.value_column,
        limits=limits,
        dictionary=stated.dictionary,
        sample_pattern=request.sample_pattern,
        date_order=request.date_order,
        skips_unlabelled=request.unlabelled == "skip",
    )


def _read_objects(request: Training, kind: Kind, source: Source) -> Dataset:
    """Read the objects, and name their columns."""
    limits = source.limits
    limits.check_count("rows", len(request.rows()), "objects")
    objects = request.objects(kind, source)
    features = None if source.wanted is None else list(source.wanted)
    has_names = objects.columns is not None
    if has_names:
        objects = with_role_columns(objects, kind, source)
    objects = kind.for_training(objects, features, source.options)
    if features and not has_names:
        objects = with_role_columns(objects, kind, source)
    limits.check_count("columns", len(kind.feature_names(objects) or ()), "features")
    return objects


def _with_labels(
    objects: Dataset, request: Training, source: Source, describing: Describing
) -> Dataset:
    """Join labels, groups and covariates, and keep the objects that can be used."""
    covariate_columns = request.covariate_columns or ()
    objects = with_labels(objects, source, request.given(), covariate_columns)
    # Covariates that are joined by id need not cover the objects without a label.
    are_in_order = objects.ids is None or isinstance(request.covariates, list)
    if are_in_order or source.in_order or len(set(objects.names)) < len(objects.names):
        objects = request.with_covariates(objects, source)
    objects = describing.with_labels(objects)
    n_classes = len(set(objects.text["label"]))
    source.limits.check_count("classes", n_classes, "classes")
    if objects.covariates is None:
        objects = request.with_covariates(objects, source)

    if objects.unusable:
        objects = _without_unusable(objects)
    objects = objects.with_notes(site_column=request.site_column)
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


def _as_spec(
    objects: Dataset, kind: Kind, options: TrainOptions, sent_columns: list[str]
) -> TrainingSpec:
    """Turn labels and groups into codes, and put all into the form that a job keeps.

    New rows without names may still have all the `sent_columns`.
    """
    ids = objects.names
    text = objects.text
    classes, codes = labels.encode(text["label"], ids, "labels", classes=text["label"])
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
    kept = set(objects.columns or ())
    unused_places = [
        place for place, name in enumerate(sent_columns) if name not in kept
    ]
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
        samples=text.get("sample"),
        covariate_names=None if covariates is None else covariates.columns,
        covariates=None if covariates is None else covariates.values.tolist(),
        sites=text.get("site"),
        masses=None if class_masses is None else class_masses.tolist(),
        picked=objects.picked,
        preparation=objects.preparation,
        unused_places=tuple(unused_places),
        dictionary=list(objects.dictionary),
        covariate_dictionary=[] if covariates is None else list(covariates.dictionary),
        options=options,
        reading=objects.reading.model_copy(update=counts),
    )


def _by_horizon(
    spec: TrainingSpec, objects: Dataset, endpoint: Endpoint, time: Column | None
) -> TrainingSpec:
    """Turn the labels that ended each follow-up into the classes at the horizon."""
    times = read_times(objects.text["time"], objects.names, time)
    follow_up = endpoint.follow_up(times, objects.text["label"])
    check_horizon(follow_up, endpoint, training=True)

    assert spec.reading is not None
    n_events = int(follow_up.has_event.sum())
    n_lost = int(follow_up.is_lost.sum())
    sizes = {endpoint.event: n_events, NO_EVENT: len(times) - n_events - n_lost}
    told = (
        f"the risk of {quoted(endpoint.event)} {endpoint.when}; the outcome of "
        f"{n_lost} is unknown, as they were censored earlier"
    )
    if endpoint.competing:
        told += f"; after {listing(endpoint.competing)} the event cannot happen"
    read = {
        "n_classes": 2,
        "classes": {name: sizes[name] for name in endpoint.classes},
        "time_column": None if time is None else time.name,
        "follow_up": told,
    }
    changes = {
        "classes": endpoint.classes,
        "labels": endpoint.codes(follow_up).tolist(),
        "endpoint": endpoint,
        "times": times.tolist(),
        "ends": follow_up.ends.tolist(),
        "reading": spec.reading.model_copy(update=read),
    }
    return spec.model_copy(update=changes)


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
    labels.encode(every_name, every_name, "labels", classes=classes)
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

    spec.warnings = [*objects.warnings, *plan.warnings]
    if not can_hold_out:
        spec.warnings.append(
            "A class is too small to leave any of it out, so automatic settings keep "
            "their first choice."
        )
    spec.data_sha256 = data_hash(spec, objects.values)
