"""Which objects each fold of a validation leaves out."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from protolvq.dataset.arrays import Ints
from protolvq.dataset.folds import Split, exact_folds, folds_up_to, units_per_class
from protolvq.dataset.reading import counted
from protolvq.errors import InvalidInputError, listing, quoted
from protolvq.measures.cohort import Cohort

DEFAULT_FOLDS = 5
MOST_SITES = 100
_DRAWS_PER_REPEAT = 20


class Plan(NamedTuple):
    """The folds of the first repeat, those of further repeats, and the folds' names where they are sites."""

    splits: list[Split]
    repeats: list[list[Split]]
    sites: list[str] | None
    warnings: list[str]


def plan_folds(
    cohort: Cohort, wanted: int | None, seed: int
) -> tuple[list[Split], list[str]]:
    """The folds, and a warning if the default had to give way. An explicit count is met or refused."""
    if wanted == 0:
        return [], []
    units = units_per_class(cohort.labels, cohort.groups, len(cohort.classes))
    fewest = counted(int(units.min()), "object" if cohort.groups is None else "group")
    reason = f"class {quoted(cohort.classes[units.argmin()])} has only {fewest}"
    if units.min() >= (wanted or DEFAULT_FOLDS):
        reason = "the groups cannot be spread so that every fold holds every class"
        if not cohort.eligible.all():
            reason = (
                "some fold would lack a class, or take away all of a class's landmarks"
            )
    if wanted is not None:
        if splits := exact_folds(
            cohort.labels, cohort.groups, wanted, seed, eligible=cohort.eligible
        ):
            return splits, []
        raise InvalidInputError(
            f"validation.folds: {wanted} folds cannot be formed, since {reason}. "
            "Ask for fewer folds, or for 0 to skip validation."
        )
    splits = folds_up_to(
        cohort.labels, cohort.groups, DEFAULT_FOLDS, seed, eligible=cohort.eligible
    )
    if len(splits) == DEFAULT_FOLDS:
        return splits, []
    outcome = (
        f"Validation used {len(splits)} folds, not {DEFAULT_FOLDS}"
        if splits
        else "Validation was skipped"
    )
    return splits, [f"{outcome}, since {reason}."]


def _further_repeats(
    cohort: Cohort, folds: int, count: int, seed: int
) -> list[list[Split]]:
    rng, found = np.random.default_rng([seed, 1]), list[list[Split]]()
    for _ in range(_DRAWS_PER_REPEAT * count):
        drawn = int(rng.integers(2**32))
        splits = exact_folds(
            cohort.labels,
            cohort.groups,
            folds,
            drawn,
            eligible=cohort.eligible,
            shuffled=True,
        )
        found += [splits] if splits else []
        if len(found) == count:
            break
    return found


def _by_site(cohort: Cohort, names: list[str], site_of: Ints) -> list[Split]:
    if not 2 <= len(names) <= MOST_SITES:
        raise InvalidInputError(
            f"validation.sites: leaving out one site at a time needs 2 to {MOST_SITES} sites, and there "
            f"{'is 1' if len(names) == 1 else f'are {len(names)}'}. Patients belong in groups."
        )
    if cohort.groups is not None and (
        shared := int((units_per_class(cohort.groups, site_of, len(cohort)) > 1).sum())
    ):
        raise InvalidInputError(
            f"validation.sites: {shared} of the groups have samples at several sites, so leaving out a site would not "
            "leave out its patients. Give each group one site."
        )
    splits: list[Split] = [
        (np.flatnonzero(site_of != code), np.flatnonzero(site_of == code))
        for code in range(len(names))
    ]
    noun = "objects" if cohort.eligible.all() else "landmarks"
    for name, (kept, _) in zip(names, splits, strict=True):
        if lacking := sorted(
            set(range(len(cohort.classes)))
            - set(cohort.labels[kept[cohort.eligible[kept]]].tolist())
        ):
            lost = listing(cohort.classes[code] for code in lacking)
            raise InvalidInputError(
                f"validation.sites: only the site {quoted(name)} has {noun} of {lost}, so a model without that site "
                f"could not learn it. Every class needs {noun} at two sites or more."
            )
    return splits


def plan_validation(
    cohort: Cohort,
    folds: int | None,
    repeats: int,
    sites: Sequence[str] | None,
    seed: int,
) -> Plan:
    """Plan what a request asks for, or refuse it. `sites` names each object's site."""
    if sites is not None:
        if folds is not None or repeats > 1:
            raise InvalidInputError(
                "validation: with sites, each site is one fold. Leave out folds and repeats."
            )
        names, site_of = np.unique(np.array(sites, object), return_inverse=True)
        return Plan(_by_site(cohort, names.tolist(), site_of), [], names.tolist(), [])
    splits, warnings = plan_folds(cohort, folds, seed)
    further = _further_repeats(cohort, len(splits), repeats - 1, seed)
    if len(further) < repeats - 1:
        cause = (
            "the groups can hardly be spread in another way"
            if splits
            else "there are no folds to repeat"
        )
        raise InvalidInputError(
            f"validation.repeats: {cause}. Leave it out. {' '.join(warnings)}".strip()
        )
    return Plan(splits, further, None, warnings)
