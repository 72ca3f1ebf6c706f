"""Readers, pairing, stations and the simulated region. Nothing here imports Paddle."""
