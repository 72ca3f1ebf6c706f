"""Time KMCast beside stock Paddle and the same networks in PyTorch, on this machine's CPU.

    python scripts/benchmark.py [networks] [psdnet] [commands] [scale] [--quick]

Each measurement runs in a process of its own, so that thread pools and peak memory are its alone. PyTorch needs the
`benchmark` extra. Run it on quiet cores.
"""

import argparse
import importlib.util
import json
import os
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from commands import ENTRY, measure, row

GRIDS = [(124, 64), (192, 256), (333, 517)]


def best_seconds(work: Callable[[], object], patience: float = 2.0) -> float:
    """The fastest of at least two calls, or the only one if it is so slow that warming up cannot matter."""
    times: list[float] = []
    while (len(times) < 2 and sum(times) < 30) or sum(times) < patience:
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return min(times)


def preset(name: str, *overrides: str) -> Any:
    import hydra
    from omegaconf import OmegaConf

    importlib.import_module("kmcast.modes.cli")  # registers the schema
    with hydra.initialize_config_module("kmcast.conf", version_base="1.3"):
        chosen = [] if name == "paper" else [f"experiment={name}"]
        return OmegaConf.to_object(hydra.compose("kmcast", [*chosen, *overrides]))


def time_paddle(runner: str, name: str, task: str, size: tuple[int, int, int]) -> float:
    from kmcast.model import machine

    if runner == "stock":
        machine.tune_process = lambda: None
    from kmcast.model.device import Device
    from kmcast.model.engines.cache import cached_engine
    from kmcast.model.engines.eager import PaddleEngine
    from kmcast.model.training.learner import Learner
    from kmcast.model.training.trial import random_batch
    from kmcast.modes.support.synthetic import synthetic_model

    config = preset(name, "speed.device=cpu", f"speed.cpu_kernels={runner != 'stock'}")
    device, model = Device.open(config.speed), synthetic_model(config)
    batch = random_batch(model, size)
    if task == "step":
        learner = Learner(model, config.train, device, 0)
        staged, numbers = learner.stage([batch]), iter(range(1, 10**9))
        return best_seconds(lambda: learner.step(staged, next(numbers), 1e-4))
    engine: Any = (
        cached_engine(model.architecture, model.weights)
        if runner == "graph"
        else PaddleEngine(model.architecture.build(device.operators(), model.weights), device)
    )
    return best_seconds(lambda: engine(batch["fields"], batch["level"]))


