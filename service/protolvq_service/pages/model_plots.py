"""Plots of a model itself: where its prototypes lie, what they look like, and which features they heed."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from protolvq.dataset.arrays import Floats
from protolvq.measures.description import Spectra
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

_MOST_NUMBERED_PROTOTYPES = 32
_MOST_NUMBERED_CLASSES = 40
_MOST_PROFILES = 4
_MOST_TRACED_CLASSES, _MOST_CURVES, _MOST_CHANNELS, _MOST_POINTS = 16, 16, 4, 300
# As shares of the plot's sides.
_LABEL_GAP = 0.045
_LABEL_SHIFTS = np.array(
    [
        (ring * np.cos(turn), ring * np.sin(turn))
        for ring in (1, 2, 3)
        for turn in range(1, 7)
    ]
)


def _number(axes: Axes, places: Floats) -> None:
    """Write 1, 2, ... beside the places, each on the nearest spot that is still free."""
    low, high = np.array([axes.get_xlim(), axes.get_ylim()]).T
    scaled = (places - low) / (high - low)
    taken = scaled
    for number, place in enumerate(scaled, start=1):
        spots = np.clip(place + _LABEL_GAP * _LABEL_SHIFTS, 0.02, 0.98)
        room = np.linalg.norm(spots[:, None] - taken, axis=2).min(axis=1)
        spot = spots[np.minimum(room, _LABEL_GAP).round(4).argmax()]
        taken = np.vstack([taken, spot])
        axes.plot(
            *np.transpose([place, spot]),
            color=INK,
            lw=0.5,
            transform=axes.transAxes,
            zorder=2,
        )
        label = axes.text(
            spot[0],
            spot[1],
            str(number),
            transform=axes.transAxes,
            ha="center",
            va="center",
            size=9,
            zorder=5,
        )
        label.set(
            weight="bold",
            bbox={
                "boxstyle": "round,pad=0.1",
                "facecolor": "white",
                "alpha": 0.85,
                "lw": 0,
            },
        )


def data_map(bundle: Bundle, axis_shares: tuple[float, float] | None) -> Plot:
    """Objects and prototypes in a plane. Few prototypes are numbered; with many classes, the classes are."""
    axes, model, plane = (
        new_axes("", "", (5.2, 4.2)),
        bundle.model,
        bundle.evidence.data_map,
    )
    many, legend = len(model.classes) > MOST_COLOURS, []
    star = 60 if len(plane.prototypes) > _MOST_NUMBERED_PROTOTYPES else 130
    for code, name in enumerate(model.classes):
        tint, (shape, sign) = colour(code, model.positive), marker(code)
        x, y = plane.points[plane.labels == code].T
        axes.scatter(x, y, s=13, marker=shape, color=tint, alpha=0.5, lw=0)
        x, y = plane.prototypes[model.prototype_classes == code].T
        axes.scatter(
            x, y, s=star, marker="*", color=tint, edgecolors=INK, lw=0.6, zorder=3
        )
        legend.append(Key(f"{code + 1}: {name}" if many else name, tint, sign))
    x, y = plane.prototypes[model.undecided].T
    axes.scatter(
        x,
        y,
        s=1.3 * star,
        marker="s",
        facecolors="none",
        edgecolors=INK,
        lw=0.7,
        zorder=4,
    )
    if len(model.classes) > _MOST_NUMBERED_CLASSES:
        legend = []
    elif many:
        _number(
            axes,
            np.array(
                [np.median(plane.prototypes[own], axis=0) for own in model.class_slices]
            ),
        )
    elif len(plane.prototypes) <= _MOST_NUMBERED_PROTOTYPES:
        _number(axes, plane.prototypes)
    axes.set(xticks=[], yticks=[])
    if axis_shares is not None:
        axes.set_xlabel(f"First direction ({axis_shares[0]:.0%} of the measure)")
        axes.set_ylabel(f"Second direction ({axis_shares[1]:.0%} of the measure)")
    return finish(
        axes,
        [
            *legend,
            Key("prototype", INK, "☆"),
            *([Key("undecided", INK, "□")] if len(x) else []),
        ],
    )


def relevance_profiles(
    model: Model, relevances: Floats, spectra: Spectra | None
) -> Plot:
    """Every feature's relevance, in the order of the features: for each class, unless they agree or are many."""
    profiles = relevances.shape[1] * np.array(
        [relevances[own].mean(axis=0) for own in model.class_slices]
    )
    legend = [
        Key(name, colour(code, model.positive))
        for code, name in enumerate(model.classes)
    ]
    if len(profiles) > _MOST_PROFILES or np.allclose(profiles, profiles[0]):
        profiles, legend = (
            profiles.mean(axis=0, keepdims=True),
            [Key("all classes", COOL)],
        )
    axes = new_axes(
        "m/z" if spectra else "Feature, in training order", "Relevance (1 is average)"
    )
    places = spectra.peaks if spectra else np.arange(profiles.shape[1]) + 1
    axes.axhline(1, color=MUTED, ls=":")
    for profile, key in zip(profiles, legend, strict=True):
        axes.plot(
            places,
            profile,
            marker="o" * (len(profile) <= 40),
            ms=3,
            lw=1,
            color=key.colour,
        )
    axes.locator_params(axis="x", integer=True)
    axes.set_ylim(bottom=0)
    return finish(axes, [*legend, Key("average", MUTED, "╍")])


