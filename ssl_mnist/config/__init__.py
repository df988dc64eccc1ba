"""The typed config schema, Hydra composition, the class registry and the plugin allowlist."""

FORMAT_VERSION = 3  # of a stored run: its config, checkpoint and summary