def pytorch_rrdb() -> Any:
    """PSD-Net at the paper's size."""
    import torch
    from torch import nn

    def convolution(inputs: int, outputs: int) -> nn.Module:
        return nn.Conv2d(inputs, outputs, 3, padding=1)

    class Dense(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.layers = nn.ModuleList(convolution(64 + 32 * step, 32 if step < 4 else 64) for step in range(5))

        def forward(self, x: Any) -> Any:
            seen = x
            for layer in self.layers[:4]:
                seen = torch.cat([seen, nn.functional.leaky_relu(layer(seen), 0.2)], 1)
            return x + 0.2 * self.layers[4](seen)

    class Block(nn.Sequential):
        def forward(self, x: Any) -> Any:
            return x + 0.2 * super().forward(x)

    return nn.Sequential(convolution(16, 64), *(Block(Dense(), Dense(), Dense()) for _ in range(8)), convolution(64, 2))


def pytorch_unet() -> Any:
    import diffusers

    return diffusers.UNet2DModel(
        in_channels=16,
        out_channels=2,
        block_out_channels=(32, 64, 128, 256, 256),
        down_block_types=["DownBlock2D"] * 5,
        up_block_types=["UpBlock2D"] * 5,
        attention_head_dim=None,
        dropout=0.2,
    )


def time_pytorch(name: str, task: str, size: tuple[int, int, int]) -> float:
    """The better of both memory layouts, and of bfloat16 too where the processor has it."""
    import torch

    unet = name == "paper"
    shape = size[0], 16, *(side + -side % 16 * unet for side in size[1:])
    network = (pytorch_unet() if unet else pytorch_rrdb()).train(task == "step")
    optimizer, times = torch.optim.Adam(network.parameters(), 1e-4, fused=True), []

    def work(fields: Any, half: bool) -> None:
        with torch.set_grad_enabled(task == "step"), torch.autocast("cpu", torch.bfloat16, enabled=half):
            output = network(fields, 1).sample if unet else network(fields)
        if task == "step":
            output.float().square().mean().backward()
            optimizer.step()
            optimizer.zero_grad()

    for layout in (torch.contiguous_format, torch.channels_last):
        network.to(memory_format=layout)
        optimizer.state.clear()
        fields = torch.randn(shape).to(memory_format=layout)
        for half in {False, torch.cpu._is_avx512_bf16_supported()}:
            times.append(best_seconds(lambda fields=fields, half=half: work(fields, half), 1.0))
    return min(times)


def networks(quick: bool, psdnet: bool = False) -> None:
    row("Network", "Work", "Stock Paddle", "PyTorch", "KMCast in Paddle", "KMCast's graph")
    cases = [("paper", "forward", (1, *grid)) for grid in GRIDS]
    cases += [("paper", "step", (count, *grid)) for count, grid in zip((4, 4, 1), GRIDS, strict=True)]
    cases += [("small", "forward", (1, 192, 256)), ("small", "step", (32, 32, 32))]
    if psdnet:
        cases = [("psdnet_paper", "forward", (1, 124, 64)), ("psdnet_paper", "step", (4, 64, 64))]
    for name, task, size in cases:
        cells = []
        for runner in ("stock", "pytorch", "paddle", "graph"):
            slow = task == "step" and (size[1] > 192 or (quick and size[1] == 192)) and runner == "stock"
            absent = runner == "pytorch" and (name == "small" or not importlib.util.find_spec("diffusers"))
            if slow or absent or (runner, task) == ("graph", "step") or (quick and size[1] > 192):
                cells.append("")
                continue
            _, memory, output = measure(__file__, "--case", json.dumps([runner, name, task, size]))
            cells.append(f"{float(output.split()[-1]):.3g} s" + f", {memory:.1f} GB" * (task == "step"))
        row(name, f"{task}, {'×'.join(map(str, size))}", *cells)


def timed(label: str, *arguments: object) -> None:
    seconds, memory, output = measure(*arguments)
    waiting = [line.partition("; ")[2].rstrip(".") for line in output.splitlines() if "waiting for data" in line]
    row("; ".join([label, *waiting]), f"{seconds:.1f}", f"{memory:.2f}")


def simulate(folder: Path, height: int, width: int, samples: int, *options: str) -> tuple[str, str]:
    size = f"simulate.height={height}", f"simulate.width={width}", f"simulate.samples={samples}"
    measure(ENTRY, "mode=simulate", *size, *options, f"output_dir={folder}")
    return f"datasets.ds_gfs_path={folder}/data/coarse.nc", f"datasets.ds_wrf_path={folder}/data/fine.nc"


def one_step(folder: Path, data: tuple[str, str], experiment: str = "fast") -> list[str]:
    """The start of a command that predicts with a distilled `fast` model. Speed does not depend on its skill."""
    brief = *data, "train.n_iter=1", "datasets.train.batch_size=1"
    measure(ENTRY, f"experiment={experiment}", *brief, f"output_dir={folder}/teacher")
    measure(ENTRY, "mode=distill", f"eval.pretrained_model_path={folder}/teacher", *brief, f"output_dir={folder}")
    return [ENTRY, "mode=predict", f"output_dir={folder}"]


def scale(quick: bool, folder: Path) -> None:
    row("Command", "Seconds", "Peak GB")
    for height, width, samples in ((192, 256, 48), (512, 512, 4), (1024, 1024, 4)):
        here = folder / f"scale{height}"
        predict = [*one_step(here, simulate(here, height, width, samples)), f"predict.input={here}/data/coarse.nc"]
        measure(*predict, "predict.members=1")
        for members in (1, 8):
            label = f"One step, {height}×{width}, {samples} fields × {members} members"
            timed(label, *predict, f"predict.members={members}")
    years, here = 1 if quick else 10, folder / "climate"
    predict = one_step(here, simulate(here, 192, 256, 48, f"simulate.climate_years={years}"), "[fast,daily]")
    files = f"predict.input={here}/data/climate_model.nc", f"predict.output={here}/wind_{{year}}.nc"
    timed(f"One step, 192×256, {years} daily years of 360 days, one member", *predict, *files, "predict.members=1")


def commands(quick: bool, folder: Path) -> None:
    row("Command", "Seconds", "Peak GB")
    timed("`--help`", ENTRY, "--help")
    timed("A mistyped option", ENTRY, "mode=predcit")
    for height, width in GRIDS[: 2 if quick else 3]:
        here, grid = folder / f"{height}x{width}", f"{height}×{width}"
        data = simulate(here, height, width, 48)
        simulate(here / "one", height, width, 1)
        recipes = {"small": ["experiment=small", "train.n_iter=200"]}
        recipes |= {"paper": ["train.n_iter=4"]} if (height, width) == (192, 256) else {}
        for name, options in recipes.items():
            run, what = f"output_dir={here}/{name}", f"{name}, {grid}"
            timed(f"Train {what}, {options[-1].partition('=')[2]} steps", ENTRY, *options, *data, run)
            predict = ENTRY, "mode=predict", run, f"predict.input={here}/one/data/coarse.nc"
            if name == "paper":
                timed(f"Predict {what}, one member, first use", *predict, "predict.members=1")
                timed(f"Predict {what}, one member", *predict, "predict.members=1")
                timed(f"Predict {what}, one member, two evaluations", *predict, "predict.members=1", "predict.steps=2")
                brief = "datasets.eval.data_len=1", "predict.members=2", "predict.steps=4"
                timed(
                    f"Evaluate {what}, one field, 2 members, 4 evaluations",
                    ENTRY,
                    "mode=eval",
                    *data,
                    run,
                    *brief,
                )
                continue
            measure(*predict, "predict.members=1")
            timed(f"Predict {what}, one field, 8 members", *predict)
            code = f"import kmcast; kmcast.Downscaler.load('{here}/{name}').predict('{here}/one/data/coarse.nc')"
            timed("The same from Python", "-c", code)
            timed(f"Evaluate {what}, 8 fields, 8 members", ENTRY, "mode=eval", *data, run)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", default=["networks", "psdnet", "commands", "scale"])
    parser.add_argument("--quick", action="store_true", help="leave out the slowest cases")
    parser.add_argument("--case", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.case:
        runner, name, task, size = json.loads(options.case)
        print(time_pytorch(name, task, size) if runner == "pytorch" else time_paddle(runner, name, task, size))
        return
    with tempfile.TemporaryDirectory() as folder:
        os.environ["KMCAST_CACHE"] = folder
        if "networks" in options.parts:
            networks(options.quick)
        if "psdnet" in options.parts:
            networks(options.quick, psdnet=True)
        if "commands" in options.parts:
            commands(options.quick, Path(folder))
        if "scale" in options.parts:
            scale(options.quick, Path(folder))


if __name__ == "__main__":
    main()
