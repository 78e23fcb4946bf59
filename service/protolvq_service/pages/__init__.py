"""HTML pages and their plots.

They load nothing from elsewhere, and a report runs no script.
"""
