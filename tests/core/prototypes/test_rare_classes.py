"""A rare class is found, also where it lives in the far tails."""

import numpy as np
import pandas as pd
import protolvq
import pytest
from protolvq import PanelLVQ
from protolvq.prototypes.logistic import ridge_logistic
from protolvq.prototypes.panel.teacher import Examples, teach
from scipy.special import expit, logit, softmax
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from sklearn.model_selection import train_test_split

from tests.support.data import shared

# Each law of the markers, with the effects and the offset that give about 1.6% cases.
LAWS = {
    "lognormal": (lambda rng, shape: rng.lognormal(size=shape), [0.6, 0.4, 0.3], -8.2),
    "t": (lambda rng, shape: rng.standard_t(3, shape), [1, -0.8, 0.6], -6.6),
}


def cohort(law, size, seed):
    draw, effects, offset = LAWS[law]
    rng = np.random.default_rng(seed)
    values = draw(rng, (size, 6))
    is_case = rng.random(size) < expit(values[:, :3] @ effects + offset)
    return pd.DataFrame(values, columns=list("abcdef")), is_case


def check_against_regression(train, train_labels, new, is_case, *, peers_rows=None):
    risks = PanelLVQ(kind="records").fit(train, train_labels).predict_proba(new)[:, 1]
    peer = LogisticRegression().fit(
        train if peers_rows is None else peers_rows, train_labels
    )
    by_peer = peer.predict_proba(new)[:, 1]
    precision = average_precision_score(is_case, risks)
    assert precision > average_precision_score(is_case, by_peer) - 0.03

    log_odds = logit(risks.clip(1e-12, 1 - 1e-12))[:, None]
    slope = LogisticRegression(C=1e9).fit(log_odds, is_case).coef_.item()
    assert 0.8 < slope < 1.25
    assert (risks[is_case] > 0.5).mean() > 0.75 * (by_peer[is_case] > 0.5).mean()


@pytest.mark.parametrize("law", LAWS)
def test_a_rare_class_in_heavy_tails_is_found_as_by_the_true_model(law):
    check_against_regression(*cohort(law, 5000, 0), *cohort(law, 40_000, 1))


def test_a_slip_of_the_pen_does_not_take_up_the_scale():
    clean, is_case = cohort("lognormal", 5000, 0)
    slipped = clean.copy()
    slipped.loc[np.flatnonzero(~is_case)[0], "a"] = 1e6
    new = cohort("lognormal", 40_000, 1)
    check_against_regression(slipped, is_case, *new, peers_rows=clean)


def test_covariates_keep_their_tails_too():
    table, is_case = cohort("lognormal", 3000, 0)
    new, is_new_case = cohort("lognormal", 20_000, 1)
    model = protolvq.train(
        vectors=table[["d", "e"]],
        covariates=table[["a", "b", "c"]],
        labels=np.where(is_case, "ill", "well"),
        positive_class="ill",
        algorithm="median-glvq",
        validation={"folds": 0},
    )
    reply = model.predict(vectors=new[["d", "e"]], covariates=new[["a", "b", "c"]])
    risks = [answer["responsibilities"]["ill"] for answer in reply["predictions"]]
    by_peer = LogisticRegression().fit(table, is_case).decision_function(new)
    precision = average_precision_score(is_new_case, risks)
    assert precision > average_precision_score(is_new_case, by_peer) - 0.03


def test_mammography():
    table = pd.read_csv(shared("data/mammography.csv"), index_col=0)
    is_case = (table.pop("label") != "other").to_numpy()
    train, new, train_labels, new_labels = train_test_split(
        table, is_case, test_size=0.5, stratify=is_case, random_state=0
    )
    check_against_regression(train, train_labels, new, new_labels)


@pytest.fixture(scope="module", params=["records", "vectors"])
def trained(request):
    table, is_case = cohort("lognormal", 3000, 0)
    model = protolvq.train(
        **{request.param: table},
        labels=np.where(is_case, "ill", "well"),
        positive_class="ill",
        validation={"folds": 0},
    )
    return model, request.param, table


def test_the_rare_cases_are_not_set_aside_as_outliers(trained):
    model, kind, _ = trained
    new, is_case = cohort("lognormal", 20_000, 1)
    answers = model.predict(**{kind: new[is_case]})["predictions"]
    assert np.mean([answer["reason"] == "outlier" for answer in answers]) < 0.06


def test_another_unit_is_flagged_and_no_surer_than_the_end_of_the_scale():
    table, is_case = cohort("lognormal", 3000, 0)
    model = protolvq.train(
        records=table, labels=is_case, positive_class=True, validation={"folds": 0}
    )
    usual = table.median().to_dict()
    rows = [usual | {"a": table["a"].max() * factor} for factor in (1, 17, 1000)]
    at_end, *beyond = model.predict(records=rows)["predictions"]
    for answer in beyond:
        assert answer["reason"] == "outlier"
        assert answer["responsibilities"] == at_end["responsibilities"]


@pytest.mark.parametrize("share", [0.02, 0.2])
def test_the_teachers_mean_risk_is_the_share_of_cases(share):
    rng = np.random.default_rng(0)
    labels = np.tile(np.arange(2000) < share * 2000, 5).astype(int)
    positions = (rng.normal(size=(10_000, 4)) + labels[:, None]).astype(np.float32)
    examples = Examples(positions[:2000], np.eye(2)[labels[:2000]], np.arange(2000))
    regression = ridge_logistic(
        examples.positions, examples.masses, examples.groups, seed=0
    )
    teaching = teach(examples, regression, positions, 0, has_rare_class=True)
    risks = softmax(teaching.logits[2000:], axis=1)[:, 1]
    assert risks.mean() == pytest.approx(labels.mean(), rel=0.3)
