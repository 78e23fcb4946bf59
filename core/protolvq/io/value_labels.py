"""Other programs' value labels, as the values of a dictionary."""

from collections import Counter
from collections.abc import Mapping

from protolvq.dataset.decoding import value_key
from protolvq.dataset.dictionary import Value


def labelled_values(labels: Mapping[str, str]) -> tuple[Value, ...]:
    """Give each code with its label as its meaning.

    A model calls a value by its meaning. So a label that several codes share is
    followed by each one's own.

    Examples
    --------
    >>> values = labelled_values({"1": "No", "8": "Other", "9": "other"})
    >>> [value.name for value in values]
    ['No', 'Other (code 8)', 'other (code 9)']
    """
    values = []
    for code, label in labels.items():
        meaning = " ".join(label.split())
        values.append(Value(code, None if meaning in ("", code) else meaning))
    n_codes = Counter(value_key(value.name) for value in values)
    return tuple(
        value.with_code_shown()
        if value.meaning and n_codes[value_key(value.name)] > 1
        else value
        for value in values
    )
