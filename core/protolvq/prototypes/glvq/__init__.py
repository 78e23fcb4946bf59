"""GLVQ and its relatives: SNG, GMLVQ and relational GLVQ.

`free` trains those whose prototypes are vectors, and `relational` the one that needs
only dissimilarities. Both descend on the cost in `kernels`. docs/family.md has the
method.
"""
