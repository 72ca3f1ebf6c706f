"""A simulated region whose true conditional distribution is known. docs/simulation.md describes it."""

from .output import write_region
from .region import Region, best_crps

__all__ = ["Region", "best_crps", "write_region"]
