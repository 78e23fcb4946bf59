"""Made-up cohorts with heavy censoring, whose true risks are known."""

import numpy as np
import pandas as pd

HORIZON = 1000


def simulated(size, seed=0, *, competes=False, censors=True):
    """Give a table with `days` and `event`, and each patient's risk by the horizon.

    The event is "ill", and "died" competes. About half of the patients have "left"
    before the horizon.
    """
    rng = np.random.default_rng(seed)
    cohort = pd.DataFrame(rng.normal(size=(size, 6)).round(3)).add_prefix("x")
    of_event = 0.5 * np.exp(0.9 * cohort.x0 - 0.6 * cohort.x1).to_numpy()
    of_death = 0.35 * np.exp(0.6 * cohort.x2).to_numpy() * competes
    of_any = of_event + of_death
    risks = of_event / of_any * -np.expm1(-of_any)

    days = HORIZON * rng.exponential(1 / of_any)
    event = np.where(rng.random(size) < of_event / of_any, "ill", "died")
    if censors:
        leaves = HORIZON * rng.uniform(0, 1.4, size)
        event = np.where(leaves < days, "left", event)
        days = np.minimum(days, leaves)
    return cohort.assign(days=np.ceil(days), event=event), risks
