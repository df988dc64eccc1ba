"""The lowest layer: errors, atomic writes, seeding, hardware, progress and the image format."""
