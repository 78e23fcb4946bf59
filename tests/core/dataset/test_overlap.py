import json

import numpy as np
import pytest
from protolvq.screening.overlap import Fingerprint

IDS = [f"MRN{number}" for number in range(5000, 5200)]
ROWS = np.random.default_rng(0).random((200, 3)).round(4)
FINGERPRINT = Fingerprint.read(
    json.loads(json.dumps(Fingerprint.fit(IDS, ROWS).write()))
)


def cohort(seed, size=50):
    return [f"new-{seed}-{i}" for i in range(size)], np.random.default_rng(
        seed + 1
    ).random((size, 3)).round(4)


def count(fingerprint, ids, rows):
    return tuple(int(hits.sum()) for hits in fingerprint.recognised(ids, rows))


@pytest.mark.parametrize("shared", [1, 5, 50])
def test_training_objects_are_counted(shared):
    ids, rows = cohort(0)
    ids[:shared], rows[:shared] = IDS[:shared], ROWS[:shared]
    assert count(FINGERPRINT, ids, rows) == pytest.approx(
        (shared, shared), abs=0.2 * shared
    )


def test_ids_or_values_alone_are_enough():
    ids, rows = cohort(0)
    assert count(FINGERPRINT, IDS[:50], rows) == (50, 0)
    assert count(FINGERPRINT, ids, ROWS[:50].astype(np.float32)) == (0, 50)
    assert count(Fingerprint.fit(None, ROWS), None, ROWS[:50]) == (0, 50)


def test_new_cohorts_raise_no_alarm():
    assert sum(any(count(FINGERPRINT, *cohort(seed))) for seed in range(300)) <= 1


def test_row_numbers_and_small_counts_match_by_chance():
    numbers, counts = (
        [str(i) for i in range(1, 101)],
        np.random.default_rng(0).poisson(4, (2, 100, 2)).astype(float),
    )
    assert count(Fingerprint.fit(numbers, counts[0]), numbers, counts[1]) == (0, 0)


def test_guessing_record_numbers_gives_mostly_false_hits():
    guesses = [f"MRN{number}" for number in range(100_000, 103_000)]
    # Three repeats make one hit stand out from chance, so this asks of each guess
    # whether it has a mark.
    hits = sum(
        count(FINGERPRINT, [guess] * 3, np.zeros((3, 3)))[0] > 0 for guess in guesses
    )
    assert 4 <= hits <= 25
    assert not any(name in json.dumps(FINGERPRINT.write()) for name in IDS)


@pytest.mark.parametrize(
    "damage",
    [{"salt": "00"}, {"id_marks": "!"}, {"row_marks": "AAA="}, {"row_chance": 2}],
)
def test_a_damaged_form_is_refused(damage):
    with pytest.raises(ValueError, match=r"."):
        Fingerprint.read(FINGERPRINT.write() | damage)
