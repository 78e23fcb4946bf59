"""The frozen model, the one way to an answer, explanations, and the stored form with its migrations."""
