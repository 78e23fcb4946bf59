"""Whether 0 is an allele is said, certain or asked, and the model remembers it."""

import pytest
from protolvq import AutoLVQ
from protolvq.dataset.dictionary import Column, Dictionary
from protolvq.dataset.options import MeasureOptions
from protolvq.errors import InvalidInputError, answered
from protolvq.io.source import Source
from protolvq.kinds.sequences.files import read_file
from protolvq.runtime.context import Runtime
from protolvq.workflows.intake import read_training
from protolvq.workflows.training import build
from protolvq_service.schemas.requests import TrainRequest

from tests.support.data import shared
from tests.support.signals import loaded, measured

PROFILES = [[3, 3, 5, 0], [3, 3, 5, 0], [4, 4, 5, 7], [4, 4, 5, 7]]
FIELDS = {"sequences": PROFILES, "labels": [0, 0, 1, 1], "columns": list("abcd")}


def distances(model, sequences):
    reply = model.predict(sequences=sequences, explain=True)
    return set(measured(reply["predictions"][0]).values())


def test_zero_is_a_question_whose_answer_is_remembered(tmp_path):
    with pytest.raises(InvalidInputError) as refusal:
        loaded(**FIELDS)
    (asked,) = refusal.value.questions
    path = tmp_path / "new.csv"
    path.write_text("id,a,b,c,d\nx,3,3,5,0\n")
    for answer, farthest in zip(asked["choices"], (2 / 3, 3 / 4), strict=True):
        model = loaded(**answered(FIELDS, answer))
        assert distances(model, path) == distances(model, PROFILES[:1]) == {0, farthest}


def test_a_declared_zero_is_missing():
    model = loaded(
        **FIELDS | {"labels": [1, 1, 2, 2]}, missing_values=[0], positive_class=2
    )
    assert distances(model, PROFILES[:1]) == {0, 2 / 3}
    assert not model.predict(sequences=PROFILES[:1])["predictions"][0]["unclassified"]


def test_a_zero_that_training_never_had_is_flagged():
    complete = [[allele or 9 for allele in profile] for profile in PROFILES]
    model = loaded(**FIELDS | {"sequences": complete})
    answer = model.predict(sequences=PROFILES[:1])["predictions"][0]
    assert "no training profile had" in answer["reason_detail"]


def test_a_job_of_an_earlier_release_takes_zero_as_missing():
    fields = FIELDS | {"zero_allele": "allele", "validation": {"folds": 0}}
    spec, values = read_training(TrainRequest.model_validate(fields), {})
    spec.options.zero_allele = None
    spec.preparation = None
    space = build(spec, values, Runtime()).model.space
    assert (space.metric.missing, space.zero) == (("0",), None)


def test_an_estimator_takes_zero_as_it_is():
    estimator = AutoLVQ(metric="hamming").fit(PROFILES, FIELDS["labels"])
    assert estimator.model_.input_space.metric.missing == ()


def test_strings_have_no_zero_allele():
    with pytest.raises(InvalidInputError, match="applies to allele profiles"):
        loaded(sequences=["AC", "GT"], labels=[0, 1], zero_allele="missing")


def test_a_locus_in_other_case_does_not_pass_for_absent(tmp_path):
    model = loaded(**FIELDS, zero_allele="allele")
    path = tmp_path / "new.csv"
    path.write_text("id,A,b,c,d\nx,3,3,5,0\n")
    for sequences in (path, [{"A": 3, "b": 3, "c": 5, "d": 0}]):
        with pytest.raises(InvalidInputError, match="'a' is absent, but there is 'A'"):
            model.predict(sequences=sequences)


def test_a_number_is_one_allele_however_it_is_spelled():
    sequences = [["1 204", "007"], [1204, 7], [3, 4], [3, 4]]
    model = loaded(sequences=sequences, labels=FIELDS["labels"])
    assert distances(model, [["1\u00a0204", "\uff17"]]) == {0, 1}


def test_an_ignored_column_is_no_locus(tmp_path):
    path = tmp_path / "profiles.csv"
    path.write_text("id,a,Year,b\nx,3,2020,5\ny,4,2021,5\n")
    source = Source(
        {"sequences": path},
        options=MeasureOptions("hamming"),
        dictionary=Dictionary.of([Column(name="year", role="ignore")]),
    )
    objects = read_file(source)
    assert (objects.columns, objects.others) == (["a", "b"], {"Year": ["2020", "2021"]})


@pytest.mark.parametrize(
    ("name", "positive"), [("promoters", "promoter"), ("chromosomes", None)]
)
def test_public_sequences_raise_no_question(name, positive):
    files = {"sequences": shared(f"data/{name}.sequences.csv")}
    spec, _ = read_training(TrainRequest(positive_class=positive), files)
    assert spec.reading.layout == "a column of sequences"
