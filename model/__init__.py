"""Networks, methods, samplers, checkpoints and engines. Nothing here imports xarray."""
