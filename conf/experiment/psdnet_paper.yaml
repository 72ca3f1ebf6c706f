# @package _global_
# PSD-Net as its paper states it. The batch, the patch and the number of steps are our choice.
datasets:
  channels: [t2m, t850, q850, t500]
  targets: [t2m]
  analysis: true
  train:
    batch_size: 4
    patch: [64, 64]
model:
  recipe: psdnet
  terrain: true
  rrdb:
    blocks: 8
    features: 64
train:
  n_iter: 100000
  loss:
    psd: 0.5
    kl: 0.3
  optimizer:
    lr: 1.0e-4
