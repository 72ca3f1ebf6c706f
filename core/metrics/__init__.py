"""Verification metrics as plain functions of arrays. Each is a function of sums, so it can stream."""
