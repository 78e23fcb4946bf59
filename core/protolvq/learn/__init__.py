"""From options to a model: selection on inner folds, calibration and checks.

`recipe.train` is the way in. `selection.py` chooses among an algorithm's candidates,
with `inner_folds.py` to try them and `choice.py` to judge them.
"""
