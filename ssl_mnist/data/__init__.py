"""From image collections to batches: sources, splits, sampling and the LightningDataModule."""
