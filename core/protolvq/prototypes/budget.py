"""How many prototypes each class gets."""

from collections.abc import Mapping, Sequence

import numpy as np

from protolvq.dataset.arrays import Ints
from protolvq.errors import InvalidInputError, listing, quoted

PerClass = int | Mapping[str, int]


def prototype_counts(wanted: PerClass, classes: Sequence[str]) -> Ints:
    if isinstance(wanted, int):
        return np.full(len(classes), wanted)
    if set(wanted) != set(classes):
        raise InvalidInputError(
            f"params.prototypes_per_class names {listing(wanted)}, but the classes are {listing(classes)}. "
            "Give a number for each class, or one number for all."
        )
    return np.array([wanted[name] for name in classes])


def check_counts(counts: Ints, classes: Sequence[str], class_sizes: Ints) -> None:
    for name, count, size in zip(classes, counts, class_sizes, strict=True):
        if count > size:
            raise InvalidInputError(
                f"params.prototypes_per_class asks for {count} prototypes in class {quoted(name)}, which has "
                f"only {size} objects. Ask for fewer prototypes than objects."
            )


def total_budget(max_prototypes: int | None, n_classes: int, usual: int) -> int:
    """Give how many prototypes a model may have: by default the `usual` number, or three per class."""
    if max_prototypes is not None and max_prototypes < n_classes:
        raise InvalidInputError(
            f"params.max_prototypes is {max_prototypes}, but each of the {n_classes} classes needs a prototype."
        )
    return max_prototypes or max(usual, 3 * n_classes)
