"""One suite for every kind of input: a planted signal must come first, and in the right
direction.
"""

import re

import numpy as np
import protolvq
import pytest

from tests.support import signals, spectra, tables
from tests.support.models import drift_of, loaded

SIZE = 60


def vectors(seed):
    rows = np.random.default_rng(seed).normal(size=(SIZE, 8))
    rows[::2, 5] -= 3
    return {"vectors": rows, "columns": list("abcdefgh")}


def abundances(seed):
    counts = tables.counts(SIZE, seed)
    counts[::2, :2] //= 10
    # A rare taxon, since a bloom of a common one would lower the shares of all others,
    # and make them markers too.
    counts[::2, 20] *= 40
    return {"abundances": counts, "columns": tables.TAXA}


def profiles(seed):
    rows = np.random.default_rng(seed).integers(1, 4, (SIZE, 12))
    rows[:, 7] = [8, 9] * (SIZE // 2)
    return {
        "sequences": rows.tolist(),
        "columns": [f"locus{number}" for number in range(12)],
    }


def covariates(seed):
    rng = np.random.default_rng(seed)
    facts = [
        {"bmi": rng.normal(25, 3), "age": rng.normal(70 - 25 * (row % 2), 6)}
        for row in range(SIZE)
    ]
    return {"vectors": rng.normal(size=(SIZE, 3)), "covariates": facts}


def cases_first(made):
    """Those generators give their signal to every second object, from the second."""
    return made[0][1:]


# The objects, the marker's name, the class in which it is highest, and the options of
# training.
KINDS = {
    "vectors": (vectors, "f", "control", {}),
    "fsnpc-r": (vectors, "f", "control", {"algorithm": "fsnpc-r"}),
    "abundances": (abundances, ".*G20", "case", {}),
    "records": (
        lambda seed: {"records": tables.records(SIZE, seed)},
        "crp|ward",
        "case",
        {},
    ),
    "series": (
        lambda seed: {
            "series": cases_first(signals.bumps(SIZE + 1, seed=seed, lengths=(60, 61)))
        },
        "points 3[0-4]-3.",
        "case",
        {},
    ),
    "k-mers": (
        lambda seed: {"sequences": cases_first(signals.mutants(SIZE + 1, seed))},
        ".*TT.*",
        "case",
        {"metric": "kmer"},
    ),
    "alleles": (profiles, "locus7", None, {}),
    "spectra": (
        lambda seed: {"spectra": spectra.spectra(SIZE, seed)},
        r"m/z (499|500)\d\..*",
        "case",
        {},
    ),
    "covariates": (covariates, "age", "case", {"algorithm": "soft-median"}),
}


@pytest.fixture(scope="module", params=KINDS)
def trained(request):
    make, name, direction, options = KINDS[request.param]
    body = (
        make(0)
        | options
        | {
            "labels": tables.labels(SIZE),
            "positive_class": "case",
            "validation": {"folds": 2},
        }
    )
    return (
        loaded(body),
        make(1),
        name,
        direction,
        "covariates" if request.param == "covariates" else None,
    )


def test_the_report_finds_the_signal_first_and_in_its_direction(trained):
    model, _, name, direction, part = trained
    first = model.report["findings"][part or "markers"][0]
    assert re.fullmatch(name, first["name"])
    assert first["higher_in"] == (
        direction or {"8": "case", "9": "control"}[first["level"]]
    )
    assert model.report["auroc"]["value"] > 0.8


def test_explanations_lead_with_the_signal_and_the_nearest_cases(trained):
    model, new, name, _, part = trained
    answers = model.predict(**new, explain="all")["predictions"]
    listed = [
        each["explanation"][part or "features"]
        for each in answers[::2]
        if each["label"] == "case"
    ]
    # Loci count alike, so several may lead together.
    leading = [
        [
            each["name"]
            for each in terms
            if each["contribution"] > abs(terms[0]["contribution"]) - 1e-9
        ]
        for terms in listed
    ]
    assert (
        np.mean([any(re.fullmatch(name, each) for each in names) for names in leading])
        > 0.6
    )
    for answer in answers:
        found, shares = answer["explanation"], answer["responsibilities"]
        assert found["cases"][0]["id"] == answer["nearest_prototype"]
        assert found["log_odds"] == pytest.approx(
            np.log(shares[answer["label"]] / shares[found["against"]])
        )


def test_the_score_ranks_as_the_responsibility_and_agrees_with_the_label(trained):
    model, new, *_ = trained
    answers = sorted(
        model.predict(**new)["predictions"],
        key=lambda each: each["responsibilities"]["case"],
    )
    if model.target.bundle.provenance["algorithm"] == "fsnpc-r":
        assert answers[0]["score"] < 0 < answers[-1]["score"]
        return
    assert (np.diff([each["score"] for each in answers]) >= 0).all()
    assert all((each["score"] > 0) == (each["label"] == "case") for each in answers)


def test_a_saved_model_answers_alike_and_sees_no_drift_in_like_objects(
    trained, tmp_path
):
    model, new, *_ = trained
    model.save(tmp_path / "model.json")
    assert protolvq.load(tmp_path / "model.json").predict(**new) == model.predict(**new)
    assert "forest" not in (tmp_path / "model.json").read_text()
    assert not drift_of(model, **new).detected
