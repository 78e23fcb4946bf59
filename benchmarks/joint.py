"""What soft-median's joint style adds to `auto` on vectors of two classes."""

from dataclasses import replace

import numpy as np
from protolvq.kinds.vectors.space import vector_cohort
from protolvq.learn.recipe import Recipe, train
from protolvq.measures.families import FamilyName
from protolvq.prototypes.table import parse_params
from protolvq.runtime.context import Runtime
from sklearn.metrics import roc_auc_score

from benchmarks.accuracy import DEVELOPMENT, keel_vectors, made_up_vectors
from benchmarks.common import in_parallel, splits, table

PUBLIC = ("arcene", "wdbc", "pima", "heart_cleveland", "ecg200")
AUTO = Recipe("auto", parse_params("auto", {}))


def one_fold(vectors, labels, known, new):
    """The AUROC without the joint style and with it, and whether it was chosen."""
    cohort = vector_cohort(vectors, labels, "ab", standardize=True, impute=True)
    others = [each for each in cohort.families if each != FamilyName.JOINT_VOTE]
    with_joint = sorted([*others, FamilyName.JOINT_VOTE], key=lambda each: each.value)
    areas = []
    for families in (others, with_joint):
        offered = replace(cohort, families=tuple(families))
        model = train(offered.subset(known), AUTO, Runtime()).model
        scores = model.responsibilities(cohort.subset(new).measure(model))[:, 1]
        areas.append(roc_auc_score(labels[new], scores))
    return *areas, model.params.get("style") == "joint"


def run(bench):
    sets = {name: bench.vectors(name) for name in PUBLIC} | made_up_vectors()
    sets |= {name: keel_vectors(bench, name) for name in DEVELOPMENT}
    rows = {}
    for name, (vectors, labels) in sets.items():
        folds = [(vectors, labels, *split) for split in splits(labels, 1)]
        rows[f"{name} ({vectors.shape[1]})"] = np.mean(in_parallel(one_fold, folds), 0)
    rows["mean"] = np.mean(list(rows.values()), axis=0)
    header = ["Set (features)", "Without it", "With it", "Share of folds that chose it"]
    table(header, [[name, *row] for name, row in rows.items()], digits=4)
