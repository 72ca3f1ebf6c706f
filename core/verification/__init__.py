"""The verifier: streams forecasts and truth through tallies of summable statistics."""
