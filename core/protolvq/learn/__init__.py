"""From options to a model: selection on inner folds, calibration and checks."""
