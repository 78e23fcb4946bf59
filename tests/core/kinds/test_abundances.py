from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from protolvq import AutoLVQ
from protolvq.errors import InvalidInputError, LimitExceededError
from protolvq.kinds.abundances.checks import CommunityCheck
from protolvq.kinds.abundances.lineages import counted_once
from protolvq.kinds.abundances.taxa import Taxa
from protolvq.measures.checks import Measured
from scipy.spatial.distance import cdist
from sklearn.metrics import roc_auc_score

from tests.support.models import built, loaded
from tests.support.tables import TAXA, abundance_body, counts, labels, scores

NEW = counts(40, seed=1)


@pytest.fixture(scope="module")
def model():
    return loaded(abundance_body())


def keyed(rows):
    return [
        {name: count for name, count in zip(TAXA, row, strict=True) if count}
        for row in rows.tolist()
    ]


def test_new_samples_are_told_apart_by_the_taxa_that_matter(model):
    reply = model.predict(abundances=NEW, columns=TAXA, explain=True)
    assert roc_auc_score(np.array(labels(40)) == "case", scores(reply)) > 0.9
    assert reply["warnings"] == []
    totals = Counter()
    for answer in reply["predictions"]:
        for term in answer["explanation"]["features"]:
            totals[term["name"]] += term["contribution"]
    assert {name for name, _ in totals.most_common(2)} == set(TAXA[:2])


def test_depth_order_form_and_batch_do_not_matter(model):
    expected, order = (
        scores(model.predict(abundances=NEW)),
        np.random.default_rng(0).permutation(len(TAXA)),
    )
    assert (
        scores(
            model.predict(abundances=NEW[:, order], columns=[TAXA[j] for j in order])
        )
        == expected
    )
    assert [
        scores(model.predict(abundances=[row]))[0] for row in keyed(NEW)
    ] == expected
    assert scores(
        model.predict(abundances=NEW / NEW.sum(axis=1, keepdims=True))
    ) == pytest.approx(expected)


def test_each_cases_own_sample_is_nearest_to_it(model):
    prototypes = model.prototypes()["prototypes"]
    assert len(prototypes) <= 32
    own = counts(60)[[int(each["id"][1:]) for each in prototypes]]
    nearest = [
        each["nearest_prototype"]
        for each in model.predict(abundances=own)["predictions"]
    ]
    assert nearest == [each["id"] for each in prototypes]


@pytest.mark.parametrize(
    ("share", "warned", "flagged"), [(0.05, 0, False), (0.3, 1, False), (0.8, 1, True)]
)
def test_new_taxa_count_only_towards_the_total_and_are_reported_by_their_share(
    model, share, warned, flagged
):
    (row,) = keyed(NEW[:1])
    reply = model.predict(
        abundances=[row | {"k__Archaea;g__New": NEW[0].sum() * share / (1 - share)}]
    )
    diluted = row | {"k__Archaea;g__Other": NEW[0].sum() * share / (1 - share)}
    assert scores(reply) == scores(model.predict(abundances=[diluted]))
    assert sum(f"{share:.0%}" in warning for warning in reply["warnings"]) == warned
    assert (reply["predictions"][0]["reason"] == "outlier") == flagged


def test_finer_ranks_count_as_the_models_taxon(model):
    (row,) = keyed(NEW[:1])
    halves = {
        f"{name};s__{half}": count / 2 for name, count in row.items() for half in "ab"
    }
    assert scores(model.predict(abundances=[halves])) == scores(
        model.predict(abundances=[row])
    )


def test_a_sample_of_a_few_reads_is_implausible():
    # A small panel, so that some taxon is outside it.
    model = loaded(abundance_body() | {"params": {"max_features": 16}})
    compared = model.target.bundle.model.space.compared
    other = next(name for column, name in enumerate(TAXA) if column not in compared)
    (answer,) = model.predict(abundances=[{TAXA[0]: 3, other: 1}])["predictions"]
    assert answer["reason"] == "outlier"
    assert "far fewer" in answer["reason_detail"]


@pytest.mark.parametrize("transform", [np.log1p, np.sign])
def test_transformed_counts_are_implausible_and_shallow_ones_are_not(model, transform):
    def too_even(table):
        return np.mean(
            [
                "more even" in str(each["reason_detail"])
                for each in model.predict(abundances=table)["predictions"]
            ]
        )

    assert too_even(transform(NEW)) > 0.9
    assert too_even(NEW) == too_even(np.random.default_rng(0).binomial(NEW, 0.1)) == 0


@pytest.mark.parametrize(
    "spell",
    [
        str.lower,
        lambda name: name.replace(";", "; "),
        lambda name: name.replace(";", "|"),
    ],
)
def test_a_taxons_spelling_does_not_matter(model, spell):
    reply = model.predict(abundances=NEW, columns=list(map(spell, TAXA)))
    assert reply == model.predict(abundances=NEW)


