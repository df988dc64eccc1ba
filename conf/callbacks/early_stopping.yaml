early_stopping:
  _target_: lightning.pytorch.callbacks.EarlyStopping
  monitor: val/accuracy
  mode: max
  patience: 3
