"""The frozen model: its prediction rule, its evidence and its stored form."""
