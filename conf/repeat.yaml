# Behind `--config-path RUN --config-name config`. The command registers that config as stored_run.
defaults:
  - stored_run
  - _hydra
  - _self_
  - override hydra/job_logging: none

resume: null
