"""The papers' equations, written as they stand, to test the fast code against."""

import numpy as np
from scipy.special import expit


def mu(matrix, labels, prototypes, k):
    own = matrix[:, [p for p in prototypes if labels[p] == k]].min(axis=1)
    other = matrix[:, [p for p in prototypes if labels[p] != k]].min(axis=1)
    return np.array(
        [
            0.0 if a + b == 0 else (b - a) / (b + a)
            for a, b in zip(own, other, strict=True)
        ]
    )


def pair_gains(matrix, labels, prototypes, k, sigma):
    scores = mu(matrix, labels, prototypes, k)
    return expit((scores[labels == k][:, None] - scores[labels != k]) / sigma)


def smoothed_auroc(matrix, labels, prototypes, sigma):
    return np.mean(
        [
            pair_gains(matrix, labels, prototypes, k, sigma).mean()
            for k in np.unique(labels)
        ]
    )


def glvq(matrix, labels, prototypes):
    return sum(
        np.log(4 + mu(matrix, labels, prototypes, k)[labels == k]).sum()
        for k in np.unique(labels)
    ) / len(labels)


def gem_bound(matrix, labels, old, new, sigma):
    """sum gamma ln g, with gamma fixed at `old`."""
    gains = [
        [pair_gains(matrix, labels, each, k, sigma) + 1e-9 for k in np.unique(labels)]
        for each in (old, new)
    ]
    return sum(
        (was * np.log(now)).mean() for was, now in zip(*gains, strict=True)
    ) / sum(was.mean() for was in gains[0])


def single_swaps(labels, prototypes):
    prototypes = list(prototypes)
    for slot, present in enumerate(prototypes):
        for candidate in np.flatnonzero(labels == labels[present]):
            if candidate not in prototypes:
                yield [*prototypes[:slot], candidate, *prototypes[slot + 1 :]]


def local_cost(vector, label, prototypes, fuzzy_labels, relevances, width):
    weights = np.exp(-(relevances * (vector - prototypes) ** 2).sum(axis=1) / width)
    return weights / weights.sum() @ (1 - fuzzy_labels[:, label])
