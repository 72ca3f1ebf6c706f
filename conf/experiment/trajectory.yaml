# @package _global_
# The trajectory transformer, which calibrates an ensemble forecast of any size.
datasets:
  train:
    batch_size: 4
    patch: [16, 16]
model:
  recipe: trajectory
  unet:
    inner_channel: 16
    channel_multiplier: [1, 2]
    res_blocks: 1
    dropout: 0.0
train:
  n_iter: null  # follows from the size of the record
  average: 0.2
  optimizer:
    lr: 2.0e-3
    decay: true
    clip_norm: 1.0
