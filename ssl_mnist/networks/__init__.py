"""Encoders, classification heads and decoders, in plain torch."""
