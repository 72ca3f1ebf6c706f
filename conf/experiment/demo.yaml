# @package _global_
# `make demo`: the small recipe on the simulated region, which mode=simulate writes.
defaults:
  - small
output_dir: ./outputs/demo
datasets:
  ds_gfs_path: ${output_dir}/data/coarse.nc
  ds_wrf_path: ${output_dir}/data/fine.nc
  val_samples: 120
train:
  max_minutes: 2.5
