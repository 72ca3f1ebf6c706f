"""The typed settings. These modules import nothing heavy, so that a typo fails at once."""
