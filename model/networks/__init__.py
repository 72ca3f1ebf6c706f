"""What a network is, without building it: this module does not import Paddle."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ...core.arrays import Array
from ...core.config.model import UNetOptions
from ...core.errors import KMCastError

if TYPE_CHECKING:
    from .operators import Operators

Weights = dict[str, Array]
KINDS = (
    "sr3",
    "light",
    "rrdb",
    "trajectory",
    "ensemble",
    "none",
)  # the first three downscale, and the last has no network
NORM_EPSILON = 1e-5
LEAK = 0.2  # the leaky ReLU's slope


@dataclass(frozen=True)
class Architecture:
    kind: str
    inputs: int
    outputs: int
    unet: UNetOptions  # of rrdb, the width and the number of blocks
    leads: int = 1  # whose channels lie side by side in the inputs and outputs
    kernel: int = 3  # 1 for a point

    @property
    def multiple(self) -> int:
        """Rows and columns must be multiples of this."""
        levels = 1 if self.kind == "none" else len(self.unet.channel_multiplier)
        return int(2 ** (levels - (self.kind != "light")))

    @property
    def reach(self) -> int | None:
        """How many points away an input can affect an output; None where there is no bound."""
        if self.kind == "sr3":
            return None
        if self.kind == "rrdb":
            return 15 * self.unet.res_blocks + 2
        cells = [(1 + (self.kind == "light")) << depth for depth in range(len(self.unet.channel_multiplier))]
        return 4 * self.unet.res_blocks * sum(cells) + 2 + cells[-1]

    def build(self, ops: "Operators", weights: Weights | None = None) -> Any:
        from .light import LightUNet
        from .rrdb import RRDBNet
        from .sr3 import SR3UNet
        from .transformer import Transformer

        downscaling = {"sr3": SR3UNet, "light": LightUNet, "rrdb": RRDBNet}.get(self.kind)
        network = downscaling(self.inputs, self.outputs, self.unet, ops) if downscaling else Transformer(self, ops)
        if weights is not None:
            set_weights(network, weights)
        return network


def get_weights(network: Any) -> Weights:
    return {name: parameter.numpy() for name, parameter in network.named_parameters()}


def set_weights(network: Any, weights: Weights) -> None:
    """Unlike Paddle's `set_state_dict`, which only warns, refuse weights that do not fit."""
    parameters = dict(network.named_parameters())
    for name in {**parameters, **weights}:
        shapes = [tuple(side[name].shape) if name in side else "absent" for side in (weights, parameters)]
        if shapes[0] != shapes[1]:
            raise KMCastError(
                f"The weights do not fit the network: {name} is {shapes[0]} in the weights and {shapes[1]} in the "
                "network. Use the model.unet options that the weights were trained with."
            )
    for name, parameter in parameters.items():
        parameter.set_value(weights[name])
