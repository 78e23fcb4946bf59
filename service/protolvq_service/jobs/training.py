"""Runs in the worker's child process: from a stored order to an artefact."""

import time
from dataclasses import replace
from functools import cache
from importlib import import_module

import numpy as np
from protolvq import __version__
from protolvq.bundle import Bundle
from protolvq.evaluation.report import validation_report
from protolvq.evaluation.validation import plan_folds, train_with_evidence
from protolvq.params import MedianROCParams
from protolvq.runtime import Progress, Runtime, threads
from protolvq.training import Recipe, matrix_cohort, train

from protolvq_service.child import notify_parent
from protolvq_service.jobs.order import Order, load_order
from protolvq_service.settings import Settings
from protolvq_service.store.artefacts import Artefact, pack
from protolvq_service.store.storage import Storage

_SECONDS_BETWEEN_REPORTS = 0.25


def prepare() -> None:
    """Starts numba and loads the commonest kernels, so that the first job does not wait for that."""
    import_module("sklearn.cluster")
    line = np.arange(4.0)
    cohort = matrix_cohort(np.abs(line[:, None] - line), np.array([0, 0, 1, 1]), "ab")
    train(cohort, Recipe("mroc-lvq", MedianROCParams(prototypes_per_class=1, sigma=0.1)), Runtime())


@cache
def _storage(settings: Settings) -> Storage:
    return Storage(settings)


def _throttled_progress() -> Progress:
    last_report = time.monotonic()

    def report(fraction: float, stage: str) -> None:
        nonlocal last_report
        if time.monotonic() - last_report > _SECONDS_BETWEEN_REPORTS:
            last_report = time.monotonic()
            notify_parent(round(0.99 * fraction, 4), stage)

    return report


def build(order: Order, values: np.ndarray, runtime: Runtime) -> Bundle:
    cohort, options = order.cohort(values), order.options
    runtime = replace(runtime, seed=options.seed)
    splits, _ = plan_folds(cohort, options.validation.folds, options.seed)
    model, evidence = train_with_evidence(cohort, order.recipe(), splits, runtime)
    indices = model.prototype_indices
    numbered = [f"prototype-{number + 1}" for number in range(len(model.prototype_classes))]
    bundle = Bundle(
        model=model,
        prototype_ids=numbered if indices is None else [order.ids[index] for index in indices],
        ids_generated=order.ids_generated or indices is None,
        feature_names=order.feature_names,
        evidence=evidence,
        provenance={
            "data_sha256": order.data_sha256,
            "protolvq_version": __version__,
            **options.model_dump(exclude={"operating_point", "unclassified_below", "validation"}, exclude_none=True),
            "folds": len(splits),
        },
        warnings=order.warnings,
        prevalence=options.prevalence,
    )
    return bundle.at(options.operating_point)


def run(settings: Settings, job_id: str) -> Artefact:
    order, values = load_order(_storage(settings), job_id)
    with threads(settings.job_threads) as pool:
        bundle = build(order, values, Runtime(pool=pool, progress=_throttled_progress()))
    return pack(bundle, validation_report(bundle))
