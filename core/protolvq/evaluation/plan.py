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
# A random spread of groups may leave a fold without a class, and is then drawn again.
_DRAWS_PER_REPEAT = 20


class Plan(NamedTuple):
    """The outer folds of a job.

    Attributes
    ----------
    splits : list of Split
        The folds of the first repeat. There are none without validation.
    repeats : list of list of Split
        Those of further repeats.
    sites : list of str or None
        The folds' names, where each is a site.
    warnings : list of str
        Why there are fewer folds than by default.
    """

    splits: list[Split]
    repeats: list[list[Split]]
    sites: list[str] | None
    warnings: list[str]


def plan_validation(
    cohort: Cohort,
    folds: int | None,
    repeats: int,
    sites: Sequence[str] | None,
    seed: int,
    *,
    are_groups_found: bool = False,
) -> Plan:
    """Plan what a request asks for, or refuse it.

    `sites` names each object's site. `are_groups_found` says that the groups were
    found from the data, so that the sender cannot be asked to correct them.
    """
    if sites is not None and folds != 0:
        if folds is not None or repeats > 1:
            raise InvalidInputError(
                "validation: with sites, each site is one fold. "
                "Leave out folds and repeats."
            )
        distinct, site_of = np.unique(np.array(sites, object), return_inverse=True)
        names = distinct.tolist()
        splits = _by_site(cohort, names, site_of, are_groups_found=are_groups_found)
        return Plan(splits, repeats=[], sites=names, warnings=[])

    splits, warnings = plan_folds(cohort, folds, seed)
    further = _further_repeats(cohort, len(splits), repeats - 1, seed)
    if len(further) < repeats - 1:
        cause = "there are no folds to repeat"
        if splits:
            cause = "the groups can hardly be spread in another way"
        refusal = f"validation.repeats: {cause}. Leave it out."
        raise InvalidInputError(" ".join([refusal, *warnings]))
    return Plan(splits, repeats=further, sites=None, warnings=warnings)


def plan_folds(
    cohort: Cohort, wanted: int | None, seed: int
) -> tuple[list[Split], list[str]]:
    """Give the folds, and a warning if the default number had to give way.

    A number that the request names is met or refused.
    """
    if wanted == 0:
        return [], []
    labels = cohort.labels
    groups = cohort.groups
    if wanted is not None:
        exact = exact_folds(labels, groups, wanted, seed, eligible=cohort.eligible)
        if not exact:
            raise InvalidInputError(
                f"validation.folds: {wanted} folds cannot be formed, since "
                f"{_obstacle(cohort, wanted)}. "
                "Ask for fewer folds, or for 0 to skip validation."
            )
        return exact, []

    splits = folds_up_to(labels, groups, DEFAULT_FOLDS, seed, eligible=cohort.eligible)
    if len(splits) == DEFAULT_FOLDS:
        return splits, []
    outcome = "Validation was skipped"
    if splits:
        outcome = f"Validation used {len(splits)} folds, not {DEFAULT_FOLDS}"
    return splits, [f"{outcome}, since {_obstacle(cohort, DEFAULT_FOLDS)}."]


def _obstacle(cohort: Cohort, n_folds: int) -> str:
    """Say why a cohort cannot be split into so many folds."""
    units = units_per_class(cohort.labels, cohort.groups, len(cohort.classes))
    if units.min() < n_folds:
        smallest = cohort.classes[units.argmin()]
        noun = "object" if cohort.groups is None else "group"
        return f"class {quoted(smallest)} has only {counted(int(units.min()), noun)}"
    if not cohort.eligible.all():
        return "some fold would lack a class, or take away all of a class's landmarks"
    return "the groups cannot be spread so that every fold holds every class"


def _further_repeats(
    cohort: Cohort, n_folds: int, count: int, seed: int
) -> list[list[Split]]:
    """Draw up to `count` other ways to form the folds."""
    rng = np.random.default_rng([seed, 1])
    repeats = []
    for _ in range(_DRAWS_PER_REPEAT * count):
        splits = exact_folds(
            cohort.labels,
            cohort.groups,
            n_folds,
            seed=int(rng.integers(2**32)),
            eligible=cohort.eligible,
            shuffled=True,
        )
        if splits:
            repeats.append(splits)
        if len(repeats) == count:
            break
    return repeats


def _by_site(
    cohort: Cohort, names: list[str], site_of: Ints, *, are_groups_found: bool
) -> list[Split]:
    """Leave out one site at a time, with its subjects' samples at other sites.

    `site_of` gives each object's place in `names`.
    """
    if not 2 <= len(names) <= MOST_SITES:
        there_are = "is 1" if len(names) == 1 else f"are {len(names)}"
        raise InvalidInputError(
            "validation.sites: leaving out one site at a time needs 2 to "
            f"{MOST_SITES} sites, and there {there_are}. Patients belong in groups."
        )
    if cohort.groups is not None and not are_groups_found:
        sites_per_group = units_per_class(cohort.groups, site_of, len(cohort))
        n_spread = int((sites_per_group > 1).sum())
        if n_spread:
            raise InvalidInputError(
                f"validation.sites: {n_spread} of the groups have samples at several "
                "sites, so leaving out a site would not leave out its patients. "
                "Give each group one site."
            )
    splits: list[Split] = []
    for code, name in enumerate(names):
        train = np.flatnonzero(site_of != code)
        test = np.flatnonzero(site_of == code)
        _check_every_class_remains(cohort, train, name)
        splits.append((_strangers(cohort, train, test, name), test))
    return splits


def _strangers(cohort: Cohort, train: Ints, test: Ints, site: str) -> Ints:
    """Give the training objects that share no subject with those of a site."""
    if cohort.groups is None:
        return train
    strangers = train[~np.isin(cohort.groups[train], cohort.groups[test])]
    lost = _lost_classes(cohort, strangers)
    if lost:
        raise InvalidInputError(
            f"validation.sites: at the other sites, all objects of {listing(lost)} "
            f"look like repeats of those at {quoted(site)}, so leaving out that site "
            "would not leave out its patients. Delete the repeats. If they are "
            "different patients, name each row's patient in groups."
        )
    return strangers


def _lost_classes(cohort: Cohort, train: Ints) -> list[str]:
    """Name the classes of which no training object could be a prototype."""
    eligible = train[cohort.eligible[train]]
    remaining = set(cohort.labels[eligible].tolist())
    return [name for code, name in enumerate(cohort.classes) if code not in remaining]


def _check_every_class_remains(cohort: Cohort, train: Ints, site: str) -> None:
    lost = _lost_classes(cohort, train)
    if lost:
        noun = "objects" if cohort.eligible.all() else "landmarks"
        raise InvalidInputError(
            f"validation.sites: only the site {quoted(site)} has {noun} of "
            f"{listing(lost)}, so a model without that site could not learn it. "
            f"Every class needs {noun} at two sites or more."
        )