def leading_channels(
    curves: list[Floats], names: list[str] | None, markers: Sequence[Finding]
) -> dict[int, str]:
    """Give the places and names of the channels to draw, those that matter most first."""
    count = len(curves[0]) if curves else 0
    names = (
        names
        if names and len(names) == count
        else [str(number + 1) for number in range(count)]
    )
    rank = {each.name: place for place, each in enumerate(markers)}
    order = sorted(
        range(count),
        key=lambda channel: rank.get(f"channel {names[channel]}", len(rank)),
    )
    return {channel: names[channel] for channel in order[:_MOST_CHANNELS]}


def traces(model: Model, curves: list[Floats], channels: list[int]) -> dict[str, Plot]:
    """For each class, its prototypes' curves in front of all others. Channels stand one above the other."""
    if not curves:
        return {}
    shown = [curve[channels] for curve in curves]
    points = np.concatenate(shown, axis=1)
    low, span, offsets = (
        np.nanmin(points, axis=1)[:, None],
        np.ones((1, 1)),
        np.zeros((1, 1)),
    )
    if len(points) > 1:
        span = np.maximum(np.nanmax(points, axis=1)[:, None] - low, 1e-12) / 0.9
        offsets = -np.arange(1, len(points) + 1)[:, None] - 0.45 - low / span
    lines = [
        [_thinned(channel) for channel in curve / span + offsets] for curve in shown
    ]
    plots = {}
    for code, (name, own) in enumerate(
        zip(model.classes[:_MOST_TRACED_CLASSES], model.class_slices, strict=False)
    ):
        axes = new_axes(
            "Point in the series",
            "Value" if len(points) == 1 else "Channel",
            (4.4, 2.4),
        )
        others = lines[: own.start] + lines[own.start + len(lines[own]) :]
        # One curve in the background for every so many: all of them would make the page heavy and no clearer.
        background = others[:: len(others) // _MOST_CURVES + 1]
        for some, tint in (
            (background, PALE),
            (lines[own][:_MOST_CURVES], colour(code, model.positive)),
        ):
            axes.add_collection(
                LineCollection(
                    [line for curve in some for line in curve], colors=tint, lw=0.9
                )
            )
        axes.autoscale_view()
        if len(points) > 1:
            axes.set_yticks(
                -np.arange(1, len(points) + 1),
                [str(channel + 1) for channel in channels],
            )
        plots[name] = finish(
            axes, [Key(name, colour(code, model.positive)), Key("other classes", PALE)]
        )
    return plots


def _thinned(values: Floats) -> Floats:
    """Points x (position, value). A long curve keeps the lowest and highest of each stretch, so no peak is lost."""
    kept = np.flatnonzero(np.isfinite(values))
    if len(kept) > _MOST_POINTS:
        stretches = np.array_split(kept, _MOST_POINTS // 2)
        kept = np.unique(
            [each[[values[each].argmin(), values[each].argmax()]] for each in stretches]
        )
    return np.column_stack([kept + 1, values[kept]])
