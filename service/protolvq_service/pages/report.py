"""report.html."""

import matplotlib as mpl
import numpy as np
from protolvq.evaluation.report_types import Report
from protolvq.model.bundle import Bundle

from protolvq_service.pages import model_plots, report_plots
from protolvq_service.pages.canvas import STYLE, as_image, colour
from protolvq_service.pages.render import render
from protolvq_service.schemas.replies import ModelInfo


def _prototypes(bundle: Bundle) -> list[dict[str, object]]:
    model = bundle.model
    return [
        {
            "id": name,
            "label": model.classes[owner],
            "undecided": undecided,
            "shares": [
                (model.classes[code], float(shares[code]), colour(int(code), model.positive))
                for code in np.argsort(-shares, kind="stable")
            ],
        }
        for name, owner, shares, undecided in zip(
            bundle.prototype_ids, model.prototype_classes, model.fuzzy_labels, model.undecided, strict=True
        )
    ]


def render_report(info: ModelInfo, bundle: Bundle, report: Report | None) -> str:
    space, leading = bundle.model.input_space.describe(), []
    names = space.relevance_names or bundle.feature_names
    with mpl.rc_context(STYLE):
        plots = {"map": model_plots.data_map(bundle)}
        if space.relevances is not None and names:
            plots["relevance"] = model_plots.relevance_profiles(bundle, space.relevances, names)
            mean = len(names) * space.relevances.mean(axis=0)
            leading = [(names[j], float(mean[j])) for j in np.argsort(-mean, kind="stable")[:8]]
        if report is not None:
            drawn = (
                report_plots.roc,
                report_plots.calibration,
                report_plots.scores,
                report_plots.error_coverage,
            )
            plots |= {plot.__name__: plot(report) for plot in drawn}
            if report.net_benefit:
                plots["decision_curve"] = report_plots.decision_curve(report)
    images = {name: as_image(axes) for name, axes in plots.items()}
    return render(
        "report.html",
        info=info,
        report=report,
        images=images,
        prototypes=_prototypes(bundle),
        leading=leading,
    )
