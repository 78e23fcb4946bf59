"""Data sets, peers and tables."""

import json
import os
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.spatial.distance import cdist
from sklearn.model_selection import RepeatedStratifiedKFold
from sklearn.preprocessing import scale

RESULTS = Path(__file__).with_name("results")
ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS"), "1"
)
EIGHT = (
    "aural_sonar",
    "voting",
    "ecg200_dtw",
    "chromosomes_4v5_edit",
    "promoters_edit",
    "cirrhosis_qin_braycurtis",
    "wdbc",
    "pima",
)


@dataclass(frozen=True)
class Bench:
    data: Path
    peers: Path

    def _read(self, name):
        found = sorted(self.data.glob(f"{name}.csv*"))
        if not found:
            raise SystemExit(
                f"{name}.csv is not in {self.data}. Pass the folder as DATA=..."
            )
        return pd.read_csv(found[0], index_col=0)

    def vectors(self, name):
        table = self._read(name)
        return table.drop(columns="label").to_numpy(float), np.unique(
            table["label"], return_inverse=True
        )[1]

    def matrix(self, name, standardize=True):
        """A set of vectors gives its Euclidean distances."""
        if not any(self.data.glob(f"{name}.dissimilarity.*")):
            vectors, labels = self.vectors(name)
            vectors = np.where(
                np.isnan(vectors), np.nanmedian(vectors, axis=0), vectors
            )
            vectors = scale(vectors) if standardize else vectors
            return cdist(vectors, vectors), labels
        matrix = self._read(f"{name}.dissimilarity")
        return matrix.to_numpy(float), np.unique(
            self._read(f"{name}.labels")["label"].loc[matrix.index], return_inverse=True
        )[1]

    def peer(self, task, recent=False, **arrays):
        """Runs a function of `peer_tasks.py` in the peers' own environment, or in that
        of the `recent` ones.
        """
        with tempfile.TemporaryDirectory() as folder:
            np.savez(path := Path(folder, "arrays.npz"), **arrays)
            command = [
                (self.peers.parent / "recent/bin" if recent else self.peers) / "python",
                "-P",
                "-W",
                "ignore",
                Path(__file__).with_name("peer_tasks.py"),
                task,
                path,
            ]
            return json.loads(
                subprocess.check_output(
                    command, env=os.environ | ONE_THREAD | {"DO_NOT_TRACK": "1"}
                ).splitlines()[-1]
            )


def splits(labels, repeats):
    """Methods are developed on other seeds."""
    return list(
        RepeatedStratifiedKFold(n_splits=5, n_repeats=repeats, random_state=2015).split(
            labels, labels
        )
    )


def in_parallel(work, items):
    return Parallel(n_jobs=-1)(delayed(work)(*item) for item in items)


def gaussian_matrix(size, seed=0):
    """Euclidean distances of two overlapping ten-dimensional Gaussians, in float32."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(2, size=size)
    vectors = rng.normal(size=(size, 10)) + 0.5 * labels[:, None]
    matrix = np.empty((size, size), np.float32)
    for start in range(0, size, 100):
        matrix[start : start + 100] = cdist(vectors[start : start + 100], vectors)
    return matrix, labels


def table(header, rows, digits=3):
    print("\n| " + " | ".join(header) + " |\n" + "|---" * len(header) + "|")
    for row in rows:
        print(
            "| "
            + " | ".join(
                f"{cell:.{digits}f}" if isinstance(cell, float) else str(cell)
                for cell in row
            )
            + " |",
            flush=True,
        )
