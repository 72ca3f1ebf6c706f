"""What a model downscales, and how physical fields become the network's condition and target."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ..core.arrays import Floats, Indices, Window
from ..core.grid import Grid
from ..core.regrid import Bilinear
from ..core.times import DAY, year_seconds
from .regression import Regression, sharpen

WHOLE: Window = slice(None), slice(None)
_STAND_INS = {"u100": "u10", "v100": "v10"}


@dataclass(frozen=True)
class Moments:
    """Valid times, as seconds since 1970 in a calendar."""

    seconds: Indices
    calendar: str

    def __getitem__(self, which: slice | Indices) -> "Moments":
        return Moments(self.seconds[which], self.calendar)


@dataclass(eq=False)
class Task:
    """A member is `base + residual_scale × generated`. The base is the bilinear input plus a correction, which
    is the regression's where `uses_regression`, and `residual_offset` otherwise."""

    inputs: list[str]
    targets: list[str]
    coarse: Grid
    fine: Grid
    input_offset: Floats  # (input, 1, 1), as are the next three
    input_scale: Floats
    input_low: Floats
    input_high: Floats
    residual_mean: Floats  # (target, 1, 1): of the fine field minus the bilinear input
    residual_offset: Floats  # the same shape
    residual_scale: Floats  # (target, 1, 1), or (target, row, column) with the regression
    time_step: int  # seconds
    time_phase: int = 0  # seconds from 1970 to the first time of that rhythm
    lag_correlation: float = 0.0  # of the residual, one time step apart
    daily_means: bool = False
    uses_regression: bool = False
    uses_geography: bool = False
    uses_terrain: bool = False  # without the rest of geography
    analysis_scale: Floats | None = None  # (target, 1, 1), where the analysis at a forecast's start is an input
    lead_shift: int = 0  # seconds from a run's start to the forecast's issue
    interpolated_step: int = 0  # seconds, where the input is interpolated in time
    cycles: list[str] = field(default_factory=list)  # day and year, where the training times resolve them
    static: dict[str, Floats] = field(default_factory=dict)
    coefficients: Floats | None = None
    regression_errors: Floats | None = None  # some out-of-fold error fields, for the baseline ensemble

    @cached_property
    def interpolate(self) -> Bilinear:
        return Bilinear.between(self.coarse, self.fine)

    @cached_property
    def anchors(self) -> Floats:
        """(target, input): picks the coarse field that each target is a residual of, if there is one."""
        names = [name if name in self.inputs else _STAND_INS.get(name) for name in self.targets]
        return np.array([[name == source for source in self.inputs] for name in names], np.float32)

    def anchored(self, fields: Floats) -> Floats:
        return np.asarray(fields[..., self.anchors.argmax(axis=1), :, :] * self.anchors.sum(axis=1)[:, None, None])

    @cached_property
    def regression(self) -> Regression:
        wind = [self.inputs.index(name) for name in ("u10", "v10") if name in self.inputs]
        main = np.flatnonzero(self.anchors.any(axis=0)).tolist() or wind or [0]
        return Regression(self.coarse, self.fine, main, wind)

    def clock(self, moments: Moments) -> Floats:
        periods = np.array([DAY if cycle == "day" else year_seconds(moments.calendar) for cycle in self.cycles])
        angles = 2 * np.pi * (moments.seconds[:, None] / periods % 1)
        return np.concatenate([np.sin(angles), np.cos(angles)], axis=1, dtype=np.float32)

    def regression_terms(self, coarse: Floats, moments: Moments) -> tuple[Floats, Floats]:
        """The regression's features, and the fine field that its penalty pulls towards."""
        thinned = self.regression.thin(coarse)
        features = self.regression.features((thinned - self.input_offset) / self.input_scale, self.clock(moments))
        return features, self.regression.interpolate(sharpen(self.anchored(thinned)) + self.residual_mean)

    def regress(self, coarse: Floats, moments: Moments, coefficients: Floats | None = None) -> Floats:
        """The regression's fine fields."""
        coefficients = self.coefficients if coefficients is None else coefficients
        assert coefficients is not None
        features, prior = self.regression_terms(coarse, moments)
        return prior + self.regression.predict(features, coefficients)

    def baseline(self, coarse: Floats, moments: Moments, members: int, seed: int) -> Floats:
        """The regression plus resampled errors of its own: a cheap ensemble that is hard to beat."""
        errors = self.regression_errors
        assert errors is not None
        draws = [
            np.random.default_rng([seed, second % 2**63]).choice(len(errors), members, members > len(errors))
            for second in moments.seconds.tolist()
        ]
        return self.regress(coarse, moments) + errors[np.transpose(draws)]

    @cached_property
    def _maps(self) -> dict[str, Floats]:
        """The condition's constant channels."""
        maps: dict[str, Floats] = {}
        if self.uses_regression:
            scales = zip(self.targets, self.residual_scale, strict=True)
            maps |= {f"log error scale of {name}": np.log(scale / scale.mean()) for name, scale in scales}
        terrain = self.static.get("terrain")
        if terrain is not None and (self.uses_geography or self.uses_terrain):
            maps["terrain"] = terrain / (np.sqrt(np.mean(terrain**2)) + 10.0)
        if terrain is not None and self.uses_geography:
            slopes = np.array(np.gradient(terrain))
            maps["slope along rows"], maps["slope along columns"] = slopes / (np.sqrt(np.mean(slopes**2)) + 1.0)
        if self.uses_geography and "landmask" in self.static:
            maps["landmask"] = self.static["landmask"]
        return maps

    @property
    def channels(self) -> list[str]:
        """The names of the condition's channels."""
        clock = [f"{wave} of {cycle}" for wave in ("sine", "cosine") for cycle in self.cycles if self.uses_geography]
        regressed = [f"regression of {name}" for name in self.targets if self.uses_regression]
        analysed = [f"analysis of {name}" for name in self.targets if self.uses_analysis]
        return [*self.inputs, *regressed, *analysed, *self._maps, *clock]

    @property
    def uses_analysis(self) -> bool:
        return self.analysis_scale is not None

    def scale(self, window: Window) -> Floats:
        return self.residual_scale[:, *window] if self.uses_regression else self.residual_scale

    def condition(
        self, coarse: Floats, clock: Floats, window: Window, regressed: Floats | None, analysis: Floats | None
    ) -> tuple[Floats, Floats]:
        """One sample's condition and base in a window. The last two arguments are fields there, if they are used."""
        fields = (self.interpolate if window == WHOLE else self.interpolate.window(window))(coarse)
        bilinear = self.anchored(fields) + self.residual_offset
        channels: list[Floats] = [(fields - self.input_offset) / self.input_scale]
        if regressed is not None:
            channels.append((regressed - bilinear) / self.scale(window))
        base = bilinear if regressed is None else regressed
        if analysis is not None and self.analysis_scale is not None:
            channels.append((analysis - base) / self.analysis_scale)
        channels += [values[None, *window] for values in self._maps.values()]
        if self.uses_geography:
            channels.append(np.broadcast_to(clock[:, None, None], (len(clock), *fields.shape[1:])))
        return np.concatenate(channels, dtype=np.float32), base
