"""Typed settings, errors, grids, metrics and reports. Nothing here imports Paddle."""
