"""The template environment. Everything is escaped."""

from jinja2 import Environment, PackageLoader, StrictUndefined
from protolvq.evaluation.report_types import Figure


def _percent(value: float | None) -> str:
    if value is None:
        return "n/a"
    # Rounding must not turn "nearly all" into "all".
    if 0 < value < 0.0005 or 0.9995 <= value < 1:
        return "<0.1%" if value < 0.5 else ">99.9%"
    return f"{value:.1%}"


def _decimal(value: float | None) -> str:
    return "n/a" if value is None else f"{value:.3f}"


def _interval(figure: Figure, as_percent: bool = True) -> str:
    show = _percent if as_percent else _decimal
    return "" if figure.low is None else f"{show(figure.low)} to {show(figure.high)}"


_templates = Environment(
    loader=PackageLoader("protolvq_service.pages"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters |= {"percent": _percent, "decimal": _decimal, "interval": _interval}


def render(template: str, **values: object) -> str:
    return _templates.get_template(template).render(**values)
