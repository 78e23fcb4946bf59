"""Table 2 of the ROC paper, by its own protocol."""

from itertools import permutations

import numpy as np
from protolvq.evaluation.roc import Ranking
from protolvq.kinds.matrix.space import matrix_cohort
from protolvq.model.rule import class_mu
from protolvq.prototypes.median.lvq import SIGMAS, Setting
from protolvq.prototypes.median.search import SwapSearch
from protolvq.runtime.context import Runtime
from scipy.stats import ttest_ind
from sklearn.model_selection import StratifiedKFold

from benchmarks.common import in_parallel, table

PARTITIONS = 100
# m-LVQ, then mROC-LVQ.
PUBLISHED = {
    "aural_sonar": (0.881, 0.895),
    "voting": (0.978, 0.986),
    "wdbc": (0.964, 0.965),
    "pima": (0.758, 0.751),
}
SOLVERS = [
    [Setting(1)],
    *([Setting(1, sigma, solver) for sigma in SIGMAS] for solver in ("gem", "swap")),
]


def one_partition(matrix, labels, seed):
    """The validation AUROC of mu for each of the six orders of the thirds, and each
    solver.
    """
    cohort = matrix_cohort(matrix, labels, "ab")
    thirds = [
        third
        for _, third in StratifiedKFold(3, shuffle=True, random_state=seed).split(
            labels, labels
        )
    ]

    def areas(train, setting):
        part = cohort.subset(train)
        prototypes = train[
            SwapSearch(
                part, np.ones(2, int), setting.objective(part.class_sizes), Runtime()
            ).run()
        ]
        return [
            Ranking(
                class_mu(matrix[np.ix_(third, prototypes)])[:, 1], labels[third] == 1
            ).area()
            for third in thirds
        ]

    fits = [
        [
            np.array([areas(train, setting) for setting in settings])
            for settings in SOLVERS
        ]
        for train in thirds
    ]
    return [
        [found[found[:, test].argmax(), validation] for found in fits[train]]
        for train, test, validation in permutations(range(3))
    ]


def run(bench):
    rows, means = [], []
    for name, published in PUBLISHED.items():
        matrix, labels = bench.matrix(name, standardize=False)
        glvq, gem, swap = np.concatenate(
            in_parallel(
                one_partition, [(matrix, labels, seed) for seed in range(PARTITIONS)]
            )
        ).T
        better = [
            ttest_ind(each, glvq, equal_var=False, alternative="greater").pvalue < 0.01
            for each in (gem, swap)
        ]
        shown = [
            f"{each.mean():.4f} ({each.std():.3f}){' *' * int(star)}"
            for each, star in zip((glvq, gem, swap), (False, *better), strict=True)
        ]
        rows.append([name, published[0], shown[0], published[1], *shown[1:]])
        means.append([published[0], glvq.mean(), published[1], gem.mean(), swap.mean()])
    mean = [f"{value:.4f}" for value in np.mean(means, axis=0)]
    table(
        [
            "Set",
            "Paper's m-LVQ",
            "`median-glvq`",
            "Paper's mROC-LVQ",
            "`gem`",
            "`swap`",
        ],
        [*rows, ["mean", *mean]],
    )
