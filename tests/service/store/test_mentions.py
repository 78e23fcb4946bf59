"""Which texts name an id."""

import pytest
from protolvq.errors import quoted
from protolvq_service.store.forgetting import spellings
from protolvq_service.store.mentions import file_name_mentions, mentions


@pytest.mark.parametrize(
    "object_id", ["7", "O'Neil", "a\"b'c", "two\nlines", "\0", "Zoë", "x" * 500]
)
def test_an_id_is_found_however_a_message_quotes_it(object_id):
    message = f"The model's ids: duplicate 'a', {quoted(object_id)} and 3 more."
    assert mentions(message, spellings([object_id]))
    assert not mentions(message, spellings(["other"]))


@pytest.mark.parametrize(
    "message",
    [
        "line 7: there are 7 cells, and 7.5 is expected.",
        "ids: duplicate 'p7', '17', '7.5', '7-a'.",
        "row 'p1', column '7' is '7', which is not a number.",
        "Left out the columns '6', '7' (constant).",
        "Left out 'cohort-7.csv'.",
    ],
)
def test_a_short_id_matches_no_count_value_heading_or_longer_name(message):
    assert not mentions(message, {"7"})


@pytest.mark.parametrize(
    "message",
    [
        "Left out the column 'MRN-0042'.",
        "'run/MRN-0042.mzML' is empty.",
        "MRN-0042: no",
    ],
)
def test_a_distinctive_id_is_found_as_a_heading_a_file_or_a_bare_word(message):
    assert mentions(message, {"MRN-0042"})
    assert not mentions(message, {"MRN-004"})


def test_a_file_is_named_after_an_id():
    assert file_name_mentions("7.csv.gz", {"7"})
    assert file_name_mentions("visit_MRN-0042_b.csv", {"MRN-0042"})
    assert not file_name_mentions("week-7.csv", {"7"})
