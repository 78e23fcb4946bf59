"""Plots over m/z: spectra and relevances, in lanes below the masses of named peaks.

Each is drawn twice, for the width of a page and for that of a phone.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike
from protolvq.dataset.arrays import Floats
from protolvq.measures.description import Description
from protolvq.model.rule import Model

from protolvq_service.pages.canvas import (
    INK,
    MUTED,
    PAGE_WIDTH,
    PALE,
    Key,
    Plot,
    across_the_page,
    colour,
    new_axes,
)
from protolvq_service.pages.model_plots import class_profiles

_MOST_CLASSES = 12
_MOST_NAMED = 8
_POINTS_PER_INCH = 72

# In inches. The margins are fixed, so that a mass has one place in all plots of a page.
_LEFT = 0.42
_RIGHT = 0.26
_ABOVE = 0.34
_BELOW = 0.26
_LEADER = 0.16
_DIGIT = 0.085
_LINE = 0.17
_REPORT_LANE = 1.1
# A patient's page must fit one sheet, so its lanes share this height.
_PATIENTS_LANES = 1.5
# The share of its lane that the tallest peak fills.
_FILLED = 0.86

PATIENTS_ASPECT = (_ABOVE + _PATIENTS_LANES + _BELOW) / PAGE_WIDTH
"""The height of a patient's plot on a page, as a share of its width."""

# Where the highest mass is not this many times the lowest, the axis is linear.
_LOGARITHMIC_FROM = 3
# The leading digits of ticks, the roundest first.
_ROUND = (1, 5, 2, 3, 7, 1.5, 4, 6, 8, 2.5)


class Masses(NamedTuple):
    """The masses that a plot spans, and those that it points out.

    Attributes
    ----------
    axis : ndarray
        The m/z of the points of a spectrum.
    named : dict
        From a peak's m/z as it is written to the number, the most important first.
    """

    axis: Floats
    named: dict[str, float]


def masses_of(description: Description, names: Iterable[str]) -> Masses:
    """Find the peaks that have these names."""
    spectra = description.spectra
    assert spectra is not None
    mass_of = dict(zip(description.relevance_names or [], spectra.peaks, strict=True))
    named = {name.removeprefix("m/z "): float(mass_of[name]) for name in names}
    return Masses(spectra.mz, named)


def class_spectra(model: Model, description: Description, names: list[str]) -> Plot:
    """Draw each class's mean spectrum, with the peaks of these `names`.

    All peaks of a panel or a card are marked.
    """
    spectra = description.spectra
    assert spectra is not None
    masses = masses_of(description, names)
    keys = [
        Key(name, colour(code, model.positive))
        for code, name in enumerate(model.classes[:_MOST_CLASSES])
    ]
    marked = Key("a peak that the model uses", INK, "▼")
    if not model.picks_markers:
        marked = marked._replace(name="a peak listed above")
    return _spectra(spectra.means[:_MOST_CLASSES], keys, masses, marked, _REPORT_LANE)


def patients_spectra(curves: ArrayLike, keys: Sequence[Key], masses: Masses) -> Plot:
    """Draw a patient's spectrum above those of the nearest cases, or of class means."""
    marked = Key("a peak listed above", INK, "▼")
    return _spectra(curves, keys, masses, marked, _PATIENTS_LANES / len(keys))


def _spectra(
    curves: ArrayLike, keys: Sequence[Key], masses: Masses, marked: Key, lane: float
) -> Plot:
    """Draw spectra on one scale, with a sign above each of the named peaks."""
    heights = _in_lanes(curves, tallest=np.max(curves))
    peaks = np.array(list(masses.named.values()))
    # A peak's top can lie on either neighbour of its mass.
    places = np.searchsorted(masses.axis, peaks)
    around = (places[:, None] + np.arange(-1, 2)).clip(0, len(masses.axis) - 1)

    def draw(axes: Axes) -> None:
        for place, (curve, key) in enumerate(zip(heights, keys, strict=True)):
            axes.plot(masses.axis, curve - place, color=key.colour, lw=0.6)
            tops = curve[around].max(axis=1) - place
            axes.plot(peaks, tops + 0.04 / lane, "v", color=marked.colour, ms=2.5)
        axes.set(yticks=[], ylabel="Root of height")

    legend = [*keys, marked] if masses.named else keys
    return _over_masses(draw, masses, len(keys), lane, legend)


def peak_relevances(model: Model, description: Description) -> Plot:
    """Draw each peak's relevance as a stroke, and name the highest."""
    spectra = description.spectra
    assert spectra is not None
    assert description.relevances is not None
    profiles, keys = class_profiles(model, description.relevances)
    highest = profiles.max(axis=0)
    # Rounded, the peaks of a flat profile do not exceed their average.
    n_named = min(_MOST_NAMED, int((highest.round(2) > 1).sum()))
    leading = np.argsort(-highest, kind="stable")[:n_named]
    names = description.relevance_names or []
    masses = masses_of(description, [names[place] for place in leading])

    tallest = highest.max()
    lane = _REPORT_LANE if len(keys) > 1 else 1.6 * _REPORT_LANE
    ticks = _spaced(
        _round_numbers(1, max(tallest, 1)),
        place_of=lambda tick: lane * float(_in_lanes(tick, tallest)),
        room=_LINE,
    )
    levels = _in_lanes(ticks, tallest)
    average = float(_in_lanes(1, tallest))
    heights = _in_lanes(profiles, tallest)

    def draw(axes: Axes) -> None:
        for place, (tops, key) in enumerate(zip(heights, keys, strict=True)):
            # One broken line makes a far smaller image than a line for each stroke.
            feet = np.zeros_like(tops)
            breaks = np.full_like(tops, np.nan)
            strokes = np.column_stack([feet, tops, breaks]).ravel() - place
            axes.plot(spectra.peaks.repeat(3), strokes, color=key.colour, lw=0.8)
            axes.axhline(average - place, color=MUTED, ls=":", lw=1)
        in_all_lanes = np.concatenate([levels - place for place in range(len(keys))])
        axes.set_yticks(in_all_lanes, [f"{tick:g}" for tick in ticks] * len(keys))

    legend = [*keys, Key("average", MUTED, "╍")]
    return _over_masses(draw, masses, len(keys), lane, legend)


