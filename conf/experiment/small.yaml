# @package _global_
# The fast recipe, sized for a CPU.
defaults:
  - fast
datasets:
  train:
    batch_size: 32
    patch: [32, 32]
model:
  unet:
    inner_channel: 32
    channel_multiplier: [1, 2]
train:
  n_iter: 50000
  optimizer:
    lr: 2.0e-3
