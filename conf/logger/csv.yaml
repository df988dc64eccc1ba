# Beside TensorBoard. Any Lightning logger will do; it is given the run directory as its save_dir.
_target_: lightning.pytorch.loggers.CSVLogger
name: csv
