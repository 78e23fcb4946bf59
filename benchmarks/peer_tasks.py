"""Calls into the peers. Runs in their environment, and imports nothing of protolvq."""

import json
import sys
import time

import numpy as np


def cpu_seconds(work):
    started = time.process_time()
    work()
    return time.process_time() - started


def mglvq(matrix, labels, per_class):
    from proto_dist_ml.mglvq import MGLVQ

    np.random.seed(0)
    return cpu_seconds(lambda: MGLVQ(int(per_class)).fit(matrix, labels))


def fasterpam(matrix, per_class):
    import kmedoids

    runs = (
        lambda seed=seed: kmedoids.fasterpam(matrix, 2 * int(per_class), random_state=seed, n_cpu=1)
        for seed in range(3)
    )
    return float(np.median([cpu_seconds(run) for run in runs]))


def sklvq_accuracy(known, labels, new, truth):
    from sklvq import GLVQ

    # sklvq 0.1.2 still uses this alias.
    np.int = int
    return GLVQ(activation_type="swish", random_state=0).fit(known, labels).score(new, truth)


def save_logistic_regression(vectors, labels, path):
    import joblib
    from sklearn.linear_model import LogisticRegression

    joblib.dump(LogisticRegression(max_iter=10_000).fit(vectors, labels), str(path))


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](**np.load(sys.argv[2]))))
