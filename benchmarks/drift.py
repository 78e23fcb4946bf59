"""False alarms and power of the drift test: by simulation beside Evidently's defaults,
and on real cohorts.
"""

import numpy as np
import pandas as pd
import protolvq

from benchmarks.common import in_parallel, table
from tests.support.models import drift_of

MODELS, YEARS, PEER_MODELS = 30, 8, 10
SIZES = np.geomspace(30, 20_000, 12).astype(int)
NAMES = [f"m{number}" for number in range(20)]


def cohort(size, rng):
    """Twenty correlated markers, of which twelve differ between the classes."""
    truth = rng.integers(2, size=size)
    rows = (
        rng.normal(size=(size, 20))
        + 0.5 * rng.normal(size=(size, 1))
        + np.outer(truth, np.linspace(1, -0.6, 20).clip(0))
    )
    return rows, truth


def simulated(bench, seed):
    """Years with an alarm and shifts named first; for the first models, also
    Evidently's on one year and one shift.
    """
    rng = np.random.default_rng(seed)
    reference, truth = cohort(200, rng)
    model = protolvq.train(
        vectors=reference,
        labels=truth,
        columns=NAMES,
        algorithm="panel",
        validation={"folds": 3},
        n_jobs=1,
    )
    panel, alarms, named = (
        [NAMES.index(each["name"]) for each in model.prototypes()["panel"]],
        [],
        [],
    )
    for _ in range(YEARS):
        # The monitor judges a sample of 5,000.
        year, shifted, column = (
            [cohort(size, rng)[0] for size in SIZES],
            cohort(200, rng)[0],
            rng.choice(panel),
        )
        shifted[:, column] += rng.choice([-0.8, 0.8]) * reference[:, column].std()
        alarms.append(
            any(
                drift_of(model, vectors=rows[:5000]).detected
                for rows in [*year, np.concatenate(year)[::8]]
            )
        )
        named.append(drift_of(model, vectors=shifted).features[:1] == [NAMES[column]])
    if seed >= PEER_MODELS:
        return [np.mean(alarms), np.mean(named), *[np.nan] * 4]
    *months, last = bench.peer(
        "evidently_drift",
        recent=True,
        reference=reference,
        **{f"p{i}": rows for i, rows in enumerate([*year, shifted])},
    )
    peer = [
        any(each[0] for each in months),
        last[0],
        any(each[1] for each in months),
        last[1][:1] == [NAMES[column]],
    ]
    return [np.mean(alarms), np.mean(named), *peer]


def real(path, seed):
    """Trains on half of a cohort.

    The rest is cut into periods, and then has one of the panel's numbers shifted.
    """
    rng = np.random.default_rng(seed)
    if path.suffix == ".csv":
        kind, rows = "records", pd.read_csv(path, index_col=0)
        labels, groups = rows.pop("label").astype(str), rows.index.to_series()
    else:
        kind, rows = "abundances", pd.read_csv(path, sep="\t", index_col=0).T
        facts = pd.read_csv(
            str(path).replace(".tsv.gz", ".metadata.tsv"), sep="\t", dtype=str
        )
        facts = facts.set_index(facts.columns[0]).loc[rows.index]
        rows, labels, groups = (
            rows.div(rows.sum(axis=1), axis=0),
            facts["label"],
            facts.get("patient", facts.index.to_series()),
        )
    known = groups.isin(rng.permutation(groups.unique())[::2])
    fields = {
        kind: rows[known],
        "labels": labels[known],
        "groups": groups[known],
        "positive_class": labels.iloc[0],
    }
    if "site" in rows:
        fields["dictionary"] = [{"name": "site", "role": "feature"}]
    model, new = (
        protolvq.train(**fields, validation={"folds": 3}, n_jobs=1),
        rows[~known].sample(frac=1, random_state=seed),
    )
    periods = [
        new.iloc[part]
        for part in np.array_split(np.arange(len(new)), np.clip(len(new) // 30, 1, 12))
    ]
    alarm, named = (
        any(drift_of(model, **{kind: each}).detected for each in [*periods, new]),
        [],
    )
    listed = model.prototypes()
    markers = listed.get("panel") or listed["card"]["markers"]
    numbers = [each["name"] for each in markers if each.keys() & {"values", "cuts"}]
    for name in numbers[:8]:
        shifted = new[:200].assign(**{name: new[name][:200] + 0.8 * rows[name].std()})
        named.append(drift_of(model, **{kind: shifted}).features[:1] == [name])
    return alarm, sum(named), len(named), min(len(new), 200)


def run(bench):
    found = np.nanmean(
        np.array(
            in_parallel(simulated, [(bench, seed) for seed in range(MODELS)]), float
        ),
        axis=0,
    )
    names = (
        f"protolvq, {MODELS * YEARS} trials",
        f"Evidently, the data set, {PEER_MODELS} trials",
        "Evidently, any column",
    )
    table(
        ["Test", "Years with a false alarm", "Shift found, and named first"],
        [
            [name, *(f"{each:.1%}" for each in pair)]
            for name, pair in zip(names, found.reshape(3, 2), strict=True)
        ],
    )
    rows, samples = [], bench.data.parent / "samples"
    for path in sorted(
        [*samples.glob("abundances/*.tsv.gz"), *samples.glob("records/*.csv")]
    ):
        alarms, named, tried, size = np.sum(
            in_parallel(real, [(path, seed) for seed in range(4)]), axis=0
        )
        rows.append(
            [
                path.name.split(".")[0],
                f"{alarms} of 4",
                f"{named} of {tried}",
                size // 4,
            ]
        )
    table(
        [
            "Cohort",
            "Splits with a false alarm",
            "Shifts named first",
            "Shifted objects",
        ],
        rows,
    )
