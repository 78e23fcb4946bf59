"""Allele profiles that lack loci."""

import numpy as np
import protolvq

CODES = np.arange(80) % 2


def profiles(seed, without=()):
    """The first two of 20 loci tell the class."""
    alleles = np.random.default_rng(seed).integers(1, 4, size=(80, 20))
    alleles[:, :2] = CODES[:, None] + 1
    kept = [locus for locus in range(20) if locus not in without]
    return [{f"L{locus}": str(row[locus]) for locus in kept} for row in alleles]


def test_a_label_that_rests_on_lost_loci_is_flagged(tmp_path):
    trained = protolvq.train(
        sequences=profiles(0), labels=CODES, metric="hamming", n_jobs=1
    )
    trained.save(tmp_path / "model.json")
    model = protolvq.load(tmp_path / "model.json")

    def classified(without):
        answers = model.predict(sequences=profiles(1, without))["predictions"]
        return [
            answer["label"] == str(code)
            for answer, code in zip(answers, CODES, strict=True)
            if not answer["unclassified"]
        ]

    assert classified(without=[0, 1]) == []
    without_noise = classified(without=[7, 8])
    assert len(without_noise) >= 72
    assert all(without_noise)
