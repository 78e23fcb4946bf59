"""From a checked request to a model with its evidence: fit, validate, bundle.

`intake.read_training` comes before, and reads the request. A service does that at once,
and queues the rest as a job.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from protolvq.errors import InvalidInputError
from protolvq.evaluation.cross_validation import FoldResult, Study, run_fold
from protolvq.evaluation.plan import Plan, plan_validation
from protolvq.evaluation.validation import FinalModel, described, validate
from protolvq.measures.cohort import Cohort
from protolvq.model.bundle import Bundle
from protolvq.model.evidence.held_out import NO_SETS, check_can_promise
from protolvq.model.evidence.operating_point import check_guarantee
from protolvq.runtime.context import Runtime
from protolvq.workflows.bundling import bundle
from protolvq.workflows.spec import TrainingSpec


def build(spec: TrainingSpec, values: np.ndarray, runtime: Runtime) -> Bundle:
    """Train and validate a model on the objects' `values`, as `spec` says."""
    runtime = replace(runtime, seed=spec.options.seed)
    cohort = spec.cohort(values)
    plan = plan_study(spec, cohort)
    study = Study(
        cohort,
        spec.recipe(),
        [plan.splits, *plan.repeats],
        seed=runtime.seed,
        feature_names=spec.feature_names,
        point=spec.options.operating_point,
    )
    final, folds = fit(study, runtime)
    evidence = validate(study, final, folds)
    return bundle(spec, study, plan, final.model, evidence)


def plan_study(spec: TrainingSpec, cohort: Cohort) -> Plan:
    """Plan the folds, and refuse what they could not deliver. It trains nothing."""
    options = spec.options
    plan = plan_validation(
        cohort,
        folds=options.validation.folds,
        repeats=options.validation.repeats,
        sites=spec.sites,
        seed=options.seed,
        are_groups_found=bool(spec.reading and spec.reading.grouping),
    )
    is_positive = cohort.labels == spec.positive
    check_can_promise(options.operating_point, options.coverage, cohort.follow_up)
    check_guarantee(options.operating_point, is_positive, cohort.groups)
    if options.coverage is not None and not plan.splits:
        raise InvalidInputError(" ".join([NO_SETS, *plan.warnings]))
    if options.keep_ids and not plan.splits:
        refusal = (
            "keep_ids: without validation there are no out-of-fold predictions to "
            "keep. Leave it out."
        )
        raise InvalidInputError(" ".join([refusal, *plan.warnings]))
    return plan


def fit(study: Study, runtime: Runtime) -> tuple[FinalModel, list[FoldResult]]:
    """Fit the final model, and the model of every outer fold.

    They run side by side, which keeps all threads busy and lets them share fits.
    """
    fold_tasks = [
        partial(run_fold, study, repeat, fold)
        for repeat in range(len(study.repeats))
        for fold in range(study.n_folds)
    ]
    count = len(fold_tasks)
    fold_stages = [f"validating fold {i + 1} of {count}" for i in range(count)]

    tasks: list[Callable[[Runtime], FinalModel | FoldResult]]
    tasks = [partial(_fit_final, study), *fold_tasks]
    # The final model reports its own stages.
    stages = ["", *fold_stages]
    final, *folds = runtime.map_parts(lambda task, part: task(part), tasks, stages)
    assert isinstance(final, FinalModel)
    return final, [fold for fold in folds if isinstance(fold, FoldResult)]


def _fit_final(study: Study, runtime: Runtime) -> FinalModel:
    """Train the model that is stored, on all objects."""
    # Without outer folds, the threshold is chosen on the inner ones.
    need_held_out = study.is_binary and study.n_folds == 0
    cohort, trained = study.train_on(
        study.cohort, repeat=0, runtime=runtime, need_held_out=need_held_out
    )
    return described(study, cohort, trained)
