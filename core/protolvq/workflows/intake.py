"""Checks a training request as far as can be done without training, and turns it into an spec."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import orjson

from protolvq.dataset import labels
from protolvq.dataset.folds import folds_up_to, units_per_class
from protolvq.dataset.ids import holds_peoples_names, names_patients
from protolvq.dataset.objects import Dataset, as_text
from protolvq.dataset.votes import masses, with_votes
from protolvq.errors import InvalidInputError, listing, quoted
from protolvq.evaluation.plan import DEFAULT_FOLDS
from protolvq.evaluation.prevalence import check_prevalence
from protolvq.io.joining import with_text
from protolvq.io.source import NO_LIMITS, FileLimits, Files, Source
from protolvq.kinds.base import Kind
from protolvq.kinds.inputs import find_kind
from protolvq.kinds.suggest import suggesting_kind
from protolvq.learn.recipe import check_recipe
from protolvq.model.bundle import check_operating_point
from protolvq.prototypes.table import check_kind, with_own_metric
from protolvq.screening.leaks import label_codes
from protolvq.screening.repeats import Repeats, by_columns, by_ids, by_values, merged
from protolvq.workflows.requests import Training, TrainOptions
from protolvq.workflows.spec import TrainingSpec, chunks, storage_type
from protolvq.workflows.training import plan_study


def _options(request: Training, space: Kind, *, has_covariates: bool) -> TrainOptions:
    options = TrainOptions(
        **{name: getattr(request, name) for name in TrainOptions.model_fields}
    )
    options.algorithm = request.algorithm or "auto"
    check_kind(options.algorithm, space.name)
    asked = with_own_metric(options.algorithm, request.measure_options())
    # Beside any kind, `categorical` may name covariates.
    settled = space.settle(
        replace(asked, categorical=None) if has_covariates else asked
    )
    options.metric, options.standardize = settled.metric, settled.standardize
    return options


def _grouped(
    objects: Dataset, kind: Kind, columns: Mapping[str, Sequence[object]]
) -> Dataset:
    """Keep together what evidently comes from one subject, as far as folds can still be formed."""
    codes = label_codes(objects.text["label"])
    found = [
        by_columns(columns, codes)
        or (by_ids(objects.ids, codes) if objects.ids else None)
    ]
    with np.errstate(all="ignore"):
        if (sketch := kind.sketch(objects)) is not None and np.isfinite(sketch.max()):
            found.append(
                by_values(
                    sketch,
                    codes,
                    is_matrix=kind.is_pairwise and sketch.shape[0] == sketch.shape[1],
                )
            )
    needed, kept = np.minimum(np.bincount(codes), DEFAULT_FOLDS), list[Repeats]()
    for place, each in enumerate(found):
        if each is None or (
            kept and merged([*kept, each]).subjects.max() == kept[0].subjects.max()
        ):
            continue
        units = units_per_class(codes, merged([*kept, each]).subjects, len(needed))
        # Alike objects that make up whole classes are those classes, not patients.
        kept += [each] if place == 0 or (units >= needed).all() else []
    if not kept:
        return objects
    subjects, evidence = merged(kept)
    objects = replace(
        objects,
        text={**objects.text, "group": [f"subject {code:07}" for code in subjects]},
    )
    return objects.noting(
        grouping=f"{subjects.max() + 1} subjects; folds keep together {evidence}"
    )


def _with_storable_ids(objects: Dataset, *, is_chosen: bool) -> Dataset:
    """Make the ids fit to store, once they have served to join. Where they name patients, they become a column."""
    ids, column = objects.ids, objects.reading.id_column or ""
    if ids is None or (
        len(set(ids)) == len(ids)
        and (is_chosen or not column or not holds_peoples_names(column, ids))
    ):
        return objects
    objects, seen = (
        replace(objects, others={column: ids, **objects.others}),
        Counter[str](),
    )
    if not holds_peoples_names(column, ids):
        return replace(
            objects,
            ids=[f"{name} #{seen.update([name]) or seen[name]}" for name in ids],
        )
    note = (
        f"the column {quoted(column)} (people's names; the objects are numbered from 0)"
    )
    objects = replace(
        objects, ids=None, columns=None if objects.columns == ids else objects.columns
    )
    return objects.noting(left_out=[note], id_column=None)


def _usable(objects: Dataset) -> Dataset:
    """Leave out the objects that cannot be used, and name each with its reason."""
    ids, by_reason = objects.names, defaultdict(list)
    for row, reason in sorted(objects.unusable.items()):
        by_reason[reason].append(ids[row])
    notes = [f"{listing(names, 100)}. {reason}" for reason, names in by_reason.items()]
    if 2 * len(objects.unusable) > len(ids):
        raise InvalidInputError(
            f"{objects.kind}: most cannot be used, such as {notes[0]}"
        )
    kept = objects.subset(
        [row for row in range(len(ids)) if row not in objects.unusable]
    )
    return kept.noting((f"Left out {note}" for note in notes), notes)


def _objects(
    request: Training, options: TrainOptions, files: Files, limits: FileLimits
) -> tuple[Dataset, tuple[int, ...]]:
    """The screened objects, and the places of the columns that screening left out."""
    kind = find_kind(request.kind(files))
    features = (
        [str(name) for name in request.feature_names] if request.feature_names else None
    )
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
        limits=limits,
    )
    limits.check_count("rows", len(request.rows()), "objects")
    objects = kind.for_training(request.objects(kind, source), features, source.options)
    limits.check_count("columns", len(kind.feature_names(objects) or ()), "features")
    objects = with_text(
        objects, source, request.given(), request.covariate_columns or ()
    )
    objects = with_votes(
        objects,
        None if request.positive_class is None else as_text(request.positive_class),
    )
    limits.check_count("classes", len(set(objects.text["label"])), "classes")
    labels.check_present(objects.text["label"], objects.names, "labels")
    objects = request.with_covariates(objects, source)
    objects = _with_storable_ids(
        _usable(objects) if objects.unusable else objects,
        is_chosen=request.id_column is not None,
    )
    names = (
        objects.columns or []
        if objects.values.ndim == 2 and not kind.is_pairwise
        else []
    )
    others = dict[str, Sequence[object]](objects.others) | {
        name: objects.values[:, j].tolist()
        for j, name in enumerate(names)
        if names_patients(name, or_records=True)
        or (kind.has_text_cells and holds_peoples_names(name, objects.values[:50, j]))
    }
    objects = kind.screen(objects)
    if not {"group", "site"} & objects.text.keys():
        objects = _grouped(
            objects,
            kind,
            {
                name: cells
                for name, cells in others.items()
                if name not in objects.reading.covariate_columns
            },
        )
    return objects, tuple(
        np.flatnonzero(~np.isin(names, objects.columns or [])).tolist()
    )


def _data_hash(spec: TrainingSpec, values: np.ndarray) -> str:
    digest = hashlib.sha256(
        orjson.dumps(
            [spec.ids, spec.feature_names, spec.classes, spec.labels, spec.groups]
        )
    )
    if spec.covariates or spec.sites:
        digest.update(orjson.dumps([spec.covariate_names, spec.covariates, spec.sites]))
    picked = None if spec.picked == spec.feature_names else spec.picked
    if spec.masses or picked:
        digest.update(orjson.dumps([spec.masses, picked]))
    for chunk in chunks(values):
        digest.update(chunk)
    return digest.hexdigest()


def _spec(
    objects: Dataset, unused_places: tuple[int, ...], options: TrainOptions
) -> TrainingSpec:
    ids, text, features = (
        objects.names,
        objects.text,
        find_kind(objects.kind).feature_names(objects),
    )
    classes, codes = labels.encode(text["label"], ids, "labels")
    if lacking := sorted(
        {name for each in objects.votes or () for name in each if each[name]}
        - set(classes)
    ):
        labels.encode([*classes, *lacking], [*classes, *lacking], "labels")
        raise InvalidInputError(
            f"labels: {listing(lacking)} has votes, but leads in no object, "
            "so it can have no prototype. Merge it with another class."
        )
    table = masses(objects, classes)
    if "site" in text:
        labels.encode(text["site"], ids, "validation.sites")
    counts = {
        "kind": objects.kind,
        "n_objects": len(ids),
        "n_classes": len(classes),
        "n_features": len(features) if features else None,
        "classes": dict(zip(classes, np.bincount(codes).tolist(), strict=True)),
    }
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
        groups=labels.encode(text["group"], ids, "groups")[1].tolist()
        if "group" in text
        else None,
        covariate_names=objects.covariates and objects.covariates.columns,
        covariates=objects.covariates and objects.covariates.values.tolist(),
        sites=text.get("site"),
        masses=None if table is None else table.tolist(),
        picked=objects.picked,
        preparation=objects.preparation,
        unused_places=unused_places,
        options=options,
        reading=objects.reading.model_copy(update=counts),
    )


def _checked_spec(
    request: Training, files: Files, limits: FileLimits
) -> tuple[TrainingSpec, np.ndarray]:
    space = find_kind(request.kind(files))
    options = _options(
        request,
        space,
        has_covariates=bool(
            request.covariates or request.covariate_columns or "covariates" in files
        ),
    )
    objects, unused_places = _objects(request, options, files, limits)
    spec = _spec(objects, unused_places, options)
    cohort = spec.cohort(objects.values)
    check_recipe(spec.recipe(), cohort, spec.kind)
    spec.positive = labels.positive_code(
        spec.classes,
        None if request.positive_class is None else as_text(request.positive_class),
    )
    can_hold_out = bool(folds_up_to(cohort.labels, cohort.groups, 2, options.seed))
    check_operating_point(
        options.operating_point, len(spec.classes), can_hold_out=can_hold_out
    )
    if options.prevalence is not None:
        check_prevalence(len(spec.classes))
    spec.warnings = [
        *objects.warnings,
        *labels.label_warnings(spec.classes),
        *plan_study(spec, cohort).warnings,
    ]
    if not can_hold_out:
        spec.warnings.append(
            "A class is too small to leave any of it out, so automatic settings keep their first choice."
        )
    spec.data_sha256 = _data_hash(spec, objects.values)
    return spec, objects.values


def read_training(
    request: Training, files: Files, limits: FileLimits = NO_LIMITS
) -> tuple[TrainingSpec, np.ndarray]:
    """Read and check a request. Gives the spec, and the objects' values."""
    with suggesting_kind(request.kind(files), files) as hints:
        spec, values = _checked_spec(request, files, limits)
    spec.warnings += hints
    return spec, values
