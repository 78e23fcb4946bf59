"""A made-up kind of input, as it would stand in its folder: each object is a colour
such as {"hex": "#aa3300"}.
"""

from dataclasses import dataclass

import numpy as np
from protolvq.dataset.objects import Dataset
from protolvq.kinds.base import Kind
from protolvq.measures.description import Admitted
from protolvq.measures.encoding import Encoding
from protolvq.measures.families import panel_unless
from protolvq.measures.table import TableCohort

CHANNELS = ["red", "green", "blue"]


def as_rows(codes):
    return np.array(
        [list(bytes.fromhex(code.removeprefix("#"))) for code in codes], float
    )


@dataclass(frozen=True, eq=False)
class Channels(Encoding, tag="colours"):
    kind = "colours"

    def admit(self, objects, names):
        return Admitted(objects.values, {}, [])

    def as_object(self, row):
        return dict(zip(CHANNELS, row.tolist(), strict=True))


class ColourKind(Kind):
    name = "colours"

    def from_rows(self, rows, ids, columns, wanted):
        return Dataset(self.name, as_rows(row["hex"] for row in rows), ids, CHANNELS)

    def cohort(self, objects, labelling, options):
        rows, metric = np.arange(len(objects.values)), options.metric or "manhattan"
        return TableCohort(
            objects.values,
            rows,
            *labelling,
            metric,
            Channels(CHANNELS),
            families=panel_unless(options.metric),
        )


KIND = ColourKind()
