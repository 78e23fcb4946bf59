"""A panel's answer, from the body of /prototypes and the formula in the docs.

It imports nothing of ours.
"""

import math


def position(entry, value):
    if entry.get("gap"):
        return float(value is None)
    if value is None:
        return entry["fill"]
    if "category" in entry:
        return float(value == entry["category"])
    knots = list(zip(entry["values"], entry["positions"], strict=True))
    if value <= knots[0][0] or value >= knots[-1][0]:
        return knots[0][1] if value <= knots[0][0] else knots[-1][1]
    (x0, z0), (x1, z1) = (
        max(each for each in knots if each[0] <= value),
        min(each for each in knots if each[0] > value),
    )
    return z0 + (z1 - z0) * (value - x0) / (x1 - x0)


def answer_by_hand(listed, values):
    """The dissimilarity to each case, and each class's probability."""
    z = [position(entry, values[entry["name"]]) for entry in listed["panel"]]
    cases, calibration = listed["prototypes"], listed["calibration"]
    d = {
        case["id"]: sum(
            w * abs(own - its)
            for w, own, its in zip(case["weights"], z, case["positions"], strict=True)
        )
        for case in cases
    }
    odds = {
        label: math.exp(offset)
        * sum(math.exp(-d[case["id"]]) for case in cases if case["label"] == label)
        ** calibration["slope"]
        for label, offset in calibration["offsets"].items()
    }
    return d, {label: each / sum(odds.values()) for label, each in odds.items()}
