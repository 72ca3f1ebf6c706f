"""What is kept of a long record after one pass: whole series at some points, the mean map and the spectrum."""

from dataclasses import dataclass, field

import numpy as np

from ..arrays import Array, Floats, Indices
from ..metrics.spectra import mean_power
from ..verification.loading import Fields

_MOST_SPECTRA = 256


@dataclass
class Series:
    """`values` are (point, member, time) for each variable."""

    values: dict[str, Floats]
    years: Indices
    months: Indices

    def pooled(self, name: str) -> Floats:
        """(point, time), with the members one after another."""
        return self.values[name].reshape(len(self.values[name]), -1)


@dataclass
class FieldTally:
    """Sums over whole fields. Spectra are of the first member, at times spread over the record."""

    samples: int
    sums: dict[str, Array] = field(default_factory=dict)  # of the values, and of their count
    powers: dict[str, Array] = field(default_factory=dict)
    spectra: dict[str, int] = field(default_factory=dict)

    def add(self, fields: Fields, positions: Indices) -> None:
        # The golden ratio picks times evenly, without falling into step with the day or the year.
        chosen = positions * 0.6180339887498949 % 1 < _MOST_SPECTRA / self.samples
        for name, values in fields.items():
            sums = np.array([np.nansum(values, axis=(0, 1), dtype=np.float64), np.isfinite(values).sum(axis=(0, 1))])
            self.sums[name] = self.sums.get(name, 0) + sums
            whole = values[0, chosen]
            if len(whole := whole[np.isfinite(whole).all(axis=(1, 2))]) and min(whole.shape[1:]) >= 16:
                self.powers[name] = self.powers.get(name, 0) + mean_power(whole) * len(whole)
                self.spectra[name] = self.spectra.get(name, 0) + len(whole)

    def mean(self, name: str) -> Floats:
        total, count = self.sums[name]
        return np.asarray(total / np.where(count, count, np.nan))

    def power(self, name: str) -> Floats | None:
        return self.powers[name] / self.spectra[name] if name in self.powers else None
