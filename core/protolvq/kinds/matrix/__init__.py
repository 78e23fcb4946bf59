"""Dissimilarities that the caller measured."""
