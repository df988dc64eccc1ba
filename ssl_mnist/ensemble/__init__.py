"""Combining classifiers by weights that are fitted on held-out labels."""
