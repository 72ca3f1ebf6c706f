"""The training loop: budget, schedule, validation, checkpoints and the finished model."""

import logging
import math
import signal
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict, astuple, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from ...core.config.schema import Config
from ...core.errors import KMCastError
from ...core.progress import progress_bar
from ..device import Device
from ..machine import seconds_running
from ..methods.base import Batch
from ..store import Model
from ..team import Team
from .batches import Batches, prefetch
from .checkpoint import Checkpoint, save_checkpoint
from .curves import Curves
from .learner import Learner
from .precision import choose_precision
from .samples import Samples
from .validation import Score, Validator

log = logging.getLogger(__name__)

_WARM_UP_STEPS = 100
_AGREE_EVERY = 8  # steps
_VALIDATION_SHARE = 0.1  # of the work between two validations
_SAVE_SECONDS, _SAVE_SHARE = 60.0, 0.02
_BYTES_SAVED_PER_SECOND = 2e8


@contextmanager
def _stop_requests() -> Iterator[list[int]]:
    """Collect Ctrl-C and SIGTERM, so that the loop can save between steps."""
    received: list[int] = []
    before = {
        kind: signal.signal(kind, lambda kind, _: received.append(kind)) for kind in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield received
    finally:
        for kind, handler in before.items():
            signal.signal(kind, handler)


@dataclass(frozen=True)
class Lessons:
    """How samples become batches, and how they are scored."""

    batches: type[Batches] = Batches
    validator: type[Validator] = Validator


class Trainer:
    def __init__(
        self,
        model: Model,
        samples: Samples,
        config: Config,
        device: Device,
        start: Checkpoint,
        team: Team,
        lessons: Lessons,
    ) -> None:
        self.model, self.samples, self.config, self.options = model, samples, config, config.train
        self.folder, self.progress, self.best = Path(config.output_dir), start.progress, start.arrays.get("best", {})
        self.team, self.batches = team, lessons.batches(model, samples, config)
        chosen = choose_precision(model, self.options, device, self.batches(0, 0, self.options.accumulate * team.size))
        self.learner = Learner(model, self.options, team.gathered(chosen)[0], config.seed, team)
        self.learner.restore(start.arrays)
        self.validator = lessons.validator(model, samples, device, team)
        self.earlier_seconds = self.progress.seconds
        self.losses: list[Any] = []
        self.waited = self.stepped = self.step_seconds = self.share_by_time = 0.0

    def _parts(self, number: int) -> list[Batch]:
        """This rank's share of a batch."""
        each, team = self.options.accumulate, self.team
        return [self.batches(number, team.rank * each + part, team.size * each) for part in range(each)]

    def _seconds_left(self) -> float:
        """Of the time budget, after what the last step, the last validation and saving will need."""
        if self.options.max_minutes is None:
            return math.inf
        saving = 6 * sum(weight.nbytes for weight in self.model.weights.values()) / _BYTES_SAVED_PER_SECOND
        finishing = 1.5 + saving + 1.5 * self.progress.validation_seconds
        spent = self.earlier_seconds + seconds_running()
        return 60 * self.options.max_minutes - spent - finishing - self.step_seconds

    def _share_done(self) -> float:
        progress, last = self.progress, self.options.n_iter
        by_steps = progress.steps_taken / (last - progress.first_step) if last else 0.0
        return min(max(by_steps, self.share_by_time), 1.0)

    def _agree(self, stop: bool = False, save: bool = False) -> tuple[bool, bool]:
        """Clocks and signals differ between ranks, so what follows from them is settled together."""
        spent, left = self.progress.training_seconds, self._seconds_left()
        own = spent / (spent + left) if left > 0 else 1.0, stop, save
        shares, stops, saves = zip(*self.team.gathered(own, in_step=True), strict=True)
        self.share_by_time = max(shares)
        return any(stops), saves[0]

    def _rate(self, done: float) -> float:
        optimizer = self.options.optimizer
        warmth = max((self.progress.steps_taken + 1) / _WARM_UP_STEPS, 10 * done)
        return optimizer.lr * (max(min(warmth, 1.0, 1.5 * (1 - done)), 1e-3) if optimizer.decay else 1.0)

    def run(self) -> Model:
        curves = Curves(self.folder / "tensorboard" if self.team.leads else None, self.progress.step + 1)
        with closing(curves) as self.curves, _stop_requests() as stops:
            self._loop(stops)
            model = self._finish()
            self._save()
        return model

    def _loop(self, stops: list[int]) -> None:
        progress, options, learner = self.progress, self.options, self.learner
        workers = self.config.datasets.train.num_workers
        workers = 4 * learner.device.gpu if workers is None else workers
        stream = prefetch(self._parts, progress.step, workers)
        self.team.wait()
        self._agree()
        # Agreeing makes the host wait for its GPU.
        agree_every = _AGREE_EVERY if learner.device.gpu and self.team.size > 1 else 1
        progress.validations = min(progress.validations, int(10 * self._share_done()))  # the budget may have grown
        bar = progress_bar(100)
        next_save, counted, first = time.monotonic() + _SAVE_SECONDS, 0.0, progress.step
        with closing(stream), bar:
            while (done := self._share_done()) < 1 or not progress.steps_taken:
                began = time.monotonic()
                staged = learner.stage(next(stream))  # not in the workers: Paddle must stay on this thread
                waited = time.monotonic() - began
                progress.step += 1
                self.losses.append(learner.step(staged, progress.steps_taken, self._rate(done)))
                # The first step may compile kernels, which says nothing of the others.
                if progress.step > first + 1:
                    self.step_seconds = time.monotonic() - began
                    self.waited, self.stepped = self.waited + waited, self.stepped + self.step_seconds
                    progress.training_seconds += time.monotonic() - counted  # with validation, and waits for a GPU
                counted = time.monotonic()
                if progress.step % options.print_freq == 0 or progress.step == first + 1:
                    bar.set_description_str(f"step {progress.step}, loss {self._record_loss():.4f}", refresh=False)
                    self.curves.add("train/learning_rate", self._rate(done), progress.step)
                bar.update(100 * done - bar.n)
                if progress.step % options.val_freq == 0 if options.val_freq else int(10 * done) > progress.validations:
                    progress.validations = int(10 * done)
                    self._validate()
                stop = due = False
                if progress.step % agree_every == 0:
                    stop, due = self._agree(bool(stops), time.monotonic() > next_save)
                every = options.save_checkpoint_freq
                if stop or (progress.step % every == 0 if every else due):
                    began = time.monotonic()
                    self._save()
                    next_save = time.monotonic() + max(_SAVE_SECONDS, (time.monotonic() - began) / _SAVE_SHARE)
                if stop:
                    raise KMCastError(f"Stopped at step {progress.step}, and saved. The same command resumes.")
            bar.update(100 - bar.n)

    def _record_loss(self) -> float:
        """The mean loss since the last call. This waits for the device."""
        losses, self.losses = self.losses, []
        if not losses:
            return math.nan
        loss = float(np.mean(self.team.gathered(self.learner.paddle.stack(losses).mean().item())))
        self._require_finite(loss)
        self.curves.add("train/loss", loss, self.progress.step)
        return loss

    def _require_finite(self, *values: Any) -> None:
        if not all(np.isfinite(value).all() for value in values):
            raise KMCastError(
                f"Training diverged by step {self.progress.step}: the loss or the weights are not finite. The last "
                "checkpoint is untouched. Train in a new output_dir with a lower train.optimizer.lr."
            )

    def _current(self) -> Model:
        self._record_loss()
        weights = self.learner.averaged_weights(self.progress.steps_taken)
        self._require_finite(*weights.values())
        return replace(self.model, weights=weights)

    def _validation_cases(self) -> int:
        """As many as cost a small share of the training so far; then fixed, so that scores can be compared."""
        if not self.progress.validation_cases:
            trained = self.progress.steps_taken * self.batches.points
            affordable = int(_VALIDATION_SHARE * 3 * trained / self.validator.points_per_case)
            asked_for = self.options.val_freq is not None
            self.progress.validation_cases = min(max(affordable, asked_for), len(self.samples) - self.samples.training)
        return self.progress.validation_cases

    def _validate(self) -> Score | None:
        progress = self.progress
        if not (cases := self._validation_cases()):
            return None
        began, model = time.monotonic(), self._current()
        score = self.validator(model, cases)
        progress.validation_seconds = time.monotonic() - began
        self.curves.add("validation/crps", score.crps, progress.step)
        self.curves.add("validation/spread_over_error", score.spread_over_error, progress.step)
        with tqdm.external_write_mode():
            log.info("Step %d: validation %s", progress.step, score)
        if progress.best_score is None or score.crps < progress.best_score[0]:
            progress.best_score, progress.best_step, self.best = list(astuple(score)), progress.step, model.weights
        return score

    def _save(self) -> None:
        self._record_loss()
        state = self.learner.state()
        self._require_finite(*(array for group in state.values() for array in group.values()))
        self.progress.seconds = self.earlier_seconds + seconds_running()
        if self.team.leads:
            save_checkpoint(Checkpoint(self.progress, state | {"best": self.best}), self.folder)
        self.team.wait()  # a rank that left now would have the launcher stop the leader in mid-write

    def _finish(self) -> Model:
        progress, model = self.progress, self._current()
        waiting = 100 * self.waited / (self.stepped + 1e-9)
        log.info("%d steps; %.1f%% of their time went to waiting for data.", progress.step, waiting)
        record: dict[str, Any] = {"steps": progress.step, "chosen_step": progress.step, "validation": None}
        if progress.validation_cases and (score := self._validate()) and progress.best_score:
            # Late weights have the better small scales, so earlier ones must be clearly ahead.
            if progress.best_score[0] < model.method.clearly_better * score.crps:
                log.info("Validation was best at step %d, so those weights are kept.", progress.best_step)
                model.weights, score, record["chosen_step"] = self.best, Score(*progress.best_score), progress.best_step
            if self.options.calibrate:
                model.method = replace(
                    model.method, temperature=self.validator.temperature(score, progress.validation_cases)
                )
            record["validation"] = asdict(score)
        return replace(model, record=model.record | record)