def _in_lanes(values: ArrayLike, tallest: float) -> Floats:
    """Give shares of a lane by square roots, so that small values stay visible."""
    shares = np.clip(values, 0, None) / (tallest if tallest > 0 else 1)
    return np.asarray(_FILLED * np.sqrt(shares))


def _over_masses(
    draw: Callable[[Axes], None],
    masses: Masses,
    n_lanes: int,
    lane: float,
    legend: Sequence[Key],
) -> Plot:
    """Frame what `draw` puts in lanes: the first from 0 to 1, the next from -1 to 0."""
    height = _ABOVE + n_lanes * lane + _BELOW

    def at_width(width: float) -> Axes:
        axes = new_axes("", "", size=(width, height))
        length = width - _LEFT - _RIGHT
        axes.set_position(
            (_LEFT / width, _BELOW / height, length / width, n_lanes * lane / height)
        )
        draw(axes)
        axes.set_ylim(1 - n_lanes, 1)
        _mass_axis(axes, masses.axis, length)
        _name_peaks(axes, masses.named, length, n_lanes * lane)
        return axes

    return across_the_page(at_width, legend)


def _mass_axis(axes: Axes, axis: Floats, length: float) -> None:
    """Set the scale and the ticks of an axis of m/z that is `length` inches long."""
    low = float(axis[0])
    high = float(axis[-1])
    room = _DIGIT * (len(f"{high:.0f}") + 2)
    is_wide = high >= _LOGARITHMIC_FROM * low
    if low > 0 and is_wide:
        # Peaks widen with their mass, so this gives each about the same room.
        axes.set_xscale("log")
        axes.set_xlim(low / 1.01, high * 1.01)
        ticks = _spaced(
            _round_numbers(*axes.get_xlim()),
            place_of=lambda tick: length * _share_of_axis(axes, tick),
            room=room,
        )
        axes.set_xticks(ticks, [f"{tick:.10g}" for tick in ticks])
        axes.minorticks_off()
    else:
        margin = 0.01 * (high - low)
        axes.set_xlim(low - margin, high + margin)
        axes.locator_params(axis="x", nbins=int(length / (1.5 * room)))
        axes.ticklabel_format(axis="x", style="plain", useOffset=False)
    # Beside the named masses it takes no line of its own.
    to_corner = (-_POINTS_PER_INCH * (_LEFT - 0.02), _POINTS_PER_INCH * _LEADER)
    axes.annotate("m/z", (0, 1), to_corner, "axes fraction", "offset points", size=9)


def _share_of_axis(axes: Axes, mass: float) -> float:
    to_shares = axes.get_xaxis_transform() + axes.transAxes.inverted()
    return float(to_shares.transform((mass, 0))[0])


def _round_numbers(low: float, high: float) -> list[float]:
    """List the round numbers from `low` to `high`, the roundest first."""
    powers = range(int(np.floor(np.log10(low))), int(np.log10(high)) + 1)
    numbers = [digits * 10.0**power for digits in _ROUND for power in powers]
    return [number for number in numbers if low <= number <= high]


def _spaced(
    ticks: Iterable[float], place_of: Callable[[float], float], room: float
) -> list[float]:
    """Keep each tick that leaves `room` to all that were kept before it."""
    kept: dict[float, float] = {}
    for tick in ticks:
        place = place_of(tick)
        if all(abs(place - other) >= room for other in kept.values()):
            kept[tick] = place
    return sorted(kept)


def _name_peaks(
    axes: Axes, named: Mapping[str, float], length: float, height: float
) -> None:
    """Write as many leading masses as fit above the plot, with a line to each peak."""
    if not named:
        return
    room = _DIGIT * (max(map(len, named)) + 1) / length
    n_fitting = min(_MOST_NAMED, int(1 / room))
    leading = list(named)[:n_fitting]
    texts = sorted(leading, key=named.__getitem__)
    places = np.array([_share_of_axis(axes, named[text]) for text in texts])
    spots = _spread(places, room)
    top = 1 + _LEADER / height
    for text, place, spot in zip(texts, places, spots, strict=True):
        axes.axvline(named[text], color=PALE, lw=1, zorder=0)
        axes.plot(
            [place, spot],
            [1, top - 0.03 / height],
            color=MUTED,
            lw=0.7,
            transform=axes.transAxes,
            clip_on=False,
        )
        label = axes.text(spot, top, text, size=9, transform=axes.transAxes)
        label.set(ha="center", weight="bold" if text == leading[0] else "normal")


def _spread(places: Floats, room: float) -> Floats:
    """Move ascending places from 0 to 1 apart, until each has this much room."""
    # Less the room of those before it, a place need only be above the previous one.
    taken = room * np.arange(len(places))
    free = places - taken
    pushed_right = np.maximum.accumulate(free)
    pushed_left = np.minimum.accumulate(free[::-1])[::-1]
    between = (pushed_right + pushed_left) / 2
    return np.asarray(between.clip(room / 2, 1 - room / 2 - taken[-1]) + taken)
