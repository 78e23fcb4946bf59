"""How held-out objects fared when measured one prototype at a time."""

from pydantic import Field

from protolvq.model.evidence.operating_point import OperatingPoint
from protolvq.stored import Figures


class MeasuredPoint(Figures):
    """Held-out figures with a limit on the number of measurements.

    Measuring stops once the label is settled, or else at `measured` prototypes.
    """

    measured: int
    accuracy: float
    settled: float = Field(
        description="The share of objects whose label was settled by then"
    )


class EarlyStopping(Figures):
    """Measuring until the label is settled, against measuring every prototype.

    The figures are of a sample of held-out objects.
    """

    n: int
    mean_measured: float
    accuracy: float
    complete_accuracy: float = Field(
        description="Of the same objects, from complete rows"
    )
    same_label: float


class Stopping(Figures):
    """The figures of early stopping, as they are stored with a model.

    When a label is settled depends on the threshold, so they hold only at
    `operating_point`.
    """

    operating_point: OperatingPoint | None
    summary: EarlyStopping
    points: list[MeasuredPoint]
