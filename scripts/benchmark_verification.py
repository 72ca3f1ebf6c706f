"""Time the verifier at the paper's test size, beside the `scores` library.

    python scripts/benchmark_verification.py [--samples 2000]

The fields are random, with a red spectrum, and are served from a small pool in memory, so reading is not timed.
"""

import argparse
import resource
import sys
import tempfile
import time
from collections.abc import Callable

import numpy as np
import pandas as pd
import xarray as xr
from scores.continuous import mse
from scores.probability import crps_for_ensemble

from kmcast.core.config.verification import VerifyOptions
from kmcast.core.metrics.ensemble import fair_crps
from kmcast.core.verification.card import DataCard
from kmcast.core.verification.slab import Source
from kmcast.modes.scoring.paired import score

SHAPE, MEMBERS, POOL = (192, 256), 8, 8
WINDS = ("u10", "v10")


def make_pool() -> tuple[xr.Dataset, xr.Dataset]:
    """An ensemble, and a truth that is drawn like one more member."""
    rng = np.random.default_rng(0)
    wavenumber = np.hypot(np.fft.fftfreq(SHAPE[0])[:, None], np.fft.rfftfreq(SHAPE[1]))

    def red_noise(longest: float) -> np.ndarray:
        white = np.fft.rfft2(rng.normal(size=(POOL, *SHAPE)))
        noise = np.fft.irfft2(white * np.maximum(wavenumber, 1 / longest) ** (-4 / 3))
        return (noise / noise.std()).astype(np.float32)

    pool = xr.Dataset(coords={"lat": 0.027 * np.arange(SHAPE[0]), "lon": 0.027 * np.arange(SHAPE[1])})
    for name in WINDS:
        draws = 4 * red_noise(200) + np.stack([red_noise(16) for _ in range(MEMBERS + 1)])
        pool[name] = (("member", "sample", "lat", "lon"), draws)
    return pool.isel(member=slice(MEMBERS)), pool.isel(member=MEMBERS)


def served(pool: xr.Dataset) -> Source:
    return lambda positions: pool.isel(sample=positions % POOL)


def with_kmcast(members: xr.DataArray, truth: xr.DataArray) -> tuple[float, float]:
    squared = np.square(members.values.mean(axis=0) - truth.values)
    return float(fair_crps(members.values, truth.values).mean()), float(squared.mean())


def with_scores(members: xr.DataArray, truth: xr.DataArray) -> tuple[float, float]:
    return float(crps_for_ensemble(members, truth, "member", method="fair")), float(mse(members.mean("member"), truth))


def time_crps_and_rmse(
    method: Callable[[xr.DataArray, xr.DataArray], tuple[float, float]], forecast: Source, truth: Source, samples: int
) -> str:
    """Both get the same chunks of two samples, so that neither holds more in memory."""
    started, chunks = time.process_time(), np.array_split(np.arange(samples), max(samples // 2, 1))
    pairs = ((forecast(chunk), truth(chunk)) for chunk in chunks)
    crps, squared = np.mean([method(own[name], theirs[name]) for own, theirs in pairs for name in WINDS], axis=0)
    return f"{time.process_time() - started:.1f} s (CRPS {crps:.5f}, RMSE {np.sqrt(squared):.5f})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--samples", type=int, default=2000)
    samples = parser.parse_args().samples
    ensemble, truth = make_pool()
    coordinates = xr.Dataset(coords={"lat": truth["lat"], "lon": truth["lon"]})
    coordinates.coords["time"] = ("sample", pd.date_range("2020-01-01", periods=samples, freq="3h"))
    print(f"{samples} samples of u and v, {SHAPE[0]} × {SHAPE[1]}, {MEMBERS} members; CPU time")

    started = time.process_time()
    with tempfile.TemporaryDirectory() as folder:
        score(
            {"model": served(ensemble), "regression": served(0.9 * ensemble)},
            samples=coordinates,
            truth=served(truth),
            coarse=served(truth.coarsen(lat=8, lon=8).mean()),
            options=VerifyOptions(),
            card=DataCard(simulated=True),
            output_dir=folder,
        )
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    print(f"Whole suite and report, two ensembles and bilinear: {time.process_time() - started:.1f} s, {peak:.0f} MiB")
    for name, method in (("KMCast", with_kmcast), ("scores", with_scores)):
        print(f"CRPS and RMSE, {name}: {time_crps_and_rmse(method, served(ensemble), served(truth), samples)}")


if __name__ == "__main__":
    main()
