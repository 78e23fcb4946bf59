"""Who the training objects are: ids that are fit to store, and repeats of a subject."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from protolvq.dataset.arrays import Ints
from protolvq.dataset.folds import units_per_class
from protolvq.dataset.ids import holds_peoples_names, names_patients
from protolvq.dataset.objects import Dataset
from protolvq.errors import quoted
from protolvq.evaluation.plan import DEFAULT_FOLDS
from protolvq.kinds.base import Kind
from protolvq.screening.leaks import label_codes
from protolvq.screening.repeats import (
    DUPLICATES,
    Repeats,
    by_columns,
    by_ids,
    by_values,
    merged,
)

_CELLS_SEARCHED_FOR_NAMES = 50
_SHARE_ALIKE_BY_CHANCE = 0.05
# At most this share of patients is taken to have samples at several sites.
_MOST_SHARE_MOVING = 0.25


def with_storable_ids(objects: Dataset, *, is_chosen: bool) -> Dataset:
    """Make the ids unique and free of people's names, once they have served to join.

    Ids that had to change are kept as a column, by which folds may still be grouped.
    `is_chosen` says that the request named the column of ids.
    """
    ids = objects.ids
    if ids is None:
        return objects
    column = objects.reading.id_column or ""
    are_unique = len(set(ids)) == len(ids)
    if are_unique and (is_chosen or not column):
        return objects
    are_names = holds_peoples_names(column, ids)
    if are_unique and not are_names:
        return objects

    objects = replace(objects, others={column: ids, **objects.others})
    if not are_names:
        return replace(objects, ids=_number_repeats(ids))
    # A square matrix has the same names above its columns.
    columns = None if objects.columns == ids else objects.columns
    objects = replace(objects, ids=None, columns=columns)
    reason = "people's names; the objects are numbered from 0"
    note = f"the column {quoted(column)} ({reason})"
    return objects.with_notes(left_out=[note], id_column=None)


def _number_repeats(ids: Sequence[str]) -> list[str]:
    """Make ids unique by counting them: P7, P7 become P7 #1, P7 #2."""
    seen = Counter[str]()
    numbered = []
    for name in ids:
        seen[name] += 1
        numbered.append(f"{name} #{seen[name]}")
    return numbered


def table_columns(objects: Dataset, kind: Kind) -> list[str]:
    """Name the columns of the objects' values, where those are a table of features."""
    if objects.values.ndim != 2 or kind.is_pairwise:
        return []
    return objects.columns or []


def subject_columns(objects: Dataset, kind: Kind) -> dict[str, Sequence[object]]:
    """Give the columns that may tell which objects come from one patient."""
    columns = dict[str, Sequence[object]](objects.others)
    for place, name in enumerate(table_columns(objects, kind)):
        cells = objects.values[:, place]
        if names_patients(name, or_records=True) or (
            kind.has_text_cells
            and holds_peoples_names(name, cells[:_CELLS_SEARCHED_FOR_NAMES])
        ):
            columns[name] = cells.tolist()
    return columns


