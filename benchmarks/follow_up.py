"""The risk by a horizon: accuracy beside Cox's model, intervals, and cost."""

import time

import numpy as np
import pandas as pd
import protolvq
from lifelines import AalenJohansenFitter, CoxPHFitter
from protolvq.dataset.follow_up import Endpoint
from protolvq.evaluation.curves import calibration
from protolvq.evaluation.incidence import follow_up_figures
from protolvq.evaluation.outcomes import Outcomes
from protolvq.evaluation.roc import Ranking
from protolvq.model.evidence.held_out import HeldOut
from sklearn.model_selection import PredefinedSplit

from benchmarks.common import in_parallel, table
from benchmarks.tables import SEEDS
from tests.support.follow_up import HORIZON, simulated

FIVE_YEARS = 1826
ENDINGS = {
    "rotterdam": {"positive_class": "1"},
    "gbsg": {"positive_class": "1"},
    "pbc": {"positive_class": "died", "censored_class": "censored"},
}
# The peer's figure is that of whichever does best on a set.
PENALTIES = (0.01, 0.1, 1)
COHORTS = 2000


def read(bench, name):
    path = bench.data.parent / f"samples/follow_up/{name}.csv"
    return pd.read_csv(path, index_col=0, dtype={"event": str})


def trained(cohort, horizon, **options):
    return protolvq.train(
        records=cohort,
        label_column="event",
        time_column="days",
        horizon=horizon,
        n_jobs=1,
        **options,
    )


def cox_scores(cohort, has_event, fold_of, penalty):
    fields = pd.get_dummies(cohort.drop(columns=["days", "event"]), drop_first=True)
    fields = fields.astype(float)
    scores = np.empty(len(cohort))
    for train, test in PredefinedSplit(fold_of).split():
        filled = fields.fillna(fields.iloc[train].median())
        filled = filled.loc[:, filled.iloc[train].std() > 0]
        known = filled.assign(days=cohort.days, has_event=has_event).iloc[train]
        fit = CoxPHFitter(penalizer=penalty).fit(known, "days", "has_event")
        scores[test] = fit.predict_log_partial_hazard(filled.iloc[test])
    return scores


def fold_auroc(follow_up, scores, fold_of):
    rankings = [
        Ranking(scores[rows], follow_up.has_event[rows], follow_up.weights[rows])
        for rows in (fold_of == fold for fold in np.unique(fold_of))
    ]
    return float(np.mean([ranking.area() for ranking in rankings]))


def compared(cohort, horizon, endings, seed):
    """AUROC of the default and the card; their errors of the mean risk; the peers'."""
    aurocs, errors = [], []
    for algorithm in ("auto", "card"):
        model = trained(cohort, horizon, algorithm=algorithm, seed=seed, **endings)
        evidence = model.target.bundle.evidence
        follow_up, fold_of = evidence.follow_up, evidence.validation.fold_of
        positive = model.target.bundle.model.positive
        risks = evidence.validation.responsibilities[:, positive]
        aurocs.append(fold_auroc(follow_up, risks, fold_of))
        fit = AalenJohansenFitter(calculate_variance=False, seed=0)
        observed = fit.fit(cohort.days, follow_up.ends, 1).predict(horizon)
        errors.append(abs(risks.mean() - observed))
    peers = [
        fold_auroc(
            follow_up, cox_scores(cohort, follow_up.ends == 1, fold_of, each), fold_of
        )
        for each in PENALTIES
    ]
    return [*aurocs, *errors, *peers]


def accuracy(cohorts, seeds=SEEDS):
    """`cohorts` gives each name's table, horizon, and options for its labels."""
    runs = [(*cohort, seed) for cohort in cohorts.values() for seed in seeds]
    by_run = np.array(in_parallel(compared, runs))
    means = by_run.reshape(len(cohorts), len(seeds), -1).mean(axis=1)
    rows = [[*mean[:2], mean[4:].max(), *mean[2:4]] for mean in means]
    rows.append(np.mean(rows, axis=0))
    table(
        ["Set", "Default", "Card", "Ridge Cox", "Default's error", "Card's error"],
        [[name, *row] for name, row in zip([*cohorts, "mean"], rows, strict=True)],
    )


