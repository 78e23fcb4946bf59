"""One patient's own values, as they are written on the patient's page.

All come from the request. Only their order comes from the model, and that is the
order of its report, which any key may read.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from protolvq.answering.answers import Answers
from protolvq.kinds.sequences.measures import Kmers
from protolvq.kinds.sequences.space import SequenceSpace
from protolvq.kinds.series.explanation import part_names, stretches
from protolvq.kinds.series.space import SeriesSpace
from protolvq.kinds.series.traces import channel_names
from protolvq.kinds.spectra.space import SpectrumSpace
from protolvq.measures.table import TableSpace

from protolvq_service.pages.fields import Field
from protolvq_service.pages.wording import counted, given, marker_value


class Name(NamedTuple):
    """What a value is of. A covariate may be called like a marker."""

    marker: str
    is_covariate: bool = False


def own_values(
    answers: Answers, fields: Sequence[Field], leading: Sequence[str]
) -> dict[Name, str]:
    """Write the first object's values: the covariates, `leading` markers, the rest.

    A sequence has no list of markers, so it gives only the `leading` ones.
    """
    written = {
        Name(field.column.name, field.is_covariate): _field_text(field)
        for field in fields
    }
    for marker, text in _of_sample(answers, leading).items():
        written[Name(marker)] = text

    ranks = {marker: rank for rank, marker in enumerate(dict.fromkeys(leading))}

    def rank_of(name: Name) -> int:
        return -1 if name.is_covariate else ranks.get(name.marker, len(ranks))

    return {name: written[name] for name in sorted(written, key=rank_of)}


def _field_text(field: Field) -> str:
    """Write a number with its unit, and a code with its meaning."""
    if field.value is None:
        return "missing"
    if isinstance(field.value, str):
        return field.value
    number = given(field.value)
    for listed in field.column.values:
        if listed.meaning and listed.code == number:
            return f"{number} ({listed.meaning})"
    return f"{number} {field.column.unit}" if field.column.unit else number


def _of_sample(answers: Answers, leading: Sequence[str]) -> dict[str, str]:
    """Write the values of a kind of input that has no fields."""
    space = answers.target.bundle.model.input_space
    names = answers.target.names
    if answers.values is None:
        return {}
    sample = answers.values[:1]
    if isinstance(space, SpectrumSpace):
        peaks = zip(
            space.marker_names(names), space.marker_table(sample)[0], strict=True
        )
        return {peak: marker_value(float(value), space.kind) for peak, value in peaks}
    if isinstance(space, SeriesSpace):
        return _of_series(sample[0], names.features, leading)
    if isinstance(space, SequenceSpace):
        return _of_sequence(answers, space, leading)
    if isinstance(space, TableSpace) and space.kind == "abundances":
        return _of_taxa(space, sample[0], leading)
    return {}


def _of_series(
    series: np.ndarray, features: list[str] | None, leading: Sequence[str]
) -> dict[str, str]:
    """Write the range of each channel, and of the `leading` stretches of a lone one."""
    n_channels, n_points = series.shape
    length = counted(n_points, "point")
    written = {}
    for name, points in zip(channel_names(features, n_channels), series, strict=True):
        title = f"channel {name}" if n_channels > 1 else "the whole series"
        written[title] = f"{length}, {_span(points)}"
    if n_channels == 1:
        for name, (start, end) in zip(
            part_names(n_points, []), stretches(n_points), strict=True
        ):
            if name in leading:
                written[name] = _span(series[0, start:end])
    return written


def _span(points: np.ndarray) -> str:
    known = points[~np.isnan(points)]
    if not len(known):
        return "missing"
    span = f"{given(known.min())} to {given(known.max())}"
    n_missing = len(points) - len(known)
    return f"{span}, {n_missing:,} missing" if n_missing else span


def _of_sequence(
    answers: Answers, space: SequenceSpace, leading: Sequence[str]
) -> dict[str, str]:
    """Write each locus's letter or allele. A word's name says itself if it is there."""
    if isinstance(space.metric, Kmers):
        return {}
    assert answers.values is not None
    names = answers.target.names
    sample = answers.values[:1]
    loci = list(leading)
    if not isinstance(sample[0], str):
        loci += space.loci(names)
    alleles = space.levels(sample, loci, names)
    texts = [allele or "missing" for (allele,) in alleles]
    return dict(zip(loci, texts, strict=True))


def _of_taxa(
    space: TableSpace, shares: np.ndarray, leading: Sequence[str]
) -> dict[str, str]:
    """Write the shares of the taxa that count, the largest first.

    An absent taxon is listed only if it is among the `leading` ones.
    """
    taxa = space.encoding.names
    places = range(len(taxa)) if space.compared is None else space.compared.tolist()
    wanted = set(leading)
    listed = [place for place in places if shares[place] > 0 or taxa[place] in wanted]
    listed.sort(key=lambda place: -shares[place])
    return {
        taxa[place]: marker_value(float(shares[place]), space.kind) for place in listed
    }