def grouped_by_subject(
    objects: Dataset, kind: Kind, columns: Mapping[str, Sequence[object]]
) -> Dataset:
    """Keep together what evidently comes from one subject, so that no fold splits it.

    The evidence is in `columns` or the ids, and in values that are nearly the same.
    """
    if "sample" in objects.text:
        return _grouped_by_sample(objects, kind, columns)
    # The values are not checked yet. Those that cannot be used are refused later.
    with np.errstate(all="ignore"):
        sketch = kind.sketch(objects)
        if sketch is not None and not np.isfinite(sketch.max()):
            sketch = None
        is_square = sketch is not None and sketch.shape[0] == sketch.shape[1]
        is_matrix = kind.is_pairwise and is_square
        covariates = objects.reading.covariate_columns
        others = {name: columns[name] for name in columns if name not in covariates}
        by_name = by_columns(others, sketch, is_matrix=is_matrix)
        by_likeness = None if sketch is None else by_values(sketch, is_matrix=is_matrix)

    codes = label_codes(objects.text["label"])
    by_endings = by_ids(objects.ids or []) if by_name is None else None
    if by_endings is not None and _leaves_folds(by_endings, codes, fewest=2):
        by_name = by_endings
    if by_name is not None and "site" in objects.text:
        by_name = _apart_if_numbered_by_site(by_name, objects.text["site"])
    evidence = [] if by_name is None else [by_name]
    if by_likeness is not None and _adds_to(by_name, by_likeness, codes):
        evidence.append(by_likeness)
    if not evidence:
        return objects

    subjects, description = merged(evidence)
    groups = [f"subject {code:07}" for code in subjects]
    objects = replace(objects, text={**objects.text, "group": groups})
    grouping = f"{subjects.max() + 1} subjects; folds keep together {description}"
    return objects.with_notes(grouping=grouping)


def _grouped_by_sample(
    objects: Dataset, kind: Kind, columns: Mapping[str, Sequence[object]]
) -> Dataset:
    """Keep each sample's replicates together, and the samples of one subject too.

    Subjects are looked for among the samples, for each of which one replicate stands.
    """
    names, rows, codes = np.unique(
        objects.text["sample"], return_index=True, return_inverse=True
    )
    firsts = objects.subset(rows.tolist())
    text = {role: cells for role, cells in firsts.text.items() if role != "sample"}
    samples = replace(firsts, ids=names.tolist(), text=text)
    of_samples = {name: [cells[row] for row in rows] for name, cells in columns.items()}
    samples = grouped_by_subject(samples, kind, of_samples)

    subjects = samples.text.get("group") or [
        f"sample {code:07}" for code in range(len(names))
    ]
    groups = [subjects[code] for code in codes]
    grouping = f"{len(names)} samples; folds keep together the replicates of each"
    if samples.reading.grouping:
        grouping = f"{samples.reading.grouping}, and the replicates of each sample"
    objects = replace(objects, text={**objects.text, "group": groups})
    return objects.with_notes(grouping=grouping)


def _apart_if_numbered_by_site(named: Repeats, sites: Sequence[str]) -> Repeats | None:
    """Take a name at several sites for several subjects, where that is common.

    Few patients move, but each site may well have its own patient 1.
    """
    site_codes = label_codes(sites)
    n_names = named.subjects.max() + 1
    sites_per_name = units_per_class(named.subjects, site_codes, n_names)
    if (sites_per_name > 1).mean() <= _MOST_SHARE_MOVING:
        return named
    _, subjects = np.unique(site_codes * n_names + named.subjects, return_inverse=True)
    if subjects.max() + 1 == len(subjects):
        return None
    return Repeats(subjects, f"{named.evidence}, within each site")


def _adds_to(by_name: Repeats | None, by_likeness: Repeats, codes: Ints) -> bool:
    """Tell whether alike objects join further ones, and folds can still be formed."""
    together = merged([by_likeness] if by_name is None else [by_name, by_likeness])
    if by_name is not None:
        n_joined = by_name.subjects.max() - together.subjects.max()
        # Where the patients are known, a few of them are alike by chance.
        n_by_chance = _SHARE_ALIKE_BY_CHANCE * by_name.subjects.max()
        if by_likeness.evidence == DUPLICATES:
            n_by_chance = 0
        if n_joined <= n_by_chance:
            return False
    return _leaves_folds(together, codes, fewest=DEFAULT_FOLDS)


def _leaves_folds(repeats: Repeats, codes: Ints, fewest: int) -> bool:
    """Tell whether every class has the `fewest` subjects that folds need.

    Groups that make up whole classes are those classes, and not patients.
    """
    needed = np.minimum(np.bincount(codes), fewest)
    subjects_per_class = units_per_class(codes, repeats.subjects, len(needed))
    return bool((subjects_per_class >= needed).all())
