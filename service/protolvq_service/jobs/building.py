"""From an order to a model with its evidence."""

from dataclasses import replace
from importlib import import_module

import numpy as np
from protolvq import __version__
from protolvq.dataset.overlap import Fingerprint
from protolvq.dataset.runtime import Runtime
from protolvq.evaluation.report import validation_report
from protolvq.kinds.matrix.space import matrix_cohort
from protolvq.learn.recipe import Recipe, train
from protolvq.model.bundle import Bundle
from protolvq.prototypes.table import MedianROCParams

from protolvq_service.jobs.order import Order, load_order
from protolvq_service.jobs.study import run_study
from protolvq_service.store.artefacts import Artefact, pack
from protolvq_service.store.storage import Storage


def build(order: Order, values: np.ndarray, runtime: Runtime) -> Bundle:
    """Train and validate as the order says."""
    cohort, options = order.cohort(values, runtime), order.options
    runtime = replace(runtime, seed=options.seed)
    model, evidence = run_study(order, cohort, runtime)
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
            **options.model_dump(
                exclude={"operating_point", "unclassified_below", "validation", "intended_use", "coverage"},
                exclude_none=True,
            ),
            "folds": evidence.validation.folds if evidence.validation else 0,
        },
        warnings=order.warnings,
        prevalence=options.prevalence,
        reading=order.reading,
        id_column=order.reading.id_column if order.reading else None,
        missing_values=options.missing_codes(),
        intended_use=options.intended_use,
        fingerprint=Fingerprint.fit(None if order.ids_generated else order.ids, cohort.measure(model)),
    )
    return bundle.at(options.operating_point)


def warm_up() -> None:
    """Start numba and load the commonest kernels, so that the first job does not wait for that."""
    import_module("sklearn.cluster")
    line = np.arange(4.0)
    cohort = matrix_cohort(np.abs(line[:, None] - line), np.array([0, 0, 1, 1]), "ab")
    train(cohort, Recipe("mroc-lvq", MedianROCParams(prototypes_per_class=1, sigma=0.1)), Runtime())


def build_stored(storage: Storage, job_id: str, runtime: Runtime) -> Artefact:
    """Build the model of a job whose input is in the storage."""
    bundle = build(*load_order(storage, job_id), runtime)
    return pack(bundle, validation_report(bundle))
