"""From wind to wind power."""