def test_counts_in_another_order_are_implausible():
    rng = np.random.default_rng(0)
    table = rng.poisson(rng.lognormal(size=(60, 300)) * np.geomspace(100, 0.001, 300))
    shares = table / table.sum(axis=1, keepdims=True)
    check = CommunityCheck.fit(shares[:40])
    assert not check.flags(Measured(shares[40:], None, None, None)).reasons
    assert (
        len(
            check.flags(
                Measured(rng.permuted(shares[40:], axis=1), None, None, None)
            ).reasons
        )
        == 20
    )


BAD = [
    (0, "sample 'odd' is empty"),
    (-1, "sample 'odd', taxon .* negative"),
    (None, "sample 'odd', taxon .* Write 0"),
    (1e200, "sample 'odd', taxon .* finite"),
]


@pytest.mark.parametrize(("cell", "message"), BAD)
def test_bad_samples_are_named(model, cell, message):
    with pytest.raises(InvalidInputError, match=message):
        model.predict(
            abundances=[*keyed(NEW[:1]), {TAXA[3]: cell}], ids=["fine", "odd"]
        )
    body = abundance_body()
    body["abundances"][7], body["ids"][7] = [cell] * len(TAXA), "odd"
    with pytest.raises(InvalidInputError, match=message):
        built(body)


def test_a_clinical_column_is_left_out_and_a_telling_depth_warned_of():
    deep = counts(30) * np.tile([[10], [1]], (15, 1))
    warnings = built(
        abundance_body(30, abundances=deep.tolist(), feature_names=[*TAXA[:-1], "Age"])
    ).warnings
    assert "'Age' (it is no taxon)" in " ".join(warnings)
    assert "depth alone tells the classes apart" in " ".join(warnings)


def test_foreign_taxa_and_text_are_refused(model):
    with pytest.raises(InvalidInputError, match="sample 'x' holds none of the taxa"):
        model.predict(abundances=[{"Otu1": 4}], ids=["x"])
    with pytest.raises(InvalidInputError, match="'sex' is 'f', which is not a number"):
        model.predict(abundances=[{TAXA[0]: 4, "sex": "f"}])
    with pytest.raises(LimitExceededError, match="limit of 200000000 cells"):
        model.predict(abundances=[{f"t{number}": 1} for number in range(15_000)])


@pytest.mark.parametrize("metric", ["braycurtis", "jaccard"])
def test_a_caller_can_measure_a_standard_metric_for_itself(metric):
    standard = loaded(abundance_body(metric=metric))
    own = np.array(
        [
            [each["object"].get(name, 0) for name in TAXA]
            for each in standard.prototypes()["prototypes"]
        ]
    )
    shares = NEW / NEW.sum(axis=1, keepdims=True)
    measured = (
        cdist(shares > 0, own > 0, metric)
        if metric == "jaccard"
        else cdist(shares, own, metric)
    )
    expected = scores(standard.predict(dissimilarities=measured))
    assert scores(standard.predict(abundances=NEW, explain=True)) == pytest.approx(
        expected
    )


def test_an_estimator_takes_counts_under_aitchison():
    fitted = AutoLVQ(metric="aitchison", n_jobs=1).fit(counts(60), labels(60))
    assert fitted.score(NEW, labels(40)) > 0.7
    np.testing.assert_allclose(
        fitted.predict_proba(NEW * 10), fitted.predict_proba(NEW)
    )


LINEAGES = ["k", "k|a", "k|b", "k|a|x", "k|a|y", "k|b|z"]


@given(
    st.lists(st.integers(1, 1000), min_size=3, max_size=3),
    st.sampled_from("|;"),
    st.permutations(range(6)),
)
def test_totals_at_every_rank_count_once(species, separator, order):
    x, y, z = species
    values = np.array([[x + y + z, x + y, z, x, y, z]], float)[:, order]
    once, is_nested = counted_once(
        values, [LINEAGES[j].replace("|", separator) for j in order]
    )
    assert is_nested.all()
    np.testing.assert_array_equal(once, np.array([[0, 0, 0, x, y, z]])[:, order])


def test_a_clade_keeps_what_its_children_do_not_hold():
    values = np.array([[100, 70, 30, 40, 10, 30], [5, 70, 1, 40, 10, 30]], float)
    once, _ = counted_once(values, LINEAGES)
    np.testing.assert_array_equal(once, [[0, 20, 0, 40, 10, 30], values[1]])


@given(st.sets(st.lists(st.sampled_from(["a", "A", "ab"]), min_size=1).map(";".join)))
def test_relatives_are_the_taxa_of_which_one_lineage_starts_the_other(names):
    names = sorted(names)
    taxa = Taxa(names)
    lineages = [name.lower() + ";" for name in names]
    for column, own in enumerate(lineages):
        assert sorted(taxa.relatives(column)) == [
            place
            for place, other in enumerate(lineages)
            if own.startswith(other) or other.startswith(own)
        ]
