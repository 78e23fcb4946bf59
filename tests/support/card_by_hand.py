"""Adds a card up in plain Python, from the `card` that `/prototypes` lists."""

from bisect import bisect_right


def add_up(card, values):
    """Give the entry of `totals` for one object. A gap is None."""
    total = 0
    for marker in card["markers"]:
        value = values[marker["name"]]
        if value is None:
            total += marker["missing"]
        elif "categories" in marker:
            total += marker["categories"][value]
        else:
            total += marker["points"][bisect_right(marker["cuts"], value)]
    return card["totals"][total]
