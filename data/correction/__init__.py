"""Bias correction of climate-model output by quantile mapping."""
