"""What a calibration model corrects. A sample is one member's forecast, with leads and variables as its channels."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ...core.arrays import Floats, Window
from ..task import Moments, Task


@dataclass(eq=False)
class TrajectoryTask(Task):
    """The base is the member less the mean bias. Both grids are the forecast's, and the targets are the inputs.

    `input_offset` is the forecasts' climate (lead, variable, row, column), and `residual_offset` the truth's (variable,
    row, column). `coefficients` holds a, b and c of the linear baseline: (objective, 3, lead, variable).
    """

    leads: list[int] = field(default_factory=list)  # seconds
    members: int = 0  # in training

    def clock(self, moments: Moments) -> Floats:
        """(start, lead, wave), of the valid times."""
        valid = Moments((moments.seconds[:, None] + self.leads).ravel(), moments.calendar)
        return super().clock(valid).reshape(len(moments.seconds), len(self.leads), 2 * len(self.cycles))

    @cached_property
    def _climate(self) -> Floats:
        """Maps that tell places apart; none for a point."""
        maps = self.residual_offset - self.residual_offset.mean(axis=(1, 2), keepdims=True)
        return np.asarray(maps / (maps.std(axis=(1, 2), keepdims=True) + self.input_scale))[
            : len(maps) * (maps[0].size > 1)
        ]

    @property
    def channels(self) -> list[str]:
        """Of each lead."""
        kinds = ("missing", "anomaly of", "climate of")[: 2 + bool(len(self._climate))]
        clock = [f"{wave} of {cycle}" for wave in ("sine", "cosine") for cycle in self.cycles]
        return ["lead", *(f"{kind} {name}" for kind in kinds for name in self.targets), *clock]

    def scale(self, window: Window) -> Floats:
        return np.tile(self.residual_scale, (len(self.leads), 1, 1))

    def anomalies(self, forecasts: Floats, window: Window) -> Floats:
        """(..., lead, variable, row, column), from forecasts that are cut to the window."""
        by_lead = forecasts.reshape(*forecasts.shape[:-3], len(self.leads), -1, *forecasts.shape[-2:])
        return np.asarray((by_lead - self.input_offset[..., *window]) / self.input_scale)

    def condition(self, coarse: Floats, clock: Floats, window: Window, *_: Floats | None) -> tuple[Floats, Floats]:
        """Of one member, or of several along a first axis."""
        anomalies = self.anomalies(coarse[..., *window], window)
        missing = ~np.isfinite(anomalies)
        anomalies[missing] = 0
        lead = np.array(self.leads, np.float32) / max(*map(abs, self.leads), 1)
        parts = [2 * lead[:, None, None, None] - 1, missing, anomalies, self._climate[:, *window]]
        parts.append(clock[:, :, None, None])
        outer, grid = anomalies.shape[:-3], anomalies.shape[-2:]
        channels = [np.broadcast_to(part, (*outer, part.shape[-3], *grid)) for part in parts]
        base = self.residual_offset[:, *window] + self.input_scale * anomalies
        shape = *outer[:-1], -1, *grid
        return np.concatenate(channels, axis=-3, dtype=np.float32).reshape(shape), base.reshape(shape)
