"""A report's advice fits the model that it is about."""

import pytest
from protolvq.evaluation.report import validation_report

from tests.support.data import matrix_body
from tests.support.models import built


@pytest.mark.parametrize("algorithm", ["auto", "median-glvq"])
def test_auto_is_advised_only_where_it_was_not_used(algorithm):
    # Two prototypes cannot follow classes that alternate along a line.
    places = [3 * (number // 10) + number % 10 / 10 for number in range(120)]
    body = matrix_body(120, algorithm=algorithm, validation={"folds": 3})
    body["dissimilarities"] = [[abs(x - y) for y in places] for x in places]
    body["labels"] = [("case", "control")[n // 10 % 2] for n in range(120)]
    if algorithm == "auto":
        body["params"] = {"prototypes_per_class": 1}
    warnings = validation_report(built(body)).warnings
    (advice,) = [text for text in warnings if text.startswith("Nearest neighbours")]
    assert ("auto" in advice) == (algorithm != "auto")
