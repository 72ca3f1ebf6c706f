"""A training run's folder: whose it is, what was asked of it, and whether it has finished."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ...core.config.model import TrainOptions
from ...core.errors import KMCastError
from ...core.files import atomic, exclusive, remove_partial
from ...model.training.checkpoint import CHECKPOINT, has_checkpoint


class RunFolder:
    def __init__(self, path: Path, identity: dict[str, Any]) -> None:
        """`identity` is all that decides the result but the budget. A folder serves one identity."""
        self.path, self.identity = path, json.loads(json.dumps(identity))
        self.model, self.card = path / "model", path / "run.json"
        self.finished: dict[str, Any] | None = None
        if not (self.model.exists() or has_checkpoint(self.path)):
            return
        try:
            card = json.loads(self.card.read_bytes())
            earlier, self.finished = card["identity"], card["finished"]
        except (OSError, ValueError, KeyError) as error:
            raise KMCastError(
                f"{path} holds a model or checkpoint, but no readable run.json. Use a new output_dir."
            ) from error
        if changed := [name for name in earlier if earlier[name] != self.identity.get(name)]:
            details = "; ".join(f"{name} was {earlier[name]}, and is now {self.identity.get(name)}" for name in changed)
            raise KMCastError(f"{path} holds another run: {details}. Use a new output_dir, or the earlier settings.")

    def is_done(self, options: TrainOptions) -> bool:
        """Whether the run has finished, and the limit that ended it has not been raised since."""
        if self.finished is None or not self.model.exists():
            return False
        out_of_steps = options.n_iter is not None and options.n_iter <= self.finished["step"]
        minutes = self.finished["max_minutes"]
        out_of_time = minutes is not None and options.max_minutes is not None and options.max_minutes <= minutes
        out_of_steps |= self.finished["step"] == 0  # fitted without a trainer
        if not (out_of_steps or out_of_time or has_checkpoint(self.path)):
            raise KMCastError(
                f"{self.path} has a finished model but no checkpoint to go on from. Continue in a new output_dir, with "
                f"eval.pretrained_model_path={self.model}."
            )
        return out_of_steps or out_of_time

    def write(self, finished: dict[str, Any] | None) -> None:
        with atomic(self.card) as scratch:
            scratch.write_text(json.dumps({"identity": self.identity, "finished": finished}, indent=1))


@contextmanager
def taken(path: Path) -> Iterator[None]:
    """Lock the folder, and clear what killed runs left half written."""
    with exclusive(path, f"Another run is training in {path}. Wait for it, or use a new output_dir."):
        for name in ("model", CHECKPOINT, "run.json"):
            remove_partial(path / name)
        yield
