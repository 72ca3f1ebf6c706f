"""Ensembles from coarse arrays, for every method and engine."""

from functools import cache, cached_property, partial

import numpy as np

from ..core.arrays import Floats, Indices, Window
from ..core.config.prediction import Sampling
from ..core.errors import KMCastError
from ..core.regrid import CellMeans
from .engines.tiling import Tiled, pad, round_up
from .methods.base import Engine
from .noise import KeyedNoise
from .store import Model
from .task import WHOLE, Moments


class Predictor:
    """Predicts a window of the model's fine grid."""

    def __init__(
        self, model: Model, engine: Engine, points: int, sampling: Sampling, seed: int, window: Window = WHOLE
    ) -> None:
        self.model, self.sampling, self.task = model, sampling, model.task
        self.evaluations = model.method.evaluations(sampling)
        if sampling.conserve and not set(self.task.targets) <= set(self.task.inputs):
            raise KMCastError("predict.conserve needs every target among the model's inputs. Leave it out.")
        if sampling.conserve and np.mean(self.task.coarse.spacing_km) < 1.5 * np.mean(self.task.fine.spacing_km):
            raise KMCastError("predict.conserve needs coarse cells, and this model's input is on the fine grid.")
        self.engine = Tiled(engine, model.architecture, sampling.tile)
        multiple, reach = model.architecture.multiple, model.architecture.reach
        padded = [round_up(size, multiple) for size in self.task.fine.shape]
        self.noise = KeyedNoise(
            seed,
            (model.architecture.outputs, padded[0], padded[1]),
            self.task.time_step,
            self.task.lag_correlation,
            self.task.time_phase,
        )

        # The window is computed with the surroundings that can affect it.
        margin = max(padded) if reach is None or sampling.conserve else reach * min(self.evaluations, 2)
        wanted = [part.indices(size)[:2] for part, size in zip(window, self.task.fine.shape, strict=True)]
        starts = [max(start - margin, 0) // multiple * multiple for start, _ in wanted]
        stops = [min(round_up(stop + margin, multiple), size) for (_, stop), size in zip(wanted, padded, strict=True)]
        self.worked: Window = slice(starts[0], stops[0]), slice(starts[1], stops[1])
        self.kept = tuple(
            slice(start - first, stop - first) for (start, stop), first in zip(wanted, starts, strict=True)
        )
        area = np.prod([min(stop - start, sampling.tile) for start, stop in zip(starts, stops, strict=True)])
        self.batch_size = sampling.batch_size or max(points // int(area * model.architecture.leads), 1)

    def __call__(self, coarse: Floats, moments: Moments, members: Indices, analysis: Floats | None = None) -> Floats:
        """(member, sample, target, row, column), from (sample, input, row, column) on the model's coarse grid."""
        task, multiple = self.task, self.model.architecture.multiple
        on_fine_grid = task.regress(coarse, moments) if task.uses_regression else None, analysis
        parts = [
            task.condition(
                coarse[sample],
                clock,
                self.worked,
                *(None if fields is None else fields[sample, :, *self.worked] for fields in on_fine_grid),
            )
            for sample, clock in enumerate(task.clock(moments))
        ]
        conditions, base = [pad(part[0], multiple) for part in parts], np.stack([part[1] for part in parts])

        member_of, sample_of = np.divmod(np.arange(len(members) * len(coarse)), len(coarse))
        noise = partial(self._noise, members[member_of], moments.seconds[sample_of])
        first_noise = cache(partial(noise, slice(None), 0))  # drawn together: neighbouring times share most of it
        result = np.empty((len(member_of), *base.shape[1:]), np.float32)
        for start in range(0, len(result), self.batch_size):
            batch = slice(start, start + self.batch_size)
            generated = self.model.method.generate(
                self.engine,
                np.stack([conditions[sample] for sample in sample_of[batch]]),
                lambda stream, batch=batch: noise(batch, stream) if stream else first_noise()[batch],  # type: ignore[misc]
                self.sampling,
            )
            result[batch] = generated[..., : base.shape[2], : base.shape[3]]
        ensemble = result.reshape(len(members), *base.shape)
        ensemble *= task.scale(self.worked)
        ensemble += base
        if not np.isfinite(ensemble).all():
            raise KMCastError("The model gave values that are not finite. Check the input's units, or train it again.")
        if self.sampling.conserve:
            self._conserve(ensemble, task.anchored(coarse))
        return ensemble[..., self.kept[0], self.kept[1]]

    def _noise(self, members: Indices, seconds: Indices, batch: slice, stream: int) -> Floats:
        return self.noise(members[batch], seconds[batch], self.worked, stream)

    @cached_property
    def _cell_means(self) -> CellMeans:
        return CellMeans(self.task.fine, self.task.coarse)

    def _conserve(self, ensemble: Floats, coarse: Floats) -> None:
        """Smooth corrections remove nearly all of the mismatch, so that the last, exact one leaves no steps."""
        means = self._cell_means
        for _ in range(6):
            ensemble += self.task.interpolate(np.nan_to_num(coarse - means(ensemble)))
        remainder = np.nan_to_num(coarse - means(ensemble))
        ensemble += remainder.reshape(*remainder.shape[:-2], -1)[..., means.cell_of]
