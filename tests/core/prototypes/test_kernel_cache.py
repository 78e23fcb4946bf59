"""The first fit after installing compiles the kernels, and later processes read them
from numba's cache.
"""

import os
import subprocess
import sys

FIT = """
from protolvq import FSNPC
from sklearn.datasets import load_wine

vectors, labels = load_wine(return_X_y=True)
print(FSNPC(random_state=0).fit(vectors, labels).predict_proba(vectors).tolist())
"""


def test_fresh_and_cached_kernels_give_the_same_model(tmp_path):
    def answers():
        return subprocess.check_output(
            [sys.executable, "-c", FIT],
            env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)},
        )

    fresh = answers()
    assert any(tmp_path.rglob("*.nbc"))
    assert answers() == fresh
