"""The template environment. Everything is escaped."""

from jinja2 import Environment, PackageLoader, StrictUndefined
from protolvq.evaluation.overlap_warnings import training_overlap
from protolvq.kinds.table import KINDS

from protolvq_service.intake.form_fields import FIELDS
from protolvq_service.pages import form_words, wording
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
    training_overlap,
    form_words.in_forms_words,
    wording.as_text,
    wording.counted,
    wording.decimal,
    wording.given,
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
    wording.threshold_beside,
    wording.threshold_remark,
    wording.when,
)
_templates.filters |= {function.__name__: function for function in _FILTERS}
_templates.globals |= {
    "FIELDS": FIELDS,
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
