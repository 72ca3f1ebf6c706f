"""Calibrating ensemble forecasts: the task, its statistics, and its batches."""
