"""Scoring, as `mode=verify` and `mode=eval` share it."""
