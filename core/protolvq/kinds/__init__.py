"""A folder for each kind of input: its files, measures, checks and explanation."""
