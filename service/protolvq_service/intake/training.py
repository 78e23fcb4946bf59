"""Checks a training request as far as can be done without training, and turns it into an order."""

import hashlib

import numpy as np
import orjson
from protolvq import labels
from protolvq.arrays import Floats
from protolvq.bundle import check_operating_point
from protolvq.errors import InvalidInputError, listing
from protolvq.evaluation.prevalence import check_prevalence
from protolvq.evaluation.validation import plan_folds
from protolvq.folds import folds_up_to
from protolvq.ids import check_names, positions
from protolvq.params import SNPC_FAMILY
from protolvq.space import STANDARDIZED_BY_DEFAULT
from protolvq.training import check_recipe

from protolvq_service.intake.objects import (
    Kind,
    Objects,
    as_text,
    checked_names,
    kind_of,
    numbered,
    rectangular,
)
from protolvq_service.intake.payload import Files
from protolvq_service.intake.uploads import attach_text, read_objects
from protolvq_service.jobs.order import Order, chunks
from protolvq_service.schemas.requests import Ids, TrainOptions, TrainRequest
from protolvq_service.settings import Settings


def _options(request: TrainRequest, kind: Kind) -> TrainOptions:
    options = TrainOptions(**{name: getattr(request, name) for name in TrainOptions.model_fields})
    options.algorithm = request.algorithm or ("fsnpc-r" if kind == "vectors" else "mroc-lvq")
    if kind == "dissimilarities":
        for name in ("metric", "standardize", "impute", "feature_names"):
            if getattr(request, name) not in (None, False):
                raise InvalidInputError(f"{name}: it applies to vectors only. Leave it out for a matrix.")
    elif options.algorithm in SNPC_FAMILY and request.metric not in (None, "sqeuclidean"):
        raise InvalidInputError(
            f"metric: {options.algorithm} uses its own weighted squared distance. Leave metric out, or choose "
            "mroc-lvq, median-glvq, soft-median or auto."
        )
    else:
        options.metric = request.metric or ("sqeuclidean" if options.algorithm in SNPC_FAMILY else "euclidean")
        if request.standardize is None:
            options.standardize = options.metric in STANDARDIZED_BY_DEFAULT
    return options


def _name_features(objects: Objects, wanted: Ids | None) -> None:
    """Where a file names its own columns, `feature_names` picks among them."""
    if objects.columns and wanted:
        names = [str(name) for name in wanted]
        check_names(names, "feature_names")
        objects.values = objects.values[:, positions(names, objects.columns, "feature_names", "the vectors file")]
    width = objects.values.shape[1]
    objects.columns = checked_names(wanted, width, "feature_names", "columns") or objects.columns or numbered(width)


def _objects(request: TrainRequest, files: Files, kind: Kind, settings: Settings) -> Objects:
    if kind in files:
        features = [str(name) for name in request.feature_names] if request.feature_names else None
        objects = read_objects(kind, request, files, settings, settings.max_objects, request.ids, features)
    else:
        rows = getattr(request, kind)
        settings.check_limit("max_objects", len(rows), "objects")
        if "ids" in files:
            raise InvalidInputError("ids: a file of ids goes with a file of data. Put the ids in options instead.")
        ids = checked_names(request.ids, len(rows), "ids", "rows")
        objects = Objects(kind, rectangular(rows, kind, ids), ids, None)
    if kind == "vectors":
        settings.check_limit("max_features", objects.values.shape[1], "features")
        _name_features(objects, request.feature_names)
    elif objects.ids and objects.columns and objects.ids != objects.columns:
        # The reader has aligned equal sets of ids, so one side lacks some.
        prefix = "" if len(objects.ids) == len(objects.columns) else " (which is not square; send features as vectors)"
        positions(objects.ids, objects.columns, f"the rows of the matrix{prefix}", "its columns")
        positions(objects.columns, objects.ids, f"the columns of the matrix{prefix}", "its rows")
    return objects


def _counter_warnings(objects: Objects) -> list[str]:
    """In a file sorted by class, a row number predicts perfectly and means nothing."""
    values = objects.values
    if objects.kind != "vectors" or len(values) < 10:
        return []
    counting = (np.diff(values, axis=0) > 0).all(axis=0) & (values[:10] % 1 == 0).all(axis=0)
    names = [name for name, counts in zip(objects.columns or [], counting, strict=True) if counts]
    return (
        [f"The feature {listing(names)} only counts upwards, like an id. If it is one, leave it out."] if names else []
    )


def _data_hash(order: Order, values: Floats) -> str:
    digest = hashlib.sha256(orjson.dumps([order.ids, order.feature_names, order.classes, order.labels, order.groups]))
    for chunk in chunks(values):
        digest.update(chunk)
    return digest.hexdigest()


def prepare_order(request: TrainRequest, files: Files, settings: Settings) -> tuple[Order, Floats]:
    kind = kind_of(request.dissimilarities, request.vectors, files)
    options = _options(request, kind)
    objects = _objects(request, files, kind, settings)
    attach_text(objects, request, files, settings)
    ids, values = objects.names, objects.values
    settings.check_limit("max_classes", len(set(objects.text["label"])), "classes")
    classes, codes = labels.encode(objects.text["label"], ids, "labels")
    groups = labels.encode(objects.text["group"], ids, "groups")[1].tolist() if "group" in objects.text else None
    order = Order(
        kind=kind,
        shape=(values.shape[0], values.shape[1]),
        dtype="float32" if values.dtype == np.float32 else "float64",
        ids=ids,
        ids_generated=objects.ids is None,
        feature_names=objects.columns if kind == "vectors" else None,
        classes=classes,
        positive=0,
        labels=codes.tolist(),
        groups=groups,
        options=options,
    )
    cohort = order.cohort(values)
    check_recipe(order.recipe(), cohort)
    order.positive = labels.positive_code(
        classes, None if request.positive_class is None else as_text(request.positive_class)
    )
    can_hold_out = bool(folds_up_to(cohort.labels, cohort.groups, 2, options.seed))
    check_operating_point(options.operating_point, len(classes), can_hold_out=can_hold_out)
    if options.prevalence is not None:
        check_prevalence(len(classes))
    order.warnings = (
        objects.warnings + _counter_warnings(objects) + plan_folds(cohort, options.validation.folds, options.seed)[1]
    )
    if not can_hold_out:
        order.warnings.append(
            "A class is too small to leave any of it out, so automatic settings keep their first choice."
        )
    order.data_sha256 = _data_hash(order, values)
    return order, values
