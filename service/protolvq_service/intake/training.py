"""Checks a training request as far as can be done without training, and turns it into an order."""

import hashlib
from dataclasses import replace

import numpy as np
import orjson
from protolvq.dataset import labels
from protolvq.dataset.folds import folds_up_to
from protolvq.dataset.objects import Dataset, as_text
from protolvq.dataset.runtime import Runtime
from protolvq.evaluation.prevalence import check_prevalence
from protolvq.io.joining import attach_text
from protolvq.io.source import Files, Source
from protolvq.kinds.base import Kind
from protolvq.kinds.suggest import suggesting_kind
from protolvq.kinds.table import find_kind
from protolvq.learn.recipe import check_recipe
from protolvq.model.bundle import check_operating_point
from protolvq.prototypes.table import check_kind, with_own_metric

from protolvq_service.jobs.order import Order, chunks, storage_type
from protolvq_service.jobs.study import plan_study
from protolvq_service.schemas.requests import TrainOptions, TrainRequest
from protolvq_service.settings import Settings


def _options(request: TrainRequest, space: Kind, *, has_covariates: bool) -> TrainOptions:
    options = TrainOptions(**{name: getattr(request, name) for name in TrainOptions.model_fields})
    options.algorithm = request.algorithm or space.default_algorithm
    check_kind(options.algorithm, space.name)
    asked = with_own_metric(options.algorithm, request.measure_options())
    # Beside any kind, `categorical` may name covariates.
    settled = space.settle(replace(asked, categorical=None) if has_covariates else asked)
    options.metric, options.standardize = settled.metric, settled.standardize
    return options


def _objects(request: TrainRequest, options: TrainOptions, files: Files, settings: Settings) -> Dataset:
    space = find_kind(request.kind(files))
    features = [str(name) for name in request.feature_names] if request.feature_names else None
    source = Source(
        files,
        request.roles(),
        id_column=request.id_column,
        wanted=features,
        missing_values=options.missing_codes(),
        options=options.measure_options(),
        training=True,
        known_ids=request.known_ids(request.labels),
        value_column=request.value_column,
        limits=settings.file_limits(settings.max_objects),
    )
    settings.check_limit("max_objects", request.count_rows(), "objects")
    objects = request.objects(space, source)
    space.for_training(objects, features)
    settings.check_limit("max_features", len(space.feature_names(objects) or ()), "features")
    attach_text(objects, source, request.given(), request.covariate_columns or ())
    request.add_covariates(objects, source)
    return objects


def _data_hash(order: Order, values: np.ndarray) -> str:
    digest = hashlib.sha256(orjson.dumps([order.ids, order.feature_names, order.classes, order.labels, order.groups]))
    if order.covariates or order.sites:
        digest.update(orjson.dumps([order.covariate_names, order.covariates, order.sites]))
    for chunk in chunks(values):
        digest.update(chunk)
    return digest.hexdigest()


def _order(objects: Dataset, options: TrainOptions, settings: Settings) -> Order:
    ids, text, features = objects.names, objects.text, find_kind(objects.kind).feature_names(objects)
    settings.check_limit("max_classes", len(set(text["label"])), "classes")
    classes, codes = labels.encode(text["label"], ids, "labels")
    if "site" in text:
        labels.encode(text["site"], ids, "validation.sites")
    counts = {
        "kind": objects.kind,
        "n_objects": len(ids),
        "n_classes": len(classes),
        "n_features": len(features) if features else None,
        "classes": dict(zip(classes, np.bincount(codes).tolist(), strict=True)),
    }
    return Order(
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
        groups=labels.encode(text["group"], ids, "groups")[1].tolist() if "group" in text else None,
        covariate_names=objects.covariates and objects.covariates.columns,
        covariates=objects.covariates and objects.covariates.values.tolist(),
        sites=text.get("site"),
        options=options,
        reading=objects.reading.model_copy(update=counts),
    )


def _checked_order(request: TrainRequest, files: Files, settings: Settings) -> tuple[Order, np.ndarray]:
    space = find_kind(request.kind(files))
    options = _options(
        request, space, has_covariates=bool(request.covariates or request.covariate_columns or "covariates" in files)
    )
    objects = _objects(request, options, files, settings)
    order = _order(objects, options, settings)
    cohort = order.cohort(objects.values, Runtime())
    check_recipe(order.recipe(), cohort)
    order.positive = labels.positive_code(
        order.classes, None if request.positive_class is None else as_text(request.positive_class)
    )
    can_hold_out = bool(folds_up_to(cohort.labels, cohort.groups, 2, options.seed))
    check_operating_point(options.operating_point, len(order.classes), can_hold_out=can_hold_out)
    if options.prevalence is not None:
        check_prevalence(len(order.classes))
    order.warnings = [
        *objects.warnings,
        *space.cautions(objects),
        *labels.label_warnings(order.classes),
        *plan_study(order, cohort).warnings,
    ]
    if not can_hold_out:
        order.warnings.append(
            "A class is too small to leave any of it out, so automatic settings keep their first choice."
        )
    order.data_sha256 = _data_hash(order, objects.values)
    return order, objects.values


def prepare_order(request: TrainRequest, files: Files, settings: Settings) -> tuple[Order, np.ndarray]:
    """Read and check a request. Gives the order, and the objects' values."""
    with suggesting_kind(request.kind(files), files) as hints:
        order, values = _checked_order(request, files, settings)
    order.warnings += hints
    return order, values
