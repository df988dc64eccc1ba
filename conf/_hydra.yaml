# Hydra's own settings, which train.yaml and repeat.yaml share.
hydra:
  output_subdir: null # the job writes the resolved config itself, once it has locked the directory
  run:
    dir: outputs/${join_name:${now:%Y-%m-%d_%H%M%S},${model.name},${method.name},${data.name},labels${labels},seed${seed},${token:}}
  sweep:
    dir: outputs/${now:%Y-%m-%d_%H%M%S}_sweep_${token:}
    subdir: ${job_name:${hydra.overrides.task},[]}
  hydra_logging: # Hydra's own lines, and not those of every library
    root: {level: WARNING}
    loggers: {hydra: {level: INFO}}
  job:
    name: train
