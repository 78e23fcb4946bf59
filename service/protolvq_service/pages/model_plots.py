"""Plots of a model itself: where its prototypes lie, and which features they heed."""

import numpy as np
from matplotlib.axes import Axes
from protolvq.data.arrays import Floats
from protolvq.model.bundle import Bundle

from protolvq_service.pages.canvas import (
    INK,
    MOST_IN_A_LEGEND,
    MUTED,
    colour,
    legend_above,
    marker,
    new_axes,
    short,
)

_WIDE = (9.0, 4.4)
_MOST_NAMED_FEATURES = 40
_MOST_NUMBERED_PROTOTYPES = 24


def data_map(bundle: Bundle) -> Axes:
    axes, model, plane = new_axes("", "", _WIDE), bundle.model, bundle.evidence.data_map
    for code, name in enumerate(model.classes):
        tint, label = (
            colour(code, model.positive),
            short(name) if len(model.classes) <= MOST_IN_A_LEGEND else None,
        )
        x, y = plane.points[plane.labels == code].T
        axes.scatter(x, y, s=14, marker=marker(code), color=tint, alpha=0.45, lw=0, label=label)
        x, y = plane.prototypes[model.prototype_classes == code].T
        axes.scatter(x, y, s=170, marker="*", color=tint, edgecolors=INK, lw=0.7, zorder=3)
    axes.scatter([], [], s=120, marker="*", color="white", edgecolors=INK, label="prototype")
    x, y = plane.prototypes[model.undecided].T
    axes.scatter(x, y, s=260, marker="s", facecolors="none", edgecolors=INK, zorder=4, label="undecided")
    for number, (across, up) in enumerate(
        plane.prototypes if len(plane.prototypes) <= _MOST_NUMBERED_PROTOTYPES else [], start=1
    ):
        axes.annotate(str(number), (across, up), xytext=(8, 7), textcoords="offset points", weight="bold", zorder=5)
    axes.set(xticks=[], yticks=[])
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), labelspacing=1.1)
    return axes


def relevance_profiles(bundle: Bundle, relevances: Floats, names: list[str]) -> Axes:
    model, named = bundle.model, len(names) <= _MOST_NAMED_FEATURES
    axes = new_axes("" if named else "Feature, in training order", "Relevance (1 is average)", (9.0, 3.8))
    axes.axhline(1, color=MUTED, ls=":")
    for code, name in enumerate(model.classes):
        profile = len(names) * relevances[model.prototype_classes == code].mean(axis=0)
        axes.plot(
            profile,
            marker="o" if named else "",
            ms=3,
            lw=1,
            color=colour(code, model.positive),
            label=short(name),
        )
    if named:
        axes.set_xticks(
            np.arange(len(names)),
            [short(name) for name in names],
            rotation=55,
            ha="right",
            rotation_mode="anchor",
        )
    axes.set_ylim(bottom=0)
    if len(model.classes) <= MOST_IN_A_LEGEND:
        legend_above(axes)
    return axes
