"""The LightningModules: one that trains any network, and a subclass for each model."""
