"""Encoders: from images to embeddings, in which images of one class are close."""
