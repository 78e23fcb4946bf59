"""Dissimilarities, standard and learned, and the training objects as the algorithms see them."""
