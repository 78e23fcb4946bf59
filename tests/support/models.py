"""Models trained in this process, as a job trains them."""

import protolvq
from protolvq.answering.prediction import ask
from protolvq.answering.query import Query
from protolvq.dataset.frames import plain
from protolvq.evaluation.cross_validation import Study
from protolvq.evaluation.drift import drift
from protolvq.evaluation.validation import validate
from protolvq.kinds.arguments import as_arguments
from protolvq.workflows.training import fit


def loaded(body):
    """The model for a /train body, by default without validation."""
    return protolvq.train(
        **{"name": "test", "validation": {"folds": 0}, "n_jobs": 1} | body
    )


def built(body):
    """The same model's bundle."""
    return loaded(body).target.bundle


def fit_and_validate(cohort, recipe, splits, runtime, repeats=()):
    """A job's model and its evidence, from a cohort in place of a request."""
    study = Study(cohort, recipe, [splits, *repeats], seed=runtime.seed)
    final, folds = fit(study, runtime)
    return final.model, validate(study, final, folds)


def drift_of(model, looks=1, **fields):
    """What the monitor would say of these objects."""
    answers = ask(
        Query.model_validate(plain(as_arguments(fields).fields)), model.target
    )
    return drift(
        model.target.bundle,
        answers.arrays.responsibilities,
        answers.drift_bins(),
        looks,
    )
