"""What the training process does: warm up, and build a stored job's model."""

from importlib import import_module

import numpy as np
from protolvq.evaluation.report import validation_report
from protolvq.kinds.matrix.space import matrix_cohort
from protolvq.learn.recipe import Recipe, train
from protolvq.prototypes.table import PanelParams
from protolvq.runtime.context import Runtime
from protolvq.workflows.training import build

from protolvq_service.jobs.spec import load_spec
from protolvq_service.store.artefacts import Artefact, pack
from protolvq_service.store.storage import Storage


def warm_up() -> None:
    """Start numba and load the commonest kernels, ahead of the first job."""
    import_module("sklearn.cluster")
    # Four points on a line, in two classes.
    points = np.arange(4.0)
    distances = np.abs(points[:, None] - points)
    cohort = matrix_cohort(distances, np.array([0, 0, 1, 1]), "ab")
    train(cohort, Recipe("auto", PanelParams()), Runtime())


def build_stored(storage: Storage, job_id: str, runtime: Runtime) -> Artefact:
    """Build the model of a job whose input is in the storage."""
    bundle = build(*load_spec(storage, job_id), runtime)
    return pack(bundle, validation_report(bundle))
