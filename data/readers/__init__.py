"""Gridded files of every supported format, as one kind of lazy Dataset."""

from ..paths import MissingFiles, expand_paths
from .dataset import open_fields

__all__ = ["MissingFiles", "expand_paths", "open_fields"]
