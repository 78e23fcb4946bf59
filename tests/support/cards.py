"""Cards and panels of made-up patients, and new patients to ask them about."""

from dataclasses import replace
from decimal import Decimal
from functools import cache

import numpy as np
import protolvq
from protolvq.measures.card import CardSpace, Item
from protolvq.model.rule import Calibration

from tests.support.spectra import spectra

# Each would match another, or run, in a careless spreadsheet.
WARDS = ["*", "a?", "ab", "<5", "4", "=1+1", 'say "x"', "0389", "389", "<r>x</r>"]
CRP = '=cmd|"/c calc"!A1'
LINK = "https://example.org/<b>"
DICTIONARY = [
    {"name": CRP, "unit": "+mg/L"},
    {"name": "ward", "type": "category"},
    {"name": "smoker", "type": "category", "values": "1=never|2=daily"},
    {"name": "stage", "minimum": 1, "maximum": 4, "missing": "9"},
]
TAXA = [
    "k__Bacteria;p__Firmicutes;c__Clostridia;o__Clostridiales;f__Lachnospiraceae;"
    f"g__Lachnoanaerobaculum{number};s__Lachnoanaerobaculum_saburreum_DSM_39{number}"
    for number in range(36)
]
NO_VALIDATION = {"validation": {"folds": 0}}


def records(size, seed=0):
    """Give records with gaps, and how ill each patient is."""
    rng = np.random.default_rng(seed)
    rows = []
    illness = []
    for _ in range(size):
        ward = int(rng.integers(len(WARDS)))
        row = {
            CRP: round(float(rng.lognormal(1.5, 0.7)), 1),
            LINK: round(float(rng.normal(0, 2)), 2),
            "ward": WARDS[ward],
            "smoker": str(rng.integers(1, 3)),
            "stage": int(rng.integers(1, 5)),
            "fever": int(rng.integers(2)),
        }
        score = 2 * np.log(row[CRP]) - 0.5 * row[LINK] + 2 * (ward % 2) + row["stage"]
        score += 2 * row["fever"] + 2 * int(row["smoker"]) + rng.normal()
        for name in (CRP, "ward", "stage"):
            if rng.random() < 0.08:
                row[name] = None
                score += 1
        rows.append(row)
        illness.append(score - 10.7)
    return rows, np.array(illness)


def abundances(size, seed=0):
    """Give counts that add up to 100,000, and how ill each patient is."""
    rng = np.random.default_rng(seed)
    logs = rng.normal(0, 1.5, (size, len(TAXA)))
    shares = np.exp(logs) * (rng.random(logs.shape) > 0.15)
    counts = rng.multinomial(100_000, shares / shares.sum(axis=1, keepdims=True))
    rows = [dict(zip(TAXA, row, strict=True)) for row in counts.tolist()]
    return rows, logs[:, :3].sum(axis=1) - logs[:, 3:6].sum(axis=1)


def vectors(size, seed=0):
    values = np.random.default_rng(seed).normal(size=(size, 3)).round(2)
    rows = [dict(zip("abc", row, strict=True)) for row in values.tolist()]
    return rows, values @ [2, -1, 1]


PATIENTS = {"records": records, "abundances": abundances, "vectors": vectors}


def body(kind, algorithm, n_classes=2, **fields):
    """A /train body. The positive class sorts first, and the threshold is moved."""
    if kind == "spectra":
        rows, illness = spectra(40), np.tile([1, -1], 20)
    else:
        rows, illness = PATIENTS[kind](240)
    labels = np.where(illness > 0, "+ill", "well")
    request = {kind: rows, "algorithm": algorithm, **NO_VALIDATION}
    if n_classes == 2:
        request |= {"positive_class": "+ill", "operating_point": {"threshold": 0.3123}}
    else:
        labels = np.where(illness > 2, "worse", labels)
    if kind == "records":
        request["dictionary"] = DICTIONARY
    return request | {"labels": labels.tolist()} | fields


@cache
def trained(kind, algorithm, n_classes=2, impute=None):
    return protolvq.train(**body(kind, algorithm, n_classes, impute=impute))


def values_of(kind, row):
    """A patient's values as a person has them: taxa as shares of the sample."""
    if kind != "abundances":
        return row
    return {name: count / sum(row.values()) for name, count in row.items()}


def largest_card(n_markers):
    """A card of taxa with five bands each, and nearly every whole percent as a risk."""
    target = trained("abundances", "card").target
    model = target.bundle.model
    cuts = [0.000015, 0.00025, 0.0035, 0.045]
    space = CardSpace(
        encoding=model.space.encoding,
        rows=model.space.rows,
        items=[Item(n, cuts, [0, 2, 5, 8, 10], 0) for n in range(n_markers)],
        importances=np.full(n_markers, 1 / n_markers),
        positive=model.space.positive,
    )
    calibration = Calibration(gamma=0.45 / n_markers, log_pi=np.zeros(2))
    model = replace(
        model, space=space, calibration=calibration, outlier_above=1e3, profile=None
    )
    use = "Only for the patients of our own clinic, and never alone. " * 20
    return target._replace(bundle=replace(target.bundle, model=model, intended_use=use))


def text(element, path="."):
    return " ".join(element.xpath(path)[0].text_content().split())


def number(written):
    if written.endswith("%"):
        return float(Decimal(written[:-1]) / 100)
    return float(written)


def asked(model, kind, size=150):
    """Give new patients' values, with the model's answers."""
    if kind == "spectra":
        answers = model.predict(spectra=spectra(8, 1), explain="all")["predictions"]
        explained = [answer["explanation"]["features"] for answer in answers]
        values = [{term["name"]: term["value"] for term in each} for each in explained]
    else:
        rows, _ = PATIENTS[kind](size, seed=1)
        answers = model.predict(**{kind: rows})["predictions"]
        values = [values_of(kind, row) for row in rows]
    pairs = zip(values, answers, strict=True)
    return [(own, answer) for own, answer in pairs if answer["reason"] != "outlier"]
