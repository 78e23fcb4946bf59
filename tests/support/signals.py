"""Made-up series, sequences and allele profiles, and training on them without a
service.
"""

import numpy as np
import protolvq
from protolvq.model.document import to_export
from protolvq.runtime.context import Runtime
from protolvq.workflows.intake import read_training
from protolvq.workflows.training import build
from protolvq_service.schemas.requests import TrainRequest


def bumps(size=40, channels=1, seed=0, lengths=(50, 70)):
    """Noisy waves. Those of class 1 have a bump in the middle of their last channel."""
    rng, series = np.random.default_rng(seed), []
    for row in range(size):
        time = np.linspace(0, 1, rng.integers(*lengths))
        wave = np.sin(6 * time) + 0.15 * rng.normal(size=(channels, len(time)))
        wave[-1] += row % 2 * 1.5 * np.exp(-(((time - 0.55) / 0.04) ** 2))
        series.append((wave[0] if channels == 1 else wave).round(4).tolist())
    return series, [row % 2 for row in range(size)]


def mutants(size=40, seed=0, length=120):
    """Variants of one gene. Those of class 1 have TTTTTT from position 51."""
    root, rng, texts = (
        np.random.default_rng(99).choice(list("ACG"), length),
        np.random.default_rng(seed),
        [],
    )
    for row in range(size):
        letters = root.copy()
        letters[rng.integers(length, size=5)] = rng.choice(list("ACGT"), 5)
        letters[50 : 50 + 6 * (row % 2)] = "T"
        texts.append("".join(letters))
    return texts, [row % 2 for row in range(size)]


def profiles(size=40, seed=0, loci=30):
    """Two clones that differ in their first ten loci.

    A tenth of the calls are missing.
    """
    rng, rows = np.random.default_rng(seed), []
    for row in range(size):
        alleles = np.where(np.arange(loci) < 10, 3 + row % 2, 7)
        alleles[rng.integers(loci, size=3)] = rng.integers(10, 20, 3)
        rows.append([None if rng.random() < 0.1 else int(allele) for allele in alleles])
    return rows, [row % 2 for row in range(size)]


def trained(files=None, runtime=None, **fields):
    """The bundle that /train would store."""
    request = TrainRequest.model_validate({"validation": {"folds": 0}} | fields)
    return build(*read_training(request, files or {}), runtime or Runtime())


def loaded(**fields):
    """A model that has been through an export."""
    return protolvq.load(to_export(trained(**fields), "model", 1))


def labels_of(reply):
    return [int(each["label"]) for each in reply["predictions"]]


def measured(prediction):
    return {
        term["id"]: term["dissimilarity"]
        for term in prediction["explanation"]["prototypes"]
    }
