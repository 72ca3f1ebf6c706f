"""Ensemble forecasts by member, start and lead, and the truth at their valid times."""
