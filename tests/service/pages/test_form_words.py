"""What the forms say of a mistake, and how they read what is typed."""

import ast
import re
from pathlib import Path

import protolvq
import protolvq_service
import pytest
from hypothesis import given
from hypothesis import strategies as st
from protolvq.dataset.dictionary import Column
from protolvq.errors import InvalidInputError, quoted
from protolvq_service.intake.form_fields import FIELDS
from protolvq_service.intake.typed import Input, typed_number, typed_object
from protolvq_service.pages import form_words
from protolvq_service.pages.form_words import in_forms_words, refusal_of
from protolvq_service.schemas.in_use import OutcomesRequest
from protolvq_service.schemas.requests import EvaluateRequest, TrainRequest


@pytest.mark.parametrize(
    ("message", "text", "named"),
    [
        (
            "operating_point.min_sensitivity: Input should be less than 1, not '90'.",
            "Least sensitivity: it should be less than 1, not '90'.",
            {"min_sensitivity"},
        ),
        (
            "records file: 'id_column' repeats. Name the model's id_column (--id).",
            "Data file: 'id_column' repeats. Name the model's “Column of ids”.",
            {"data", "id_column"},
        ),
        (
            "labels file: P7 is missing. To leave them out, set unlabelled to skip.",
            "Labels file: P7 is missing. To leave them out, choose that under "
            "“Objects without a label”.",
            {"labels", "unlabelled"},
        ),
        (
            "validation.sites: there is one. Patients belong in groups.",
            "Column of sites: there is one. Patients belong in “Column of patients”.",
            {"site_column", "group_column"},
        ),
        ("sepsis:1 has no blood_count.", "sepsis:1 has no blood_count.", set()),
    ],
)
def test_a_refusal_speaks_of_the_forms_fields(message, text, named):
    refusal = refusal_of(InvalidInputError(message))
    assert (refusal.text, refusal.named) == (text, named)


@given(
    st.lists(st.sampled_from([*FIELDS, "'", '"', "\\", " (--id)", "belong in groups"]))
)
def test_users_text_in_a_refusal_stays_as_it_is(words):
    message = f"There is no column {quoted(' '.join(words))}."
    assert in_forms_words(message) == message


def test_every_field_is_an_option_of_the_api():
    requests = (TrainRequest, EvaluateRequest, OutcomesRequest)
    options = {name for request in requests for name in request.model_fields}
    assert set(FIELDS) - options == {"min_sensitivity", "max_features"}


def test_all_advice_that_forms_reword_is_still_given():
    texts = []
    for package in (protolvq, protolvq_service):
        for path in Path(package.__file__).parent.rglob("*.py"):
            if path.name != "form_words.py":
                nodes = ast.walk(ast.parse(path.read_text(encoding="utf-8")))
                texts += [str(n.value) for n in nodes if isinstance(n, ast.Constant)]
    messages = " ".join(texts)
    not_given = [advice for advice in form_words._ADVICE if advice not in messages]
    # Those two are pydantic's.
    assert [advice.split()[0] for advice in not_given] == ["List", "Input"]


@pytest.mark.parametrize(
    ("text", "number"),
    [("0,9", 0.9), (",5", 0.5), ("0,125", 0.125), ("1.234", 1.234), ("\u22123", -3)],
)
def test_a_number_may_have_a_decimal_comma(text, number):
    assert typed_number("horizon", text) == number


@pytest.mark.parametrize(
    "text", ["1,234", "1.234,5", "1,2,3", "inf", "NA", "yes", "9%"]
)
def test_what_may_be_another_number_or_none_is_refused(text):
    with pytest.raises(InvalidInputError, match=re.escape(f"horizon: '{text}'")):
        typed_number("horizon", text)


def typed(takes_text, **texts):
    number = Column(name="x", type="number", missing="99")
    fields = [
        Input("value:a", number.updated(name="a"), takes_text=takes_text),
        Input("value:b", number.updated(name="b"), takes_text=takes_text),
        Input("value:dose", Column(name="dose"), ["1,5", "3"], takes_text),
    ]
    entered = {f"value:{name}": text for name, text in texts.items()}
    (row,) = typed_object("kind", fields, lambda name: entered.get(name, ""))["kind"]
    return row


def test_a_patients_numbers_are_read_by_the_dictionary_and_categories_stay():
    assert typed(True, a="<0,5", dose="1,5") == {"a": "<0.5", "b": None, "dose": "1,5"}
    assert typed(False, a="<0,5", b="99") == {"a": 0.5, "b": None, "dose": None}


@pytest.mark.parametrize("takes_text", [True, False])
@pytest.mark.parametrize(("a", "b"), [("1", "4,500"), ("0,5", "4.500")])
def test_a_mark_that_may_group_thousands_is_asked_about(takes_text, a, b):
    with pytest.raises(InvalidInputError, match="or else 4500") as refusal:
        typed(takes_text, a=a, b=b)
    assert refusal_of(refusal.value).field == "value:b"
