"""HTML pages and their plots. They load nothing from anywhere, and run no script."""
