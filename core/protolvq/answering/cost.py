"""How much work an answer takes, counted in arithmetic operations or their like."""

from protolvq.answering.query import Query
from protolvq.answering.target import Target
from protolvq.kinds.inputs import find_kind

# Steps that run in Python count as many operations of NumPy's. The figures are rough,
# and come from timing replies of each sort.
_PER_REPLY_ROW = 2000
_PER_CLASS = 250
_PER_TEXT_CELL = 1000
_PER_EXPLANATION = 40_000
_PER_EXPLAINED_FEATURE = 25
_PER_PARTIAL_ROW = 500_000
_PER_PAIR_OF_PROTOTYPES = 500


def has_known_cost(query: Query, target: Target) -> bool:
    """Tell whether `cost_per_row` covers the measuring of this query's objects.

    The work on a series, a sequence or a spectrum depends on the object itself.
    """
    space = target.receiver(query.kind())
    return space.has_fixed_cost or find_kind(space.kind).is_table


def cost_per_row(query: Query, target: Target) -> float:
    """Estimate the operations that it takes to read, answer and write one object."""
    model = target.bundle.model
    n_features = len(target.bundle.feature_names or ())
    n_prototypes = len(model.prototype_classes)

    cost: float = _PER_REPLY_ROW + _PER_CLASS * len(model.classes)
    cost += n_prototypes * n_features
    cost += model.assignment.cost(n_prototypes, len(model.classes))
    if find_kind(model.input_space.kind).has_text_cells:
        rows = query.rows()
        cells_per_row = sum(map(len, rows)) / max(len(rows), 1)
        cost += _PER_TEXT_CELL * cells_per_row
    if query.explain:
        cost += _PER_EXPLANATION + _PER_EXPLAINED_FEATURE * n_features
    if query.partial:
        cost += _PER_PARTIAL_ROW + _PER_PAIR_OF_PROTOTYPES * n_prototypes**2
    return cost
