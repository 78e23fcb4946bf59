"""Where an object differs from a prototype, and what in it speaks for its label.

`own` is the nearest prototype of the label, and `rival` that of the runner-up. The
label's lead is d(object, rival) - d(object, own).
"""

from itertools import islice

import numpy as np
from pydantic import JsonValue
from rapidfuzz.distance import Levenshtein

from protolvq.dataset.arrays import Floats, Ints
from protolvq.kinds.sequences.alleles import Profile
from protolvq.kinds.sequences.measures import (
    MOST_EDITED_LETTERS,
    Edit,
    Hamming,
    Kmers,
    score_hint,
)
from protolvq.kinds.sequences.spelling import spelled, spelled_loci
from protolvq.kinds.sequences.words import BUCKETS, Words, word_name, words
from protolvq.measures.base import object_array
from protolvq.measures.description import FeatureTerm, leading_terms

MEANING_OF_WORDS = (
    "Each contribution is how far having or lacking that k-mer moves the sequence from "
    "the runner-up's nearest prototype towards the label's."
)
LACKING = "no "
"""Stands before the name of a word that the rival has, and the object lacks."""
_MOST_DIFFERENCES = 100


def edits(measure: Edit | Kmers, value: str, prototype: str) -> dict[str, JsonValue]:
    """List the steps of a shortest edit from a sequence to a prototype.

    Positions count from 1 along the object, and null is a letter that is absent.
    """
    if max(len(value), len(prototype)) > MOST_EDITED_LETTERS:
        return {"count": None, "positions": []}
    value = spelled(value, measure.spelling)
    prototype = spelled(prototype, measure.spelling)
    steps = Levenshtein.editops(value, prototype, score_hint=score_hint(value))
    positions: list[JsonValue] = [
        {
            "position": step.src_pos + 1,
            "object": None if step.tag == "insert" else value[step.src_pos],
            "prototype": None if step.tag == "delete" else prototype[step.dest_pos],
        }
        for step in islice(steps, _MOST_DIFFERENCES)
    ]
    return {"count": len(steps), "positions": positions}


def differing_loci(
    measure: Hamming,
    value: str | Profile,
    prototype: str | Profile,
    loci: list[str] | None,
) -> dict[str, JsonValue]:
    """List the loci that an object and a prototype both have, and differ at."""
    codes, prototype_codes = measure.encode(object_array([value, prototype]))
    is_shared = (codes != 0) & (prototype_codes != 0)
    places = np.flatnonzero(is_shared & (codes != prototype_codes)).tolist()
    value = spelled_loci(value, measure.spelling)
    prototype = spelled_loci(prototype, measure.spelling)
    positions: list[JsonValue] = [
        {
            "position": place + 1,
            "locus": loci[place] if loci else None,
            "object": value[place],
            "prototype": prototype[place],
        }
        for place in places[:_MOST_DIFFERENCES]
    ]
    return {"count": len(places), "positions": positions}


def locus_terms(
    codes: Ints, own: Ints, rival: Ints, names: list[str], most: int
) -> list[FeatureTerm]:
    """List the loci with the largest terms in the lead. The objects come encoded."""
    terms = _hamming_terms(codes, rival) - _hamming_terms(codes, own)
    return _nonzero(leading_terms(names, _relevances(terms), terms, most))


def _hamming_terms(codes: Ints, other: Ints) -> Floats:
    """Give each locus's term in the distance between two encoded objects."""
    is_shared = (codes != 0) & (other != 0)
    differs = is_shared & (codes != other)
    return np.asarray(differs / max(is_shared.sum(), 1))


def edit_terms(
    measure: Edit, value: str, own: str, rival: str, most: int
) -> list[FeatureTerm]:
    """List the positions with the largest terms in the lead.

    A position's term is its edits towards the rival, less those towards `own`.
    """
    value = spelled(value, measure.spelling)
    # The last position is for insertions after the end.
    counts = np.zeros(len(value) + 1)
    for sign, prototype in ((1, rival), (-1, own)):
        steps = Levenshtein.editops(value, spelled(prototype, measure.spelling))
        np.add.at(counts, [step.src_pos for step in steps], sign)
    places = np.flatnonzero(counts)
    terms = counts[places]
    names = [f"position {place + 1}" for place in places]
    return leading_terms(names, _relevances(terms), terms, most)


def word_terms(
    measure: Kmers, value: str, rival: str, toward: Floats, most: int
) -> list[FeatureTerm]:
    """List the words that move a sequence furthest in the direction `toward`.

    A word moves it by as much as the sequence has more or less of it than the rival.
    """
    value = spelled(value, measure.spelling)
    rival = spelled(rival, measure.spelling)
    direction = toward / (np.linalg.norm(toward) or 1.0)
    # Views x buckets: how far a unit of each feature moves the point that way.
    weights = np.einsum("a,af->f", direction, measure.embedding.directions)
    weights = weights.reshape(-1, BUCKETS)

    by_name: dict[str, float] = {}
    total = 0.0
    for view, view_weights in zip(measure.views, weights, strict=True):
        leading, view_total = _word_moves(value, rival, view, view_weights, most)
        total += view_total
        for name, move in leading:
            by_name[name] = by_name.get(name, 0.0) + move

    terms = np.array(list(by_name.values()))
    relevances = np.abs(terms) / (total or 1.0)
    return _nonzero(leading_terms(list(by_name), relevances, terms, most))


def _word_moves(
    value: str, rival: str, view: str, weights: Floats, most: int
) -> tuple[list[tuple[str, float]], float]:
    """Give the `most` largest moves in one view, by name, and the size of all moves."""
    value_words = words(value, view)
    rival_words = words(rival, view)
    keys = np.concatenate([value_words.keys, rival_words.keys])
    _, first_seen, inverse = np.unique(keys, return_index=True, return_inverse=True)
    pulls = [_pulls(value_words, weights), -_pulls(rival_words, weights)]
    moves = np.bincount(inverse, np.concatenate(pulls))
    sizes = np.abs(moves)

    leading = []
    n_value_words = len(value_words.keys)
    for word in np.argsort(-sizes, kind="stable")[:most]:
        index = first_seen[word]
        if index < n_value_words:
            name = _name(value, view, value_words, index)
        else:
            name = LACKING + _name(rival, view, rival_words, index - n_value_words)
        leading.append((name, float(moves[word])))
    return leading, float(sizes.sum())


def _pulls(counted: Words, weights: Floats) -> Floats:
    """Tell how far each word of a sequence moves its point."""
    return np.asarray(counted.signs * counted.values * weights[counted.buckets])


def _name(text: str, view: str, counted: Words, index: int) -> str:
    return word_name(text, view, counted.starts[index], counted.sizes[index])


def _relevances(terms: Floats) -> Floats:
    """Give each term's share in the size of all."""
    sizes = np.abs(terms)
    return np.asarray(sizes / (sizes.sum() or 1.0))


def _nonzero(terms: list[FeatureTerm]) -> list[FeatureTerm]:
    return [term for term in terms if term["contribution"]]
