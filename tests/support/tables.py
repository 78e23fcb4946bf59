"""Made-up count tables and patient records."""

import numpy as np

TAXA = [f"k__Bacteria;g__G{number}" for number in range(40)]


def labels(size):
    return ["case", "control"] * (size // 2)


def counts(size, seed=0):
    """Cases have ten times as much of the first two taxa."""
    rng = np.random.default_rng(seed)
    weights = rng.lognormal(size=(size, len(TAXA))) * np.geomspace(1, 0.01, len(TAXA))
    weights[::2, :2] *= 10
    return rng.multinomial(
        rng.integers(2000, 9000, size), weights / weights.sum(axis=1, keepdims=True)
    )


def abundance_body(size=60, **fields):
    body = {
        "abundances": counts(size).tolist(),
        "feature_names": TAXA,
        "labels": labels(size),
    }
    return (
        body
        | {"ids": [f"s{number}" for number in range(size)], "positive_class": "case"}
        | fields
    )


def records(size, seed=0):
    """Cases have a higher, skewed `crp`, and come from the north ward more often."""
    rng = np.random.default_rng(seed)
    return [
        {
            "age": int(rng.integers(30, 80)),
            "crp": None if rng.random() < 0.1 else float(rng.lognormal(2.0 * is_case)),
            "ward": str(
                rng.choice(
                    ["north", "south", "none"],
                    p=[0.6, 0.2, 0.2] if is_case else [0.2, 0.4, 0.4],
                )
            ),
            "smoker": bool(rng.random() < 0.4),
            "clinic": int(rng.choice([10, 20, 30])),
        }
        for is_case in np.arange(size) % 2 == 0
    ]


def record_body(size=100, **fields):
    body = {"records": records(size), "labels": labels(size), "categorical": ["clinic"]}
    return (
        body
        | {"ids": [f"p{number}" for number in range(size)], "positive_class": "case"}
        | fields
    )


def scores(reply):
    return [each["responsibilities"]["case"] for each in reply["predictions"]]
