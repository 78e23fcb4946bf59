"""Labelled objects: arrays, ids, labels, checks and folds."""
