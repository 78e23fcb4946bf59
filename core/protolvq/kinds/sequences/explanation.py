"""Where a sequence differs from a prototype, and which of its words or loci speak for its label."""

from itertools import islice

import numpy as np
from pydantic import JsonValue
from rapidfuzz.distance import Levenshtein

from protolvq.dataset.arrays import Floats
from protolvq.kinds.sequences.alleles import Profile
from protolvq.kinds.sequences.measures import (
    LONG,
    MOST_EDITED_LETTERS,
    Edit,
    Hamming,
    Kmers,
)
from protolvq.kinds.sequences.spelling import spelled
from protolvq.kinds.sequences.words import BUCKETS, word_name, words
from protolvq.measures.base import object_array
from protolvq.measures.description import FeatureTerm, leading_terms

_MOST_DIFFERENCES = 100
MEANING_OF_WORDS = (
    "Each contribution is how far having or lacking that k-mer moves the sequence from the runner-up's nearest "
    "prototype towards the label's."
)


def edits(measure: Edit | Kmers, value: str, prototype: str) -> dict[str, JsonValue]:
    """List the steps of a shortest edit. Positions count from 1 along the object; null is a letter that is absent."""
    if max(len(value), len(prototype)) > MOST_EDITED_LETTERS:
        return {"count": None, "positions": []}
    value, prototype = (
        spelled(value, measure.spelling),
        spelled(prototype, measure.spelling),
    )
    steps = Levenshtein.editops(
        value, prototype, score_hint=63 if len(value) > LONG else None
    )
    positions: list[JsonValue] = [
        {
            "position": at + 1,
            "object": None if tag == "insert" else value[at],
            "prototype": None if tag == "delete" else prototype[there],
        }
        for tag, at, there in (
            (step.tag, step.src_pos, step.dest_pos)
            for step in islice(steps, _MOST_DIFFERENCES)
        )
    ]
    return {"count": len(steps), "positions": positions}


def differing_loci(
    measure: Hamming,
    value: str | Profile,
    prototype: str | Profile,
    loci: list[str] | None,
) -> dict[str, JsonValue]:
    """List the loci that both have, and at which they differ."""
    first, second = measure.encode(object_array([value, prototype]))
    places = np.flatnonzero((first != second) & (first != 0) & (second != 0)).tolist()
    value, prototype = (
        spelled(each, measure.spelling) if isinstance(each, str) else each
        for each in (value, prototype)
    )
    positions: list[JsonValue] = [
        {
            "position": at + 1,
            "locus": loci[at] if loci else None,
            "object": value[at],
            "prototype": prototype[at],
        }
        for at in places[:_MOST_DIFFERENCES]
    ]
    return {"count": len(places), "positions": positions}


def telling_loci(
    codes: np.ndarray, own: np.ndarray, rival: np.ndarray, names: list[str], most: int
) -> list[FeatureTerm]:
    """Give each locus's term in d(rival) - d(own)."""
    shared = [(codes != 0) & (other != 0) for other in (own, rival)]
    near, far = (
        both * (codes != other) / max(both.sum(), 1)
        for both, other in zip(shared, (own, rival), strict=True)
    )
    terms = far - near
    return [
        term
        for term in leading_terms(
            names, np.abs(terms) / (np.abs(terms).sum() or 1.0), terms, most
        )
        if term["contribution"]
    ]


def telling_edits(
    measure: Edit, value: str, own: str, rival: str, most: int
) -> list[FeatureTerm]:
    """Give each position's term in d(rival) - d(own): its edits towards the rival, less those towards `own`."""
    value = spelled(value, measure.spelling)
    terms = np.zeros(len(value) + 1)
    for sign, other in ((1, rival), (-1, own)):
        steps = Levenshtein.editops(value, spelled(other, measure.spelling))
        np.add.at(terms, [step.src_pos for step in steps], sign)
    places = np.flatnonzero(terms)
    sizes = np.abs(terms[places])
    return leading_terms(
        [f"position {at + 1}" for at in places],
        sizes / (sizes.sum() or 1.0),
        terms[places],
        most,
    )


def telling_words(
    measure: Kmers, value: str, rival: str, toward: Floats, most: int
) -> list[FeatureTerm]:
    """Find the words, in one sequence more than in the other, that move `value` furthest in the direction `toward`."""
    texts = [spelled(each, measure.spelling) for each in (value, rival)]
    pull = np.einsum(
        "a,af->f",
        toward / (np.linalg.norm(toward) or 1.0),
        measure.embedding.directions,
    )
    terms: dict[str, float] = {}
    total = 0.0
    for view, weights in zip(measure.views, pull.reshape(-1, BUCKETS), strict=True):
        own, other = (words(text, view) for text in texts)
        _, first, inverse = np.unique(
            np.concatenate([own.keys, other.keys]),
            return_index=True,
            return_inverse=True,
        )
        parts = [
            sign * each.signs * each.values * weights[each.buckets]
            for sign, each in ((1, own), (-1, other))
        ]
        moves = np.bincount(inverse, np.concatenate(parts))
        total += float(np.abs(moves).sum())
        for word in np.argsort(-np.abs(moves), kind="stable")[:most]:
            is_lacking = first[word] >= len(own.keys)
            holder, at = (
                (other, first[word] - len(own.keys))
                if is_lacking
                else (own, first[word])
            )
            name = "no " * int(is_lacking) + word_name(
                texts[int(is_lacking)], view, holder.starts[at], holder.sizes[at]
            )
            terms[name] = terms.get(name, 0.0) + float(moves[word])
    values = np.array([*terms.values()])
    return [
        term
        for term in leading_terms(
            list(terms), np.abs(values) / (total or 1.0), values, most
        )
        if term["contribution"]
    ]
