"""Plots of a model itself: its prototypes' places and curves, and its relevances."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from protolvq.dataset.arrays import Floats
from protolvq.model.bundle import Bundle
from protolvq.model.evidence.findings import Finding
from protolvq.model.rule import Model

from protolvq_service.pages.canvas import (
    COOL,
    INK,
    MOST_COLOURS,
    MUTED,
    PALE,
    Key,
    Plot,
    colour,
    finish,
    marker,
    new_axes,
)

# Beyond these numbers, a plot leaves out or sums up what would crowd it.
_MOST_NUMBERED_PROTOTYPES = 32
_MOST_NUMBERED_CLASSES = 40
_MOST_PROFILES = 4
_MOST_DOTTED_FEATURES = 40
_MOST_TRACED_CLASSES = 16
_MOST_CURVES = 16
_MOST_CHANNELS = 4
_MOST_POINTS = 300

# The room that a number needs, as a share of the plot's sides.
_LABEL_GAP = 0.06
# Where a number may stand, in such gaps from its point: six spots on three rings.
_LABEL_SHIFTS = np.array(
    [
        (ring * np.cos(angle), ring * np.sin(angle))
        for ring in (1, 2, 3)
        for angle in range(1, 7)
    ]
)
_LABEL_BOX = {"boxstyle": "round,pad=0.1", "facecolor": "white", "alpha": 0.85, "lw": 0}
# The share of its lane that a channel fills, where several are stacked.
_LANE_SHARE = 0.9


def data_map(bundle: Bundle, axis_shares: tuple[float, float] | None) -> Plot:
    """Draw objects and prototypes in a plane.

    Few prototypes are numbered. With many classes, the classes are.
    """
    model = bundle.model
    plane = bundle.evidence.data_map
    has_many_classes = len(model.classes) > MOST_COLOURS
    has_many_prototypes = len(plane.prototypes) > _MOST_NUMBERED_PROTOTYPES
    star_size = 60 if has_many_prototypes else 130
    axes = new_axes("", "", size=(4.4, 3.7))

    legend = []
    for code, name in enumerate(model.classes):
        tint = colour(code, model.positive)
        shape, sign = marker(code)
        x, y = plane.points[plane.labels == code].T
        axes.scatter(x, y, s=13, marker=shape, color=tint, alpha=0.5, lw=0)
        x, y = plane.prototypes[model.prototype_classes == code].T
        axes.scatter(
            x, y, s=star_size, marker="*", color=tint, edgecolors=INK, lw=0.6, zorder=3
        )
        title = f"{code + 1}: {name}" if has_many_classes else name
        legend.append(Key(title, tint, sign))
    undecided = plane.prototypes[model.undecided]
    _frame(axes, undecided, size=1.3 * star_size)

    if len(model.classes) > _MOST_NUMBERED_CLASSES:
        legend = []
    elif has_many_classes:
        by_class = [plane.prototypes[of_class] for of_class in model.class_slices]
        centres = [np.median(prototypes, axis=0) for prototypes in by_class]
        _number(axes, np.array(centres))
    elif not has_many_prototypes:
        _number(axes, plane.prototypes)

    axes.set(xticks=[], yticks=[])
    if axis_shares is not None:
        axes.set_xlabel(f"First direction ({axis_shares[0]:.0%} of the measure)")
        axes.set_ylabel(f"Second direction ({axis_shares[1]:.0%} of the measure)")
    legend.append(Key("prototype", INK, "☆"))
    if len(undecided):
        legend.append(Key("undecided", INK, "□"))
    return finish(axes, legend)


def _frame(axes: Axes, points: Floats, size: float) -> None:
    """Draw a square around each point."""
    x, y = points.T
    axes.scatter(
        x, y, s=size, marker="s", facecolors="none", edgecolors=INK, lw=0.7, zorder=4
    )


def _number(axes: Axes, points: Floats) -> None:
    """Write 1, 2, ... beside the points, each on the nearest spot that is free."""
    low, high = np.array([axes.get_xlim(), axes.get_ylim()]).T
    scaled = (points - low) / (high - low)
    taken = scaled
    for number, point in enumerate(scaled, start=1):
        spot = _free_spot(point, taken)
        taken = np.vstack([taken, spot])
        x, y = np.transpose([point, spot])
        axes.plot(x, y, color=INK, lw=0.5, transform=axes.transAxes, zorder=2)
        label = axes.text(
            spot[0],
            spot[1],
            str(number),
            transform=axes.transAxes,
            ha="center",
            va="center",
            zorder=5,
        )
        label.set(weight="bold", bbox=_LABEL_BOX)


def _free_spot(point: Floats, taken: Floats) -> Floats:
    """Give the first spot around a point with enough room, or else the roomiest."""
    spots = np.clip(point + _LABEL_GAP * _LABEL_SHIFTS, 0.02, 0.98)
    room = np.linalg.norm(spots[:, None] - taken, axis=2).min(axis=1)
    # Capped and rounded, all spots with enough room tie.
    useful_room = np.minimum(room, _LABEL_GAP).round(4)
    return np.asarray(spots[useful_room.argmax()])


def class_profiles(model: Model, relevances: Floats) -> tuple[Floats, list[Key]]:
    """Give each class's mean relevances, of which 1 is the average, and its key.

    Classes that agree or are many share one profile.
    """
    n_features = relevances.shape[1]
    means = [relevances[of_class].mean(axis=0) for of_class in model.class_slices]
    # Relevances add up to 1, so this makes their average 1.
    profiles = n_features * np.array(means)
    if len(profiles) > _MOST_PROFILES or np.allclose(profiles, profiles[0]):
        return profiles.mean(axis=0, keepdims=True), [Key("all classes", COOL)]
    keys = [
        Key(name, colour(code, model.positive))
        for code, name in enumerate(model.classes)
    ]
    return profiles, keys


def relevance_profiles(model: Model, relevances: Floats) -> Plot:
    """Draw every feature's relevance, in the order of the features."""
    profiles, legend = class_profiles(model, relevances)
    n_features = relevances.shape[1]
    places = np.arange(n_features) + 1
    dot = "o" if n_features <= _MOST_DOTTED_FEATURES else ""
    axes = new_axes("Feature, in training order", "Relevance (1 is average)")
    axes.axhline(1, color=MUTED, ls=":")
    for profile, key in zip(profiles, legend, strict=True):
        axes.plot(places, profile, marker=dot, ms=3, lw=1, color=key.colour)
    axes.locator_params(axis="x", integer=True)
    axes.set_ylim(bottom=0)
    return finish(axes, [*legend, Key("average", MUTED, "╍")])


