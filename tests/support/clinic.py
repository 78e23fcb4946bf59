"""A made-up clinical table, and ways to answer the questions about it."""

import numpy as np
import pandas as pd
import protolvq
import pytest
from protolvq.errors import InvalidInputError, answered


def patients(size=120, seed=0, **columns):
    """Those who died have a higher `crp`. A column may be a function of that mask."""
    rng = np.random.default_rng(seed)
    died = rng.permutation(size) % 2 == 0
    table = pd.DataFrame(
        {
            "mrn": [f"P{number:03}" for number in range(size)],
            "age": rng.integers(30, 90, size),
            "crp": rng.lognormal(1.5 + 0.4 * died, 0.7).round(1),
            "outcome": np.where(died, "died", "alive"),
        }
    )
    for name, cells in columns.items():
        table[name] = cells(died, rng) if callable(cells) else cells
    return table


def request(folder, table, kind="records", **fields):
    """The fields that train on a table, saved as a file."""
    path = folder / "table.csv"
    table.to_csv(path, index=False)
    return {kind: path, "label_column": "outcome", "positive_class": "died"} | fields


def questions(fields):
    with pytest.raises(InvalidInputError) as refusal:
        protolvq.dry_run(**fields)
    assert refusal.value.questions, refusal.value
    return refusal.value.questions


def any_questions(fields):
    """The questions about a request, of which there may be none."""
    try:
        protolvq.dry_run(**fields)
    except InvalidInputError as error:
        if not error.questions:
            raise
        return error.questions
    return []


def settled(fields, *picks):
    """The fields with one choice, by its place, for each question."""
    asked = questions(fields)
    choices = [each["choices"][pick] for each, pick in zip(asked, picks, strict=True)]
    return answered(fields, *choices)


def settled_without_times(fields):
    """The fields with each question's first choice that takes no times of follow-up."""
    choices = [
        next(each for each in asked["choices"] if "time_column" not in each["options"])
        for asked in questions(fields)
    ]
    return answered(fields, *choices)


def entries(fields):
    return {entry["name"]: entry for entry in protolvq.dry_run(**fields)["dictionary"]}
