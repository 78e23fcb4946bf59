"""Made-up data, and the public data sets where they are present."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

ROOT = Path(__file__).parents[2]
SHARED = Path(os.environ.get("PROTOLVQ_SHARED", ROOT.parent / "shared"))


def shared(name):
    """A file of the shared folder, gzipped or not. Skips the test without it."""
    for path in (SHARED / name, SHARED / f"{name}.gz"):
        if path.exists():
            return path
    pytest.skip(
        f"{name} is absent; point PROTOLVQ_SHARED at a folder with the public data"
    )


def shared_matrix(name):
    matrix = pd.read_csv(shared(f"data/{name}.dissimilarity.csv"), index_col=0)
    return matrix, pd.read_csv(shared(f"data/{name}.labels.csv"), index_col=0)[
        "label"
    ].loc[matrix.index]


def shared_vectors(name):
    table = pd.read_csv(shared(f"data/{name}.csv"), index_col=0)
    return table.drop(columns="label"), table["label"]


def blobs(size=60, classes=2, features=4, gap=1.5, seed=0):
    labels = np.arange(size) % classes
    centres = gap * np.eye(max(classes, features))[:classes, :features]
    return np.random.default_rng(seed).normal(size=(size, features)) + centres[
        labels
    ], labels


def matrix_body(size=40, classes=2, seed=0, **fields):
    """A /train body."""
    vectors, labels = blobs(size, classes, gap=2.5, seed=seed)
    names = np.array(["control", "case", "other", "fourth"])
    body = {
        "dissimilarities": cdist(vectors, vectors).tolist(),
        "labels": names[labels].tolist(),
    }
    body |= {"ids": [f"s{i}" for i in range(size)]} | (
        {"positive_class": "case"} if classes == 2 else {}
    )
    return body | fields


def vector_body(size=60, classes=2, seed=0, **fields):
    body = matrix_body(size, classes, seed)
    del body["dissimilarities"]
    vectors = blobs(size, classes, gap=2.5, seed=seed)[0] * [1, 10, 0.1, 1] + 50
    return body | {"vectors": vectors.tolist(), "feature_names": list("abcd")} | fields


def slow_body(**fields):
    """Trains for hours, unless `params` says otherwise."""
    return vector_body(
        400,
        **(
            {
                "algorithm": "fsnpc",
                "params": {"epochs": 100_000, "prototypes_per_class": 100},
            }
            | fields
        ),
    )


def quick_body(**fields):
    return matrix_body(
        20,
        **(
            {
                "algorithm": "mroc-lvq",
                "params": {"sigma": 0.1},
                "validation": {"folds": 0},
            }
            | fields
        ),
    )


def keyed_rows(body, count=3):
    return [
        dict(zip(body["ids"], row, strict=True))
        for row in body["dissimilarities"][:count]
    ]
