"""Sequences and allele profiles: the measures against their definitions, and a model
from JSON to its export.
"""

import copy
import re
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from protolvq import AutoLVQ
from protolvq.errors import DamagedModelError, InvalidInputError
from protolvq.kinds.inputs import find_kind
from protolvq.kinds.sequences.words import word_features, words
from protolvq.model.document import from_document, to_document
from sklearn.metrics import roc_auc_score

from tests.support.data import shared
from tests.support.signals import (
    labels_of,
    loaded,
    measured,
    mutants,
    profiles,
    trained,
)

LOCI = [f"locus{number}" for number in range(30)]


def literal_edit(first, second):
    row = list(range(len(second) + 1))
    for i, letter in enumerate(first, start=1):
        above, row = row, [i]
        for j, other in enumerate(second):
            row.append(min(above[j] + (letter != other), above[j + 1] + 1, row[j] + 1))
    return row[-1]


def literal_hamming(first, second):
    return np.mean(
        [str(a) != str(b) for a, b in zip(first, second, strict=True) if a and b]
    )


@pytest.fixture(scope="module")
def model():
    texts, labels = mutants()
    return loaded(sequences=texts, labels=labels)


@pytest.fixture(scope="module")
def typing():
    rows, labels = profiles()
    return loaded(sequences=rows, labels=labels, columns=LOCI)


def test_words_are_counted():
    text = "".join(np.random.default_rng(0).choice(list("ACGT\u03b1"), 200))
    counts = Counter(
        text[at : at + size] for size in (1, 2, 3, 4) for at in range(201 - size)
    )
    found = words(text, "short")
    shares = {
        text[at : at + size]: value**2
        for _, value, at, size in zip(*found, strict=True)
    }
    assert shares == pytest.approx(
        {word: count / (201 - len(word)) for word, count in counts.items()}
    )
    assert not word_features("ACG", ["long"]).any()


def test_the_hash_never_changes():
    """Stored weights are by bucket."""
    features = word_features("GATTACAGATTACA", ["short", "long", "region", "position"])
    assert features @ np.arange(len(features)) == pytest.approx(-62933.0906)


def test_kmers_find_the_motif_and_say_so(model):
    texts, labels = mutants(seed=1)
    reply = model.predict(sequences=texts, explain=True)
    assert labels_of(reply) == labels
    explanation = reply["predictions"][1]["explanation"]
    assert re.fullmatch(
        r"\w*T\w*( (at|near) (49|5\d))?", explanation["features"][0]["name"]
    )
    own, rival = explanation["differences"]
    assert (
        own["count"]
        == literal_edit(texts[1], mutants()[0][int(own["id"])])
        < rival["count"]
    )
    assert all(
        texts[1][each["position"] - 1] == each["object"]
        for each in rival["positions"]
        if each["object"]
    )
    assert (
        model.predict(sequences=texts[1:2], ids=["1"], explain=True)["predictions"]
        == reply["predictions"][1:2]
    )


def test_case_and_rna_do_not_matter_for_nucleotides(model):
    texts = mutants(4, seed=1)[0]
    assert model.predict(
        sequences=[text.lower().replace("t", "u") for text in texts]
    ) == model.predict(sequences=texts)


def test_case_matters_where_training_mixes_it():
    model = loaded(
        sequences=["Ab=Ab=", "Ab=Ab==", "aB=aB=", "aB=aB=="],
        labels=[0, 0, 1, 1],
        metric="edit",
    )
    assert labels_of(model.predict(sequences=["Ab=Ab", "aB=aB"])) == [0, 1]


@pytest.mark.parametrize("length", [80, 1001])
def test_edit_distances_are_to_the_listed_prototypes(length):
    texts, labels = mutants(4, length=length)
    model, new = (
        loaded(sequences=texts, labels=labels, metric="edit"),
        mutants(1, 1, length)[0][0][3:],
    )
    name, found = measured(
        model.predict(sequences=[new], explain=True)["predictions"][0]
    ).popitem()
    listed = {each["id"]: each["object"] for each in model.prototypes()["prototypes"]}
    assert found == literal_edit(new, listed[name])


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda text: "MKVLHEQW" * 15, "rare or absent"),
        (lambda text: text[:30], "shorter"),
        (lambda text: text[::-1], "k-mers"),
    ],
)
def test_an_implausible_sequence_is_flagged(model, change, words):
    answer = model.predict(sequences=[change(mutants(1)[0][0])])["predictions"][0]
    assert answer["reason"] == "outlier"
    assert words in answer["reason_detail"]


@pytest.mark.parametrize(
    ("bad", "words"),
    [(" ", "empty"), (">x\nACGT", "FASTA"), ("A" * 1_000_001, "limit")],
    ids=["blank", "fasta", "long"],
)
def test_a_bad_sequence_is_named(model, bad, words):
    with pytest.raises(InvalidInputError, match=f"'worse'.*{words}"):
        model.predict(sequences=["ACGT", bad], ids=["good", "worse"])