def leading_channels(
    curves: list[Floats], names: list[str] | None, markers: Sequence[Finding]
) -> dict[int, str]:
    """Give the places and names of the channels to draw, the most important first."""
    n_channels = len(curves[0]) if curves else 0
    if not names or len(names) != n_channels:
        names = [str(channel + 1) for channel in range(n_channels)]
    rank_of = {finding.name: rank for rank, finding in enumerate(markers)}
    ranks = [rank_of.get(f"channel {name}", len(rank_of)) for name in names]
    order = sorted(range(n_channels), key=lambda channel: ranks[channel])
    return {channel: names[channel] for channel in order[:_MOST_CHANNELS]}


def traces(model: Model, curves: list[Floats], channels: list[int]) -> dict[str, Plot]:
    """Draw a plot for each class, with its prototypes' curves in front of the others.

    Each of `curves` is channels x points. The `channels` stand one above the other.
    """
    if not curves:
        return {}
    stacked = _stacked([curve[channels] for curve in curves])
    lines = [[_thinned(channel) for channel in curve] for curve in stacked]
    is_stacked = len(channels) > 1
    y_label = "Channel" if is_stacked else "Value"

    plots = {}
    for code, name in enumerate(model.classes[:_MOST_TRACED_CLASSES]):
        of_class = model.class_slices[code]
        own = lines[of_class]
        others = lines[: of_class.start] + lines[of_class.start + len(own) :]
        # One curve in the background for every so many: all of them would make the
        # page heavy and no clearer.
        step = len(others) // _MOST_CURVES + 1
        tint = colour(code, model.positive)

        axes = new_axes("Point in the series", y_label, size=(4.4, 2.4))
        _add_curves(axes, others[::step], PALE)
        _add_curves(axes, own[:_MOST_CURVES], tint)
        axes.autoscale_view()
        if is_stacked:
            lanes = -np.arange(1, len(channels) + 1)
            axes.set_yticks(lanes, [str(channel + 1) for channel in channels])
        plots[name] = finish(axes, [Key(name, tint), Key("other classes", PALE)])
    return plots


def _stacked(curves: list[Floats]) -> list[Floats]:
    """Scale several channels into lanes, the first around -1, the next around -2."""
    points = np.concatenate(curves, axis=1)
    n_channels = len(points)
    spans = np.ones((1, 1))
    offsets = np.zeros((1, 1))
    if n_channels > 1:
        low = np.nanmin(points, axis=1)[:, None]
        high = np.nanmax(points, axis=1)[:, None]
        spans = np.maximum(high - low, 1e-12) / _LANE_SHARE
        lanes = -np.arange(1, n_channels + 1)[:, None]
        offsets = lanes - _LANE_SHARE / 2 - low / spans
    return [curve / spans + offsets for curve in curves]


def _add_curves(axes: Axes, curves: list[list[Floats]], tint: str) -> None:
    """Draw curves, of which each has a line for every channel."""
    lines = [line for curve in curves for line in curve]
    axes.add_collection(LineCollection(lines, colors=tint, lw=0.9))


def _thinned(values: Floats) -> Floats:
    """Give a line as points x (position, value), without its gaps.

    A long one keeps the lowest and highest point of each stretch, so no peak is lost.
    """
    kept = np.flatnonzero(np.isfinite(values))
    if len(kept) > _MOST_POINTS:
        extremes = []
        for stretch in np.array_split(kept, _MOST_POINTS // 2):
            extremes.append(stretch[values[stretch].argmin()])
            extremes.append(stretch[values[stretch].argmax()])
        kept = np.unique(extremes)
    return np.column_stack([kept + 1, values[kept]])
