# @package _global_
# The paper's northern Colombia, and its four stations.
region:
  box: [-77.5, -69.5, 8.0, 13.5]
stations:
  positions:
    Almirante Padilla: {lat: 11.526, lon: -72.926, aliases: [SKRH]}
    Simon Bolivar: {lat: 11.120, lon: -74.231, aliases: [SKSM]}
    Rafael Nunez: {lat: 10.442, lon: -75.513, aliases: [SKCG]}
    Ernesto Cortissoz: {lat: 10.890, lon: -74.781, aliases: [SKBQ]}
