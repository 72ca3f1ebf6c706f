# @package _global_
# PSD-Net for 2 m temperature, sized for the device, with the pointwise regression as its first guess.
defaults:
  - psdnet_paper
model:
  regression: true
  rrdb:
    blocks: null
    features: null
train:
  average: 0.1
  optimizer:
    decay: true
