"""From a config to a trained classifier and a finished run. Start reading at `run.py`."""
