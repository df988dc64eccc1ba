"""Calibration, the accuracy estimate, OOD scores and label issues, from plain tensors."""
