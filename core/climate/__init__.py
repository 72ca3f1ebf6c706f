"""Comparing climates, whose days need not correspond."""
