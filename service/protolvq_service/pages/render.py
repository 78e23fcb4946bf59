"""The template environment. Everything is escaped."""

from jinja2 import Environment, PackageLoader, StrictUndefined
from protolvq.kinds.table import KINDS

from protolvq_service.pages import wording
from protolvq_service.schemas.dictionary_table import dictionary_table

_templates = Environment(
    loader=PackageLoader("protolvq_service.pages"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_FILTERS = (
    wording.as_text,
    wording.counted,
    wording.decimal,
    wording.heading,
    wording.interval,
    wording.minute,
    wording.moment,
    wording.percent,
    wording.probability,
    wording.breakable,
    wording.marker_value,
    wording.short_names,
    wording.significant,
    wording.when,
)
_templates.filters |= {function.__name__: function for function in _FILTERS}
_templates.globals |= {
    "FILES": wording.FILES,
    "KINDS": KINDS,
    "PEAK_VALUE": wording.PEAK_VALUE,
    "dictionary_table": dictionary_table,
}


def render(template: str, **values: object) -> str:
    """Fill a template.

    A page's `home` is the relative address of `/`, which holds behind any proxy.
    """
    return _templates.get_template(template).render(**values)
