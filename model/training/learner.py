"""A network with its optimizer and its averaged weights."""

from typing import Any

import numpy as np

from ...core.config.model import TrainOptions
from ..device import Device, import_paddle
from ..methods.base import Batch
from ..networks import Weights, get_weights, set_weights
from ..published import ADAM_SLOTS
from ..store import Model
from ..team import ALONE, Team

_AVERAGE_EVERY = 4  # steps


class Learner:
    """No method here but those that return arrays makes the host wait for a GPU (float16's scaler aside)."""

    def __init__(self, model: Model, options: TrainOptions, device: Device, seed: int, team: Team = ALONE) -> None:
        self.paddle = paddle = import_paddle()
        self.method, self.options, self.device, self.seed, self.team = model.method, options, device, seed, team
        self.operators = device.operators()
        self.network = model.architecture.build(self.operators, model.weights)
        self.parameters = dict(self.network.named_parameters())
        team.copy_from_leader(list(self.parameters.values()))
        self.forward = paddle.jit.to_static(self.network, full_graph=True) if device.speed.compile else self.network
        clip = options.optimizer.clip_norm
        self.optimizer = paddle.optimizer.Adam(
            options.optimizer.lr,
            parameters=list(self.parameters.values()),
            grad_clip=paddle.nn.ClipGradByGlobalNorm(clip) if clip else None,
            use_multi_tensor=True,
        )
        self.scaler = paddle.amp.GradScaler(enable=device.gpu and device.speed.precision == "float16")
        self.average = self._flat()

    def _flat(self) -> Any:
        return self.paddle.concat([parameter.detach().flatten() for parameter in self.parameters.values()])

    def stage(self, parts: list[Batch]) -> list[Batch]:
        return [{name: self.device.stage(array) for name, array in part.items()} for part in parts]

    def backward(self, staged: list[Batch], number: int) -> Any:
        """Leave the whole batch's gradients on the parameters, and return the loss of this rank's parts."""
        total = 0.0
        for index, part in enumerate(staged, start=self.team.rank * len(staged)):
            self.operators.seed(self.seed * 1_000_003 + number, index)
            loss = self._loss({name: self.device.send(tensor) for name, tensor in part.items()}) / len(staged)
            self.scaler.scale(loss).backward()
            total = loss.detach() + total
        self.team.average_gradients(list(self.parameters.values()))
        return total

    def _loss(self, batch: Batch) -> Any:
        output = self.run(batch["fields"], batch["level"])
        loss = self.method.loss(output, batch)
        if "truth" not in batch:
            return loss
        from .losses import field_losses

        truth = batch["truth"]
        error = self.method.error(output, batch)[:, :, : truth.shape[2], : truth.shape[3]]
        return loss + field_losses(truth + batch["scale"] * error, truth, self.options.loss)

    def run(self, fields: Any, level: Any) -> Any:
        with self.device.autocast():
            output = self.forward(fields, level)
        return output.astype("float32")

    def step(self, staged: list[Batch], number: int, rate: float) -> Any:
        """Take step `number`, counted from 1 in this run."""
        loss = self.backward(staged, number)
        self.optimizer.set_lr(rate)
        self.scaler.step(self.optimizer)
        self.scaler.update()
        self.optimizer.clear_grad(set_to_zero=False)
        if self.options.average and number % _AVERAGE_EVERY == 0:
            self.average = self.average.lerp(self._flat(), self._newest_share(number, _AVERAGE_EVERY))
        return loss

    def _newest_share(self, number: int, since: int) -> float:
        """The average spans a fixed share of the run so far (Karras et al. 2024), so no budget needs its own decay."""
        return float(1 - (1 - since / number) ** (1 / self.options.average)) if self.options.average and number else 1.0

    def averaged_weights(self, number: int) -> Weights:
        share = self._newest_share(number, number % _AVERAGE_EVERY)
        flat = (self._flat() if share == 1 else self.average.lerp(self._flat(), share)).numpy()
        shapes = {name: parameter.shape for name, parameter in self.parameters.items()}
        pieces = np.split(flat, np.cumsum([np.prod(shape) for shape in shapes.values()])[:-1])
        return {name: piece.reshape(shape) for (name, shape), piece in zip(shapes.items(), pieces, strict=True)}

    def _adam_keys(self) -> dict[str, str]:
        """Paddle keys Adam's state by names that it numbers through the process; ours name the layer."""
        return {
            f"{name}.{slot}": f"{each.name}_{slot}_0" for name, each in self.parameters.items() for slot in ADAM_SLOTS
        }

    def state(self) -> dict[str, Weights]:
        adam = self.optimizer.state_dict()
        return {
            "weights": get_weights(self.network),
            "adam": {ours: adam[theirs].numpy() for ours, theirs in self._adam_keys().items() if theirs in adam},
            "average": {"flat": self.average.numpy()},
        }

    def restore(self, state: dict[str, Weights]) -> None:
        if "weights" in state:
            set_weights(self.network, state["weights"])
            self.average = self.paddle.to_tensor(state["average"]["flat"])
        if adam := state.get("adam"):
            self.optimizer.set_state_dict(
                {theirs: self.paddle.to_tensor(adam[ours]) for ours, theirs in self._adam_keys().items()}
            )
