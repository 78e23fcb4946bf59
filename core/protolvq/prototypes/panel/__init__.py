"""The panel: a few real cases, each with its own relevances over a short list of markers."""
