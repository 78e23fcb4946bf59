"""Made-up models and estimators of every kind, with the new objects whose answers a
release pins.
"""

from typing import NamedTuple

import numpy as np
import protolvq
from scipy.spatial.distance import cdist, cityblock

from tests.support.data import blobs
from tests.support.signals import bumps, mutants, profiles
from tests.support.spectra import spectra as mass_spectra

SIZE, NEW = 60, 6
NAMES = np.array(["control", "case", "other"])
IDS = [f"s{i}" for i in range(SIZE)]
TAXA = [f"k__Bacteria|g__G{i // 2}|s__G{i // 2}_x{i}" for i in range(12)]


class Sample(NamedTuple):
    """Training objects, new ones, and implausible ones, all as a request's rows."""

    kind: str
    known: list
    new: list
    odd: list
    classes: int = 2
    columns: list | None = None


def split(kind, rows, odd, classes=2, columns=None):
    return Sample(kind, rows[:SIZE], rows[SIZE:], odd(rows[SIZE:]), classes, columns)


def matrix(classes=2, landmarks=SIZE):
    points = blobs(SIZE + NEW, classes, gap=2)[0]
    rows = cdist(points, points[:landmarks]).round(3).tolist()

    def odd(new):
        new = np.array(new)
        return np.array(
            [new[0] * 10, new[1] * 0, new[2] ** 2, new[3][::-1], new[4] / 10]
        ).tolist()

    return split("dissimilarities", rows, odd, classes, IDS[:landmarks])


def vectors(classes=2, gaps=False):
    rows = (
        (blobs(SIZE + NEW, classes, gap=2)[0] * [1, 10, 0.1, 1] + 50).round(3).tolist()
    )
    for row in rows[:: 7 if gaps else len(rows)][1:]:
        row[2] = None
    return split(
        "vectors",
        rows,
        lambda new: [[-999, *new[0][1:]], [50, 5000, 50, 50]],
        classes,
        list("abcd"),
    )


def abundances(classes=2):
    shares = np.exp(
        0.7 * blobs(SIZE + NEW, classes, features=12, gap=2)[0] - np.arange(12) / 2
    )
    rows = np.random.default_rng(0).poisson(100 * shares).tolist()
    return split(
        "abundances",
        rows,
        lambda new: [new[0][::-1], [0] * 11 + [500], [9 * x for x in new[1]]],
        classes,
        TAXA,
    )


def records(classes=2, seed=0):
    rows = [
        {
            "age": round(60 + 8 * a),
            "crp": None if i % 9 == 0 else round(float(np.exp(b)), 2),
            "smoker": bool(c > 0),
        }
        | {"sex": "fm"[int(d + b / 2 > 0)]}
        for i, (a, b, c, d) in enumerate(
            blobs(SIZE + NEW, classes, seed=seed)[0].tolist()
        )
    ]
    return split(
        "records",
        rows,
        lambda new: [
            new[0] | {"age": 900},
            new[1] | {"sex": "x"},
            new[2] | {"age": None},
        ],
        classes,
    )


def series(channels=1):
    rows = bumps(SIZE + NEW, channels, lengths=(24, 32))[0]
    return split(
        "series",
        rows,
        lambda new: [
            (np.array(new[0]) * 50).tolist(),
            np.array(new[1])[..., :9].tolist(),
        ],
    )


def sequences():
    rows = mutants(SIZE + NEW, length=70)[0]
    return split(
        "sequences",
        rows,
        lambda new: [
            new[1].translate(str.maketrans("ACGT", "TGCA"))[::-1],
            new[0][:20],
            "A" * 70,
        ],
    )


def alleles():
    return split(
        "sequences",
        profiles(SIZE + NEW, loci=16)[0],
        lambda _: [[99] * 16, [3] + [None] * 15],
    )


def spectra():
    def odd(new):
        reversed_intensity = new[0] | {"intensity": new[0]["intensity"][::-1]}
        shifted = new[1] | {"mz": [round(1.01 * mz, 4) for mz in new[1]["mz"]]}
        return [reversed_intensity, shifted]

    return split("spectra", mass_spectra(SIZE + NEW, points=1500), odd)


