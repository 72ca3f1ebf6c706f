"""Turbines, sites and wind for `mode=energy`."""
