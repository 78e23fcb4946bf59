"""Rare classes as records, with default options, beside a logistic regression."""

import numpy as np
import pandas as pd
import protolvq
from scipy.optimize import brentq
from scipy.special import expit
from sklearn.metrics import average_precision_score
from sklearn.model_selection import PredefinedSplit, cross_val_predict

from benchmarks.common import in_parallel, table
from benchmarks.tables import logistic

SEEDS = (2015, 2016, 2017)
SHAPE = (5000, 8)
PREVALENCE = 0.016
EFFECTS = np.array([1, -0.8, 0.6, 0.4, 0, 0, 0, 0])


def lognormal(rng):
    values = rng.lognormal(size=SHAPE)
    return values, values @ EFFECTS / 2


def students_t(rng):
    values = rng.standard_t(3, size=SHAPE)
    return values, values @ EFFECTS


def very_heavy(rng):
    values = rng.standard_t(2, size=SHAPE)
    return values, values @ EFFECTS / 2


def normal(rng):
    values = rng.normal(size=SHAPE)
    return values, values @ EFFECTS * 1.5


def logarithmic(rng):
    logs, log_odds = normal(rng)
    return np.exp(logs), log_odds


SIMULATED = {
    "lognormal": lognormal,
    "Student's t, 3 degrees": students_t,
    "Student's t, 2 degrees": very_heavy,
    "normal": normal,
    "lognormal, risk by the logarithms": logarithmic,
}


def cohort(bench, name, seed):
    if name not in SIMULATED:
        values, codes = bench.vectors(name)
        return values, codes == np.bincount(codes).argmin()
    rng = np.random.default_rng(seed)
    values, log_odds = SIMULATED[name](rng)
    offset = brentq(lambda b: expit(log_odds + b).mean() - PREVALENCE, -200, 200)
    return values, rng.random(len(values)) < expit(log_odds + offset)


def compared(bench, name, seed):
    values, is_case = cohort(bench, name, seed)
    model = protolvq.train(
        records=pd.DataFrame(values).add_prefix("marker "),
        labels=np.where(is_case, "case", "other"),
        positive_class="case",
        seed=seed,
        n_jobs=1,
    )
    held_out = model.target.bundle.evidence.validation
    risks = held_out.responsibilities[:, model.classes.index("case")]
    folds = PredefinedSplit(held_out.fold_of)
    by_peer = cross_val_predict(
        logistic(), values, is_case, cv=folds, method="predict_proba"
    )[:, 1]
    return [
        average_precision_score(is_case, risks),
        average_precision_score(is_case, by_peer),
        model.report["calibration"]["slope"],
        (risks[is_case] >= 0.5).mean(),
        (by_peer[is_case] >= 0.5).mean(),
        held_out.outlier[is_case].mean(),
    ]


def run(bench):
    rows = []
    for name in ("mammography", *SIMULATED):
        by_seed = in_parallel(compared, [(bench, name, seed) for seed in SEEDS])
        precision, peers, slope, *shares = np.mean(by_seed, axis=0)
        percentages = [f"{share:.0%}" for share in shares]
        rows.append([name, precision, peers, f"{slope:.2f}", *percentages])
    header = [
        "Set",
        "Average precision",
        "Logistic regression",
        "Calibration slope",
        "Cases found",
        "By logistic regression",
        "Cases that are outliers",
    ]
    table(header, rows)
