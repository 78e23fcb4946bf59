"""GLVQ and its relatives: SNG, GMLVQ and relational GLVQ."""
