"""A folder for each kind of input: its files, its measures, its checks and its explanation."""
