"""Why a series is nearer to one prototype than to another."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
from pydantic import JsonValue

from protolvq.dataset.arrays import Floats
from protolvq.kinds.series.traces import filled
from protolvq.measures.base import object_array
from protolvq.measures.description import FeatureTerm, leading_terms

_STRETCHES = 10
_MOST_CHANNELS_TRIED = 16
_MOST_POINTS_SHOWN = 1000


def as_json(series: Floats) -> JsonValue:
    """Give a series as a request holds it: a list of numbers, or a list of channels."""
    values: JsonValue = (series[0] if len(series) == 1 else series).tolist()
    return values


def trace(role: str, name: str | None, series: Floats) -> JsonValue:
    """Give a series for drawing. Of a long one, every `step`-th point is kept."""
    step = -(-series.shape[1] // _MOST_POINTS_SHOWN)
    return {"role": role, "id": name, "step": step, "values": as_json(filled(series)[:, ::step])}


def telling_parts(series: Floats, channels: list[str], lead: Callable[[np.ndarray], Floats]) -> list[FeatureTerm]:
    """Straighten each stretch in turn, then flatten each channel, and see how much of the label's `lead` is lost."""
    series = filled(series)
    length, variants = series.shape[1], {}
    for start, end in pairwise(np.unique(np.linspace(0, length, _STRETCHES + 1).astype(int)).tolist()):
        before, after = series[:, max(start - 1, 0)], series[:, min(end, length - 1)]
        variants[f"points {start + 1}-{end}"] = variant = series.copy()
        variant[:, start:end] = np.linspace(before, after, end - start + 2, axis=1)[:, 1:-1]
    for channel, name in enumerate(channels if 1 < len(channels) <= _MOST_CHANNELS_TRIED else ()):
        variants[f"channel {name}"] = variant = series.copy()
        variant[channel] = series[channel].mean()
    leads = lead(object_array([series, *variants.values()]))
    losses = leads[0] - leads[1:]
    return leading_terms(list(variants), np.abs(losses) / (np.abs(losses).sum() or 1.0), losses)
