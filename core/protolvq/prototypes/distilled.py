"""The family of panels and cards. All its models on a cohort share one teacher."""

from collections.abc import Sequence
from dataclasses import dataclass

from protolvq.measures.cohort import MeasuredCohort
from protolvq.prototypes.candidates import FittedModel, ModelFamily
from protolvq.prototypes.card.model import CardSize, fit_card
from protolvq.prototypes.panel.lesson import prepare_lesson
from protolvq.prototypes.panel.search import fit_panels
from protolvq.prototypes.panel.sizes import PanelSize, panel_sizes
from protolvq.prototypes.table import CARD_MARKERS, CardParams, PanelParams
from protolvq.runtime.context import Runtime

# Where one of these scores best, an admitted candidate that is preferred to it must be
# within this many standard errors. See `learn/choice.py`.
_MARGIN = 0.25
# The teacher is calibrated, so a pupil's slope is expected within about this of 1.
_SLOPE_SD = 0.25


@dataclass(frozen=True)
class Setting:
    """A size of panel or card, and the names of the columns that it must hold."""

    size: PanelSize | CardSize
    required: tuple[str, ...]


def cards(params: CardParams, cohort: MeasuredCohort) -> ModelFamily:
    """Give the family of one card."""
    required = tuple(params.required_features or ())
    setting = Setting(CardSize(params.max_features), required)
    return ModelFamily(fit, [setting], overfits=True, slope_sd=_SLOPE_SD)


def panels(params: PanelParams, cohort: MeasuredCohort) -> ModelFamily:
    """Give the family of panels, in which the smallest is preferred.

    With two classes a card comes first, as the yardstick.
    """
    required = tuple(params.required_features or ())
    sizes: list[PanelSize | CardSize] = [*panel_sizes(params, cohort)]
    has_card = len(cohort.classes) == 2 and len(required) <= CARD_MARKERS
    if has_card:
        sizes.insert(0, CardSize(CARD_MARKERS))
    return ModelFamily(
        fit,
        [Setting(size, required) for size in sizes],
        margin=_MARGIN,
        is_pruned=True,
        overfits=True,
        slope_sd=_SLOPE_SD,
        has_yardstick=has_card,
    )


def fit(
    cohort: MeasuredCohort, settings: Sequence[Setting], runtime: Runtime
) -> list[FittedModel]:
    """Train a teacher, and from it a model for each setting."""
    lesson = prepare_lesson(cohort, settings[0].required, runtime)
    sizes = [setting.size for setting in settings]
    models: dict[PanelSize | CardSize, FittedModel] = {
        size: fit_card(lesson, size) for size in sizes if isinstance(size, CardSize)
    }
    of_panels = [size for size in sizes if isinstance(size, PanelSize)]
    if of_panels:
        models.update(zip(of_panels, fit_panels(lesson, of_panels), strict=True))
    return [models[size] for size in sizes]
