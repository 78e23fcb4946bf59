"""Values in another unit, and samples that were cut down to a panel's taxa."""

import numpy as np
import pandas as pd
import protolvq
import pytest
from protolvq.measures.tails import log_ceilings, log_floors

from tests.support.data import shared
from tests.support.tables import TAXA, counts, labels

QUICK = {"validation": {"folds": 0}}


def reasons(model, **fields):
    return [answer["reason"] for answer in model.predict(**fields)["predictions"]]


@pytest.mark.parametrize("kind", ["records", "vectors"])
def test_a_bilirubin_of_248_and_a_copper_of_085_are_flagged(kind):
    table = pd.read_csv(shared("samples/records/pbc.csv"), index_col=0)
    table = table[["bili", "copper", "albumin", "age", "label"]].dropna()
    outcomes = table.pop("label")
    model = protolvq.train(
        **{kind: table}, labels=outcomes, positive_class=outcomes.iloc[0], **QUICK
    )
    usual = table.median().to_dict()
    rows = [usual | {"bili": 248}, usual | {"copper": 0.85}, usual]
    found = reasons(model, **{kind: rows})
    assert [reason == "outlier" for reason in found] == [True, True, False]


@pytest.mark.parametrize("kind", ["records", "vectors"])
def test_a_whole_column_in_another_unit_flags_every_row(kind):
    def cohort(size, seed):
        rng = np.random.default_rng(seed)
        values = rng.lognormal(size=(size, 2)) * np.tile([2, 1], size // 2)[:, None]
        return pd.DataFrame(values, columns=["bili", "copper"])

    model = protolvq.train(
        **{kind: cohort(300, 0)}, labels=labels(300), positive_class="case", **QUICK
    )
    new = cohort(100, 1)
    for factor in (30, 1 / 60):
        converted = new.assign(bili=new["bili"] * factor)
        assert set(reasons(model, **{kind: converted})) == {"outlier"}

    with_slips = new.assign(bili=np.where(new.index < 60, 1e4, new["bili"]))
    assert reasons(model, **{kind: with_slips})[60:].count("outlier") <= 3
    very_ill = new.assign(bili=cohort(300, 0)["bili"].nlargest(5).tolist() * 20)
    assert reasons(model, **{kind: very_ill}).count("outlier") < 50


LAWS = {
    "lognormal": lambda rng, shape: rng.lognormal(size=shape),
    "exponential": lambda rng, shape: rng.exponential(size=shape),
    "pareto": lambda rng, shape: rng.pareto(1.5, size=shape) + 1,
    "rounded": lambda rng, shape: rng.exponential(size=shape).round(2),
}


@pytest.mark.parametrize("size", [30, 300, 3000])
@pytest.mark.parametrize("law", LAWS)
def test_true_values_seldom_pass_the_limits(law, size):
    rng = np.random.default_rng(0)
    ordered = np.sort(LAWS[law](rng, (size, 300)), axis=0)
    new = LAWS[law](rng, (2000, 300))
    assert (new > log_ceilings(ordered, 0.001)).mean() < 0.002
    assert (new < log_floors(ordered, 0.001)).mean() < 0.002


def test_the_limits_of_a_laboratory_value_lie_well_within_a_factor_of_ten():
    values = np.random.default_rng(0).lognormal(size=(300, 100))
    ordered = np.sort(values, axis=0)
    assert (log_ceilings(ordered, 0.0005) < 5 * ordered[-1]).all()
    assert (log_floors(ordered, 0.0005) > ordered[0] / 5).all()


@pytest.fixture(scope="module")
def panel():
    model = protolvq.train(
        abundances=pd.DataFrame(counts(80), columns=TAXA),
        labels=labels(80),
        positive_class="case",
        params={"max_features": 8},
        **QUICK,
    )
    taxa = [entry["name"] for entry in model.prototypes()["panel"]]
    return model, taxa, pd.DataFrame(counts(40, seed=1), columns=TAXA)


def test_where_some_whole_samples_hold_no_other_taxon_the_table_tells():
    def samples(size, seed):
        table = pd.DataFrame(counts(size, seed)[:, :5], columns=TAXA[:5])
        table.iloc[::3, 2:] = 0
        return table

    model = protolvq.train(
        abundances=samples(90, 0),
        labels=labels(90),
        positive_class="case",
        feature_names=TAXA[:2],
        **QUICK,
    )
    new = samples(12, 1)
    assert set(reasons(model, abundances=new[TAXA[:2]])) == {"outlier"}
    assert "outlier" not in reasons(model, abundances=new.iloc[[0, 3], :2])


def test_samples_that_hold_only_the_panels_taxa_are_flagged(panel):
    model, taxa, new = panel
    with_zeros = new[taxa].reindex(columns=TAXA, fill_value=0)
    assert set(reasons(model, abundances=new[taxa])) == {"outlier"}
    assert reasons(model, abundances=new[taxa].head(1)) == ["outlier"]
    assert set(reasons(model, abundances=with_zeros)) == {"outlier"}
    assert set(reasons(model, abundances=new[taxa[:-1]])) == {"outlier"}
    assert reasons(model, abundances=new).count("outlier") <= 2


def test_no_label_turns_unflagged_when_unassigned_reads_are_added(panel):
    model, _, new = panel
    diluted = new.assign(unassigned=(0.7 * new.sum(axis=1)).round())
    before = model.predict(abundances=new)["predictions"]
    after = model.predict(abundances=diluted)["predictions"]
    pairs = zip(before, after, strict=True)
    turned = [now for then, now in pairs if now["label"] != then["label"]]
    assert turned
    assert {answer["reason"] for answer in turned} == {"outlier"}


def test_a_table_of_only_the_picked_taxa_is_flagged():
    table = pd.DataFrame(counts(80), columns=TAXA)
    model = protolvq.train(
        abundances=table,
        labels=labels(80),
        positive_class="case",
        feature_names=TAXA[:20],
        params={"max_features": 4},
        **QUICK,
    )
    assert set(reasons(model, abundances=table[TAXA[:20]])) == {"outlier"}
