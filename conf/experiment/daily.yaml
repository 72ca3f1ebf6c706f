# @package _global_
# The paper's daily model, for climate input. With another recipe: experiment=[small,daily].
datasets:
  daily: true
  inputs: [u10, v10]
