"""One answer per patient, from all of that patient's samples."""

from collections.abc import Sequence

import numpy as np

from protolvq.answering.reply import Plain, Reason
from protolvq.dataset import labels
from protolvq.dataset.arrays import Bools, Floats, Ints
from protolvq.model.rule import Model, decide


def pooled(
    responsibilities: Floats, unusable: Bools, groups: Ints
) -> tuple[Floats, Bools]:
    """Give each group's mean responsibilities, and which groups have no usable sample.

    Groups are numbered from 0 without gaps. An unusable sample counts only where its group has no other.
    """
    lacking = np.bincount(groups, ~unusable) == 0
    counted = ~unusable | lacking[groups]
    totals = np.zeros((len(lacking), responsibilities.shape[1]))
    np.add.at(totals, groups[counted], responsibilities[counted])
    return totals / np.bincount(groups, counted)[:, None], lacking


def for_groups(answer: Plain) -> Plain:
    """Give no more of an answer than `group_answers` reads, for those who must keep many."""
    return {name: answer[name] for name in ("id", "reason", "responsibilities")}


def group_answers(
    model: Model,
    answers: Sequence[Plain],
    groups: Sequence[str],
    unclassified_below: float | None,
) -> list[Plain]:
    """Answer for each group, in the order in which the groups first appear. `groups` names each answer's group."""
    names, codes = labels.encode(groups, [each["id"] for each in answers], "groups")
    outlier, incomplete = (
        np.array([each["reason"] == why for each in answers])
        for why in ("outlier", "incomplete")
    )
    shares = np.array([list(each["responsibilities"].values()) for each in answers])
    means, lacking = pooled(shares, outlier | incomplete, codes)
    decided, confidence = decide(means, model.positive, model.threshold)
    below = (
        model.unclassified_below if unclassified_below is None else unclassified_below
    )
    sizes, unfinished = np.bincount(codes), np.bincount(codes, incomplete) > 0

    def answer(code: int) -> Plain:
        # A sample that is still being measured may yet change its patient's answer.
        reason: Reason | None = (
            "incomplete" if unfinished[code] else "outlier" if lacking[code] else None
        )
        reason = reason or ("ambiguous" if confidence[code] < below else None)
        return {
            "id": names[code],
            "n": int(sizes[code]),
            "label": model.classes[decided[code]],
            "responsibilities": dict(
                zip(model.classes, means[code].tolist(), strict=True)
            ),
            "confidence": float(confidence[code]),
            "unclassified": reason is not None,
            "reason": reason,
        }

    return [answer(code) for code in dict.fromkeys(codes.tolist())]