def test_hamming_skips_missing_loci(typing):
    rows, labels = profiles(seed=1)
    reply = typing.predict(sequences=rows, explain=True)
    assert labels_of(reply) == labels
    listed = {each["id"]: each["object"] for each in typing.prototypes()["prototypes"]}
    found = measured(reply["predictions"][0])
    assert found == pytest.approx(
        {name: literal_hamming(rows[0], listed[name]) for name in found}
    )
    explanation = reply["predictions"][0]["explanation"]
    assert (
        len(
            {each["locus"] for each in explanation["differences"][1]["positions"]}
            & set(LOCI[:10])
        )
        >= 6
    )


def test_loci_are_matched_by_name_however_missing_ones_are_spelled(typing):
    row = profiles(1, seed=2)[0][0]
    answer = typing.predict(sequences=[[None, *row[1:]]])["predictions"]
    for gap in ("LNF", "-", ""):
        assert typing.predict(sequences=[[gap, *row[1:]]])["predictions"] == answer
    keyed = {
        name: allele and f"INF-{allele}"
        for name, allele in zip(LOCI[:0:-1], row[:0:-1], strict=True)
    }
    reply = typing.predict(sequences=[keyed | {"new": 5}])
    assert reply["predictions"] == answer
    assert "1 of the model's 30 loci" in reply["warnings"][0]
    assert (
        "missing"
        in typing.predict(sequences=[row[:5] + [None] * 25])["predictions"][0][
            "reason_detail"
        ]
    )


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"sequences": [[None] * 30]}, "every locus is missing"),
        ({"sequences": [[0] * 30]}, "every locus is missing"),
        ({"sequences": [[1.5] * 30]}, "no allele"),
        ({"sequences": [[1] * 29]}, "29 loci"),
        ({"sequences": [{"other": 1, "scheme": 2}]}, "none of the loci"),
        ({"sequences": ["ACGT"]}, "takes allele profiles"),
    ],
)
def test_a_bad_profile_is_refused(typing, fields, words):
    with pytest.raises(InvalidInputError, match=words):
        typing.predict(**fields)


@pytest.mark.parametrize("metric", ["hamming", "edit"])
def test_the_report_is_told_the_positions_that_differ(metric):
    found = trained(
        sequences=["ACGTACGT", "ACGAACGT"] * 3, labels=[0, 1] * 3, metric=metric
    ).evidence.findings
    assert [each.name for each in found.markers] == ["position 4"]


def test_zero_is_a_genotype():
    model = loaded(
        sequences=[[0, 0, 1], [0, 0, 2], [2, 2, 1], [2, 2, 2]], labels=[0, 0, 1, 1]
    )
    assert labels_of(model.predict(sequences=[[0, 0, 0], [2, 2, 0]])) == [0, 1]


def test_hamming_takes_an_alignment():
    texts, labels = mutants(12)
    model = loaded(sequences=texts, labels=labels, metric="hamming")
    new = "N" * 10 + texts[1][10:]
    found = measured(model.predict(sequences=[new], explain=True)["predictions"][0])
    assert found == pytest.approx(
        {name: literal_hamming(new[10:], texts[int(name)][10:]) for name in found}
    )
    with pytest.raises(InvalidInputError, match=r"'0' has 119 loci.*Align"):
        trained(sequences=[texts[0][1:], *texts[1:]], labels=labels, metric="hamming")


def test_an_estimator_and_a_frame(model):
    texts, labels = mutants(12)
    assert (
        AutoLVQ(metric="edit", n_jobs=1)
        .fit(pd.Series(texts), labels)
        .score(np.array(texts), labels)
        == 1
    )
    assert model.predict(sequences=pd.DataFrame({"sequence": texts})) == model.predict(
        sequences=texts
    )


@pytest.mark.parametrize(
    "damage",
    [
        lambda space: space["metric"].update(views=["other"]),
        lambda space: space.update(prototypes=space["prototypes"][1:]),
        lambda space: space.update(prototypes=[""] * len(space["prototypes"])),
        lambda space: space["metric"].update(spelling=None),
    ],
)
def test_a_damaged_stored_form_is_refused(damage):
    texts, labels = mutants(6)
    document = copy.deepcopy(to_document(trained(sequences=texts, labels=labels)))
    damage(document["model"]["space"])
    with pytest.raises(DamagedModelError):
        from_document(document)


def test_promoters_from_their_file():
    files = {"sequences": shared("data/promoters.sequences.csv")}
    evidence = trained(
        files, positive_class="promoter", validation={"folds": 5}
    ).evidence
    assert (
        roc_auc_score(
            pd.read_csv(files["sequences"])["label"] == "promoter", evidence.scores
        )
        > 0.96
    )


def test_a_plain_string_among_keyed_sequences_keeps_its_place():
    rows = [{"sequence": "ACGT"}, "GGCA", {"sequence": "TTAG"}]
    objects = find_kind("sequences").from_rows(rows, None, None, None)
    assert objects.values.tolist() == ["ACGT", "GGCA", "TTAG"]
