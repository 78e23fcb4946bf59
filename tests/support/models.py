"""Models trained in this process, as a job trains them."""

import protolvq


def loaded(body):
    """The model for a /train body, by default without validation."""
    return protolvq.train(**{"name": "test", "validation": {"folds": 0}, "n_jobs": 1} | body)


def built(body):
    """The same model's bundle."""
    return loaded(body).target.bundle
