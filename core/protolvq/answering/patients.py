"""One answer per patient, from all of that patient's samples."""

from collections.abc import Sequence

import numpy as np

from protolvq.answering.reply import Plain, Reason
from protolvq.dataset.arrays import Bools, Floats, Ints
from protolvq.dataset.labels import encode
from protolvq.model.rule import Model, decide


def pool_by_group(
    responsibilities: Floats, unusable: Bools, groups: Ints
) -> tuple[Floats, Bools]:
    """Average the samples' responsibilities within each group.

    Groups are numbered from 0 without gaps. An unusable sample counts only where its
    group has no other.

    Returns
    -------
    means : ndarray
        Groups x classes.
    none_usable : ndarray
        Marks the groups that have no usable sample.
    """
    usable = ~unusable
    none_usable = np.bincount(groups, weights=usable) == 0
    counted = usable | none_usable[groups]
    totals = np.zeros((len(none_usable), responsibilities.shape[1]))
    np.add.at(totals, groups[counted], responsibilities[counted])
    counts = np.bincount(groups, weights=counted)
    return totals / counts[:, None], none_usable


def for_groups(answer: Plain) -> Plain:
    """Cut an answer down to what `group_answers` reads, for callers that keep many."""
    return {name: answer[name] for name in ("id", "reason", "responsibilities")}


def group_answers(
    model: Model,
    answers: Sequence[Plain],
    groups: Sequence[str],
    unclassified_below: float | None,
) -> list[Plain]:
    """Answer for each group, in the order in which the groups first appear.

    `groups` names each answer's group.
    """
    if unclassified_below is None:
        unclassified_below = model.unclassified_below
    ids = [answer["id"] for answer in answers]
    names, codes = encode(groups, ids, "groups")
    outlier = np.array([answer["reason"] == "outlier" for answer in answers])
    incomplete = np.array([answer["reason"] == "incomplete" for answer in answers])
    rows = [list(answer["responsibilities"].values()) for answer in answers]
    responsibilities = np.array(rows)

    means, none_usable = pool_by_group(responsibilities, outlier | incomplete, codes)
    labels, confidence = decide(means, model.positive, model.threshold)
    sizes = np.bincount(codes)
    any_incomplete = np.bincount(codes, weights=incomplete) > 0

    by_group = []
    for code in dict.fromkeys(codes.tolist()):
        reason: Reason | None = None
        # A sample that is still being measured may yet change its patient's answer.
        if any_incomplete[code]:
            reason = "incomplete"
        elif none_usable[code]:
            reason = "outlier"
        elif confidence[code] < unclassified_below:
            reason = "ambiguous"
        mean = means[code].tolist()
        group_answer = {
            "id": names[code],
            "n": int(sizes[code]),
            "label": model.classes[labels[code]],
            "responsibilities": dict(zip(model.classes, mean, strict=True)),
            "confidence": float(confidence[code]),
            "unclassified": reason is not None,
            "reason": reason,
        }
        by_group.append(group_answer)
    return by_group
