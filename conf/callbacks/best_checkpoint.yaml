# Keeps best.ckpt beside last.ckpt. The run's own scores still come from the final weights.
best_checkpoint:
  _target_: lightning.pytorch.callbacks.ModelCheckpoint
  monitor: val/accuracy
  mode: max
  filename: best