def external(bench, algorithm, seed):
    rotterdam = read(bench, "rotterdam")
    model = trained(
        rotterdam, FIVE_YEARS, algorithm=algorithm, seed=seed, validation={"folds": 0}
    )
    report = model.evaluate(
        records=read(bench, "gbsg"), label_column="event", time_column="days"
    )
    ratio = report["follow_up"]["observed_over_expected"]
    return report["auroc"]["value"], ratio["value"]


def estimates(size, competes, seed, *, censors=True):
    """The report's figures for a model that gives the true risks."""
    cohort, risks = simulated(size, seed, competes=competes, censors=censors)
    endpoint = Endpoint(
        horizon=HORIZON, unit=None, event="ill", censored=["left"], competing=["died"]
    )
    follow_up = endpoint.follow_up(cohort.days.to_numpy(), cohort.event.tolist())
    shares = np.c_[risks, 1 - risks]
    known = HeldOut(endpoint.codes(follow_up), None, shares, follow_up=follow_up)
    outcomes = Outcomes.decided(known, np.zeros(size, bool), 0, 0.3)
    rates = outcomes.performance()
    over_time = follow_up_figures(outcomes, endpoint)
    names = ("auroc", "sensitivity", "specificity", "ppv", "npv", "accuracy", "pr_auc")
    figures = {name: getattr(rates, name) for name in names}
    for name in ("observed_risk", "observed_over_expected", "concordance"):
        figures[name] = getattr(over_time, name)
    figures["slope"] = calibration(outcomes).slope_interval
    return figures, follow_up


def coverage(size, competes):
    truth, _ = estimates(400_000, competes, COHORTS, censors=False)
    holds = {name: [] for name in truth}
    lost = []
    for seed in range(COHORTS):
        figures, follow_up = estimates(size, competes, seed)
        if not follow_up.reaches_horizon:
            continue
        lost.append(follow_up.is_lost.mean())
        for name, figure in figures.items():
            if figure.low is not None:
                holds[name].append(figure.low <= truth[name].value <= figure.high)
    return {"lost": np.mean(lost)} | {name: np.mean(of) for name, of in holds.items()}


def seconds(size, *, with_times):
    cohort, _ = simulated(size, 0)
    started = time.process_time()
    if with_times:
        model = trained(cohort, HORIZON, positive_class="ill")
    else:
        is_ill = (cohort.pop("event") == "ill") & (cohort.pop("days") <= HORIZON)
        model = protolvq.train(records=cohort, labels=is_ill, n_jobs=1)
    assert model.report
    return time.process_time() - started


def run(bench):
    accuracy({name: (read(bench, name), FIVE_YEARS, ENDINGS[name]) for name in ENDINGS})

    rows = []
    for algorithm in ("auto", "card"):
        runs = [(bench, algorithm, seed) for seed in (0, *SEEDS)]
        aurocs, ratios = np.transpose(in_parallel(external, runs))
        rows.append([algorithm, aurocs.mean(), aurocs.min(), ratios.mean()])
    table(["On gbsg", "AUROC", "Lowest of three", "Observed over expected"], rows)

    settings = [(size, competes) for size in (150, 600) for competes in (False, True)]
    by_setting = in_parallel(coverage, settings)
    table(
        [
            "Interval",
            *(f"{n}, {'competing' if c else 'one event'}" for n, c in settings),
        ],
        [[name, *(each[name] for each in by_setting)] for name in by_setting[0]],
    )

    seconds(300, with_times=True)
    rows = []
    for size in (1000, 10_000):
        own, plain = (seconds(size, with_times=each) for each in (True, False))
        rows.append([f"{size:,}", f"{own:.1f}", f"{own / plain:.2f}"])
    table(["Patients", "CPU seconds", "Times the job with plain labels"], rows)
