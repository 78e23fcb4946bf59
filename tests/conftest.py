import gc
import os

from hypothesis import HealthCheck, settings

pytest_plugins = ["tests.support.fixtures"]

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=30,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# Each test process has one core, on which idle threads of BLAS and of a fit only spin.
# Tests of threads ask for theirs.
os.environ |= {
    "OPENBLAS_NUM_THREADS": "1",
    "OMP_NUM_THREADS": "1",
    "NUMBA_NUM_THREADS": "1",
}


# With this many libraries loaded, each full collection is slow.
gc.set_threshold(100_000)


def pytest_make_parametrize_id(val, argname):
    """Keep files' bytes out of tests' names: gzip and zip hold the time, and all
    workers must find the same names.
    """
    return argname if isinstance(val, bytes) else None
