"""Engines run a network on arrays: Paddle on any device, or the exported graph on a CPU."""
