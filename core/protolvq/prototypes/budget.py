"""How many prototypes each class gets."""

from collections.abc import Mapping, Sequence

import numpy as np

from protolvq.dataset.arrays import Ints
from protolvq.errors import InvalidInputError, listing, quoted

# One number for all classes, or one for each by its name.
PerClass = int | Mapping[str, int]

# A default budget has room for at least so many prototypes per class.
_DEFAULT_PER_CLASS = 3


def prototype_counts(wanted: PerClass, classes: Sequence[str]) -> Ints:
    """Give each class's number of prototypes, in the order of `classes`."""
    if isinstance(wanted, int):
        return np.full(len(classes), wanted)
    if set(wanted) != set(classes):
        raise InvalidInputError(
            f"params.prototypes_per_class names {listing(wanted)}, but the classes are "
            f"{listing(classes)}. Give a number for each class, or one number for all."
        )
    return np.array([wanted[name] for name in classes])


def check_counts(counts: Ints, classes: Sequence[str], class_sizes: Ints) -> None:
    """Refuse more prototypes in a class than it has objects."""
    for name, count, size in zip(classes, counts, class_sizes, strict=True):
        if count > size:
            raise InvalidInputError(
                f"params.prototypes_per_class asks for {count} prototypes in class "
                f"{quoted(name)}, which has only {size} objects. "
                "Ask for fewer prototypes than objects."
            )


def total_budget(max_prototypes: int | None, n_classes: int, usual: int) -> int:
    """Give how many prototypes a model may have, in all classes together.

    By default that is the `usual` number, or three per class where that is more.
    """
    if max_prototypes is None:
        return max(usual, _DEFAULT_PER_CLASS * n_classes)
    if max_prototypes < n_classes:
        raise InvalidInputError(
            f"params.max_prototypes is {max_prototypes}, but each of the {n_classes} "
            "classes needs a prototype."
        )
    return max_prototypes
