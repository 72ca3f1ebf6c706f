# @package _global_
# The published program: min-max scaling, L1 on the noise, no averaged weights, one ancestral member.
datasets:
  inputs: [u10, v10]
  targets: [v10]
  validation_samples: 0
  eval:
    data_len: 50
model:
  recipe: published
train:
  average: 0
predict:
  members: 1
  sampler: ancestral
