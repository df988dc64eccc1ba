"""Figures, tables and plots of runs and predictions."""
