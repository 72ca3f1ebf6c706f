# @package _global_
# Our best recipe, sized for a GPU.
datasets:
  train:
    batch_size: 32
    patch: [96, 96]
model:
  recipe: fast
  regression: true
  geography: true
  unet:
    inner_channel: 64
    channel_multiplier: [1, 2, 2]
    res_blocks: 1
    dropout: 0.15
train:
  n_iter: 100000
  average: 0.1
  calibrate: true
  optimizer:
    lr: 1.0e-3
    decay: true
    clip_norm: 1.0