def votes():
    """Three raters, who disagree about every fifth object."""
    ballots = []
    for row in range(SIZE):
        truth = NAMES[row % 2].item()
        other = NAMES[1 - row % 2].item()
        ballots.append({truth: 2, other: 1} if row % 5 == 0 else {truth: 3})
    return ballots


UNCERTAIN = {"labels": votes(), "weights": [1 + row % 3 for row in range(SIZE)]}
GUARANTEE = {"min_sensitivity": 0.8, "confidence": 0.9}
COVARIATES = records(seed=1)
MODELS = {
    "matrix-roc": (
        matrix(),
        {
            "algorithm": "mroc-lvq",
            "operating_point": {"min_sensitivity": 0.9},
            "prevalence": 0.1,
        },
    ),
    "matrix-roc-3": (
        matrix(3),
        {
            "algorithm": "mroc-lvq",
            "params": {"prototypes_per_class": 2},
            "coverage": 0.9,
        },
    ),
    "matrix-glvq": (
        matrix(),
        {"algorithm": "median-glvq", "calibrate": False, "validation": {"folds": 0}},
    ),
    "matrix-auto": (
        matrix(),
        {
            "algorithm": "auto",
            "operating_point": GUARANTEE,
            "coverage": 0.8,
            "keep_ids": True,
        },
    ),
    "matrix-auto-3": (
        matrix(3),
        {"algorithm": "auto", "groups": [i % 30 for i in range(SIZE)]},
    ),
    "matrix-soft": (
        matrix(),
        {"algorithm": "soft-median", "operating_point": {"threshold": 0.3}},
    ),
    "matrix-relational": (matrix(), {"algorithm": "relational-glvq"}),
    "matrix-landmarks": (
        matrix(landmarks=20),
        {"algorithm": "auto", "validation": {"folds": 3, "repeats": 2}},
    ),
    "matrix-covariates": (
        matrix(),
        {"algorithm": "mroc-lvq", "covariates": COVARIATES.known},
    ),
    "vectors-fsnpc-r": (
        vectors(gaps=True),
        {"algorithm": "fsnpc-r", "impute": "median", "missing_values": [-1]},
    ),
    "vectors-snpc-3": (vectors(3), {"algorithm": "snpc", "standardize": False}),
    "vectors-auto": (
        vectors(),
        {"algorithm": "auto", "operating_point": {"min_specificity": 0.9}},
    ),
    "vectors-auto-3": (
        vectors(3),
        {"algorithm": "auto", "validation": {"sites": [i // 20 for i in range(SIZE)]}},
    ),
    "vectors-gmlvq": (vectors(), {"algorithm": "gmlvq"}),
    "vectors-sng-3": (
        vectors(3),
        {"algorithm": "sng", "params": {"relevance": "global"}},
    ),
    "vectors-cosine": (vectors(), {"algorithm": "soft-median", "metric": "cosine"}),
    "vectors-relational": (vectors(), {"algorithm": "relational-glvq"}),
    "vectors-panel": (vectors(), {"algorithm": "panel", "params": {"max_features": 3}}),
    "vectors-votes": (vectors(), UNCERTAIN),
    "abundances": (abundances(), {}),
    "abundances-3": (abundances(3), {}),
    "abundances-covariates": (
        abundances(),
        {"covariates": COVARIATES.known, "operating_point": {"threshold": 0.4}},
    ),
    **{
        f"abundances-{name}": (abundances(), {"metric": name})
        for name in ("braycurtis", "aitchison", "jaccard")
    },
    "records": (records(), {}),
    "records-3": (records(3), {}),
    "records-gower": (records(), {"metric": "gower"}),
    "records-votes": (records(), UNCERTAIN),
    "spectra": (spectra(), {}),
    "spectra-fsnpc-r": (spectra(), {"algorithm": "fsnpc-r"}),
    "series-convolution": (series(), {"metric": "convolution"}),
    "series-dtw": (series(), {"metric": "dtw"}),
    "series-channels": (series(2), {}),
    **{
        f"sequences-{name}": (sequences(), {"metric": name})
        for name in ("kmer", "edit")
    },
    "alleles": (alleles(), {"metric": "hamming"}),
}


def labels(sample, count=SIZE):
    return NAMES[np.arange(count) % sample.classes].tolist()


def training_body(name):
    sample, options = MODELS[name]
    body = {
        "name": name,
        sample.kind: sample.known,
        "labels": labels(sample),
        "ids": IDS,
    }
    body |= {"positive_class": "case"} if sample.classes == 2 else {}
    if sample.columns and sample.columns != IDS:
        body["columns" if sample.kind == "dissimilarities" else "feature_names"] = (
            sample.columns
        )
    return body | {"validation": {"folds": 3}} | options


def rows(name, values, columns=None, kind=None, **fields):
    """A request about these rows."""
    sample, options = MODELS[name]
    columns = columns or sample.columns
    fields |= (
        {"covariates": COVARIATES.new[: len(values)]} if "covariates" in options else {}
    )
    return (
        {kind or sample.kind: values}
        | ({"columns": columns} if columns else {})
        | fields
    )


def queries(name, prototype_ids, measured):
    """`measured` has the first new objects' dissimilarities to the prototypes."""
    sample = MODELS[name][0]
    partial = [
        [x if j <= 2 * i else None for j, x in enumerate(row)]
        for i, row in enumerate(measured)
    ]
    found = {
        "plain": rows(
            name,
            sample.new,
            ids=[f"n{i}" for i in range(NEW)],
            groups=[0, 1, 0, 1, 2, 3],
        ),
        "explained": rows(name, sample.new[:2], explain=True, unclassified_below=0.95),
        "implausible": rows(name, sample.odd),
        "measured": rows(
            name, measured, prototype_ids, "dissimilarities", explain=True
        ),
        "partial": rows(name, partial, prototype_ids, "dissimilarities", partial=True),
    }
    if sample.kind == "abundances":
        found["renamed"] = rows(
            name, sample.new, ["k__Bacteria|g__New|s__New_x", *TAXA[1:]]
        )
    return found


def estimators():
    """Each unfitted estimator by name, with its training objects, their labels and new
    objects.
    """
    medians = (
        "MedianROCLVQ",
        "MedianGLVQ",
        "SoftMedianLVQ",
        "AutoLVQ",
        "RelationalGLVQ",
    )
    plans = [
        (name, {"metric": "precomputed"}, matrix(classes))
        for name in medians
        for classes in (2, 3)
    ]
    plans += [
        (name, {}, vectors(3))
        for name in (*medians, "SNPC", "FSNPC", "GLVQ", "SNG", "GMLVQ")
    ]
    plans += [("PanelLVQ", {}, vectors(classes)) for classes in (2, 3)]
    plans += [(name, {"relevance": "local"}, vectors()) for name in ("FSNPC", "GLVQ")]
    plans += [
        ("GMLVQ", {"rank": 2}, vectors()),
        ("MedianGLVQ", {"metric": "cosine"}, vectors()),
    ]
    plans += [
        ("AutoLVQ", {"metric": cityblock}, vectors()),
        ("MedianROCLVQ", {"metric": "aitchison"}, abundances()),
    ]
    plans += [
        ("AutoLVQ", {"metric": name}, abundances())
        for name in ("braycurtis", "aitchison", "jaccard")
    ]
    plans += [
        ("AutoLVQ", {"metric": name}, series()) for name in ("dtw", "convolution")
    ]
    plans += [("AutoLVQ", {"metric": name}, sequences()) for name in ("kmer", "edit")]
    plans += [("AutoLVQ", {"metric": "hamming"}, alleles())]
    for name, arguments, sample in plans:
        as_given = list if sample.kind in ("series", "sequences") else np.array
        new = sample.new + (
            sample.odd[:1] if sample.kind == "abundances" else sample.odd
        )
        words = [
            name,
            *(getattr(value, "__name__", str(value)) for value in arguments.values()),
            str(sample.classes),
        ]
        yield (
            "-".join(words),
            getattr(protolvq, name)(**arguments),
            as_given(sample.known),
            labels(sample),
            as_given(new),
        )
