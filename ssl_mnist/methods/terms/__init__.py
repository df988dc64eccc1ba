"""The loss terms, one per module."""
