"""Hides the names of what training left out, from callers who may not train.

They may be patients' ids, or the names of files that hold those.
"""

from protolvq.evaluation.report_types import Report

from protolvq_service.schemas.replies import ModelInfo
from protolvq_service.store.mentions import without_quoted_names


def _warnings(warnings: list[str]) -> list[str]:
    return [
        without_quoted_names(text) if text.startswith("Left out") else text
        for text in warnings
    ]


def anonymous_info(info: ModelInfo) -> ModelInfo:
    """Give a version's summary without those names."""
    reading = info.reading
    if reading is not None:
        left_out = [without_quoted_names(note) for note in reading.left_out]
        reading = reading.model_copy(update={"left_out": left_out})
    update = {"warnings": _warnings(info.warnings), "reading": reading}
    return info.model_copy(update=update)


def anonymous_report(report: Report) -> Report:
    """Give a version's report without those names."""
    return report.model_copy(update={"warnings": _warnings(report.warnings)})
