import numpy as np
import pytest
from protolvq_service.pages.wording import as_text, probability, short_names


@pytest.mark.parametrize(
    ("value", "text"),
    [(0.5, "0.5"), (0.23456, "0.235"), (0.99996, "0.99996"), (0.00001234, "0.0000123")],
)
def test_a_threshold_is_written_briefly(value, text):
    assert probability(value) == text


def test_a_threshold_keeps_its_distance_from_0_and_1():
    for gap in 10 ** np.random.default_rng(0).uniform(-15, -0.3, 500):
        assert float(probability(gap)) == pytest.approx(gap, rel=0.06)
        assert 1 - float(probability(1 - gap)) == pytest.approx(gap, rel=0.2)


def test_stored_values_are_written_as_text():
    stored = {
        "counts": {"a": 1, "b": 2},
        "sizes": [8, 16],
        "calibrate": True,
        "sigma": 0.1 + 0.2,
        "impute": None,
    }
    assert as_text(stored) == (
        "counts: (a: 1; b: 2); sizes: (8, 16); calibrate: yes; sigma: 0.3; impute: none"
    )


@pytest.mark.parametrize(
    ("lineage", "name"),
    [
        ("k__Bacteria|g__Veillonella|s__Veillonella_parvula", "Veillonella parvula"),
        ("k__Bacteria; f__Lachnospiraceae; g__; s__", "Lachnospiraceae"),
        ("Otu_0001", "Otu_0001"),
        (";", ";"),
    ],
)
def test_a_taxon_is_called_by_its_last_named_level(lineage, name):
    assert short_names([lineage]) == {lineage: name}
