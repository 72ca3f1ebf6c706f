# The paper's settings. Every other option has its default in core/config/; `--cfg job` prints them all.
defaults:
  - schema
  - _self_
  - experiment: null
  - region: null
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

mode: train
seed: 42
output_dir: ./outputs
gpu_ids: [0]

datasets:
  ds_gfs_path: ./dataset/GFS_all_spinup.nc
  ds_wrf_path: ./dataset/WRF_all_spinup.nc
  train:
    batch_size: 4
    patch: [192, 256]
    use_shuffle: true

model:
  recipe: paper
  unet:
    inner_channel: 32
    channel_multiplier: [1, 2, 4, 8, 8]
    res_blocks: 2
    dropout: 0.2
    norm_groups: 32
  beta_schedule:
    train:
      schedule: linear
      n_timestep: 2000
      linear_start: 1.0e-6
      linear_end: 1.0e-2

train:
  n_iter: 580000
  optimizer:
    lr: 1.0e-4

hydra:
  output_subdir: null
  run:
    dir: .
  sweep:
    dir: ./outputs/multirun
  help:
    template: |
      KMCast turns 25 km forecasts and climate-model output into 3 km wind ensembles.

      Usage: python kmcast.py [option=value ...]

        (no mode)      train; the same command again resumes   datasets.ds_gfs_path= datasets.ds_wrf_path= output_dir=
                       or calibrate an ensemble                experiment=trajectory datasets.ensemble_path= .truth_path=
        mode=eval      score a model on the held-out data      eval.pretrained_model_path=
        mode=predict   downscale, or calibrate                 eval.pretrained_model_path= predict.input= predict.output=
        mode=distill   make a one-evaluation model             eval.pretrained_model_path= and the options of training
        mode=verify    score any forecast file                 verify.forecast= verify.truth= verify.stations=
        mode=correct   quantile-map a climate model            correct.input= correct.historical= correct.reference=
        mode=energy    wind resource maps and power at sites   energy.input= energy.sites= energy.coarse=
        mode=export    write a model's network as ONNX         eval.pretrained_model_path=
        mode=check     test and time this device
        mode=download  fetch the published data and weights
        mode=simulate  write a simulated region to try things on

      Presets:
      $APP_CONFIG_GROUPS
      Every option and its value: python kmcast.py --cfg job
