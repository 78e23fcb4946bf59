"""From options to a model: selection on inner folds, calibration and checks."""

from protolvq.spaces.matrix import matrix_cohort
from protolvq.spaces.vectors import vector_cohort
from protolvq.training.recipe import Recipe, check_recipe, train

__all__ = ["Recipe", "check_recipe", "matrix_cohort", "train", "vector_cohort"]
