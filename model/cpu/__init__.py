"""Fast CPU versions of the operators that Paddle runs slowly."""
