# Needs the slurm extra. A job that is preempted or runs out of time is queued again, finds its
# checkpoint in the same directory, and resumes.
defaults:
  - submitit_slurm

cpus_per_task: 2
mem_gb: 4
timeout_min: 60
signal_delay_s: 30
max_num_timeout: 20
