"""Work that is shared among threads gives what one thread would."""

from contextlib import ExitStack
from dataclasses import replace
from threading import Barrier

import numpy as np
import pytest
from protolvq.runtime.context import Runtime
from protolvq.runtime.threads import threads
from threadpoolctl import threadpool_info, threadpool_limits


@pytest.fixture(params=[1, 3])
def runtime(request):
    with threads(request.param) as pool:
        yield Runtime(pool=pool)


@pytest.mark.parametrize("count", [0, 1, 2, 200])
def test_results_keep_their_order(runtime, count):
    assert runtime.map(lambda n: np.arange(1000 * n).size, range(count)) == [
        1000 * n for n in range(count)
    ]


def test_the_first_failing_item_raises(runtime):
    def work(position):
        if position >= 5:
            raise IndexError(position)

    with pytest.raises(IndexError, match=r"^5$"):
        runtime.map(work, range(50))


def test_work_that_is_shared_out_again_keeps_its_order_and_its_errors(runtime):
    def table(rows):
        return runtime.map(
            lambda row: runtime.map(lambda column: row // column, range(1, 30)), rows
        )

    assert table(range(20)) == [
        [row // column for column in range(1, 30)] for row in range(20)
    ]
    with pytest.raises(TypeError):
        table([1, 2, None, 4])
    assert table([0]) == [[0] * 29]


def test_a_thread_that_has_no_item_left_helps_with_anothers():
    together = Barrier(2, timeout=20)
    with threads(2) as pool:
        found = pool.map(
            lambda size: pool.map(lambda _: together.wait(), range(size)), [0, 2]
        )
    assert sorted(found[1]) == [0, 1]


def test_the_progress_of_parts_adds_up_and_never_falls(runtime):
    seen = []

    def work(steps, part):
        for step in range(1, steps + 1):
            part.progress(step / steps, "own")
        return steps

    watched = replace(runtime, progress=lambda *report: seen.append(report))
    assert watched.map_parts(work, [40, 3, 9], ["", "second", "third"]) == [40, 3, 9]
    fractions, stages = zip(*seen, strict=True)
    assert list(fractions) == sorted(fractions)
    assert fractions[-1] == 1
    assert set(stages) == {"own", "second", "third"}


def test_overlapping_fits_give_blas_its_threads_back_when_the_last_ends():
    def blas_threads():
        return {
            each["num_threads"]
            for each in threadpool_info()
            if each["user_api"] == "blas"
        }

    with threads(1):
        pass
    with threadpool_limits(2, "blas"), ExitStack() as second:
        before = blas_threads()
        with threads(1):
            second.enter_context(threads(1))
        assert blas_threads() == {1}
        second.close()
        assert blas_threads() == before == {2}
