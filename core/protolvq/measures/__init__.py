"""Dissimilarities, standard and learned, and the cohorts that algorithms read."""
