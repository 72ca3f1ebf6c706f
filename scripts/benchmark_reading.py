"""Time and memory of reading 1 to 1,000 files, which should be linear and flat.

    python scripts/benchmark_reading.py [--formats cf wrfout grib stations] [--counts 1 100 1000]

The files are made up, in a temporary folder. Each measurement runs in a new process and reports CPU time, after one
file has been read to load the libraries.
"""

import argparse
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import netCDF4
import numpy as np
import pandas as pd

sys.path.insert(0, str(Path(__file__).parents[1]))

import kmcast  # noqa: E402

ROWS, COLUMNS = 192, 256
LAT, LON = 8 + 0.027 * np.arange(ROWS), -78 + 0.027 * np.arange(COLUMNS)
WIND = np.random.default_rng(0).normal(0, 5, (1, ROWS, COLUMNS)).astype(np.float32)
START = pd.Timestamp("2022-01-01")
HOURS = pd.date_range(START, periods=744, freq="h").strftime("%Y-%m-%d %H:%M")
BATCH = 8


def add(file: netCDF4.Dataset, name: str, dims: tuple[str, ...], values: np.ndarray, units: str = "") -> None:
    for dim, size in zip(dims, values.shape, strict=True):
        if dim not in file.dimensions:
            file.createDimension(dim, size)
    file.createVariable(name, values.dtype, dims)[:] = values
    file[name].units = units


def write_cf(path: Path, hour: int) -> None:
    with netCDF4.Dataset(path, "w") as file:
        add(file, "time", ("time",), np.array([hour]), f"hours since {START}")
        add(file, "lat", ("lat",), LAT, "degrees_north")
        add(file, "lon", ("lon",), LON, "degrees_east")
        for name in ("u10", "v10"):
            add(file, name, ("time", "lat", "lon"), WIND, "m s-1")


def write_wrfout(path: Path, hour: int) -> None:
    dims, stamp = ("Time", "south_north", "west_east"), f"{START + pd.Timedelta(hours=hour):%Y-%m-%d_%H:%M:%S}"
    with netCDF4.Dataset(path, "w") as file:
        add(file, "Times", ("Time", "DateStrLen"), np.array([list(stamp)], "S1"))
        for name, degrees in zip(("XLONG", "XLAT"), np.meshgrid(LON, LAT), strict=True):
            add(file, name, dims, degrees[None].astype(np.float32))
        for name in ("U10", "V10"):
            add(file, name, dims, WIND, "m s-1")


def write_grib(path: Path, hour: int) -> None:
    import eccodes

    keys = {"Ni": COLUMNS, "Nj": ROWS, "jScansPositively": 1, "forecastTime": hour, "bitsPerValue": 12}
    for axis, degrees in (("latitude", LAT), ("longitude", LON % 360)):
        keys |= {f"{axis}OfFirstGridPointInDegrees": degrees[0], f"{axis}OfLastGridPointInDegrees": degrees[-1]}
    with path.open("wb") as file:
        for number in (2, 3):
            message = eccodes.codes_grib_new_from_samples("regular_ll_sfc_grib2")
            product = {"parameterCategory": 2, "parameterNumber": number, "typeOfLevel": "heightAboveGround"}
            for key, value in (keys | product | {"level": 10}).items():
                eccodes.codes_set(message, key, value)
            eccodes.codes_set_values(message, WIND.ravel())
            eccodes.codes_write(message, file)
            eccodes.codes_release(message)


def write_stations(path: Path, number: int) -> None:
    rows = (f"S{number},{time},11.5,-72.9,{row % 150 / 10},{row % 36 * 10}\n" for row, time in enumerate(HOURS))
    path.write_text("station,time,lat,lon,speed,direction\n" + "".join(rows))


WRITERS = {"cf": write_cf, "wrfout": write_wrfout, "grib": write_grib, "stations": write_stations}


def open_and_read(kind: str, paths: list[Path]) -> tuple[float, float]:
    """CPU seconds to open the files, and to read every sample in shuffled batches."""
    began = time.process_time()
    if kind == "stations":
        kmcast.open_stations(paths)
        return 0.0, time.process_time() - began
    with kmcast.open_fields(paths) as fields:
        opened = time.process_time()
        order = np.random.default_rng(0).permutation(fields.sizes["sample"])
        for first in range(0, len(order), BATCH):
            fields.isel(sample=order[first : first + BATCH]).load()
    return opened - began, time.process_time() - opened


def measure(kind: str, paths: list[Path]) -> tuple[float, float, float]:
    open_and_read(kind, paths[:1])
    seconds = open_and_read(kind, paths)
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return *seconds, megabytes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--formats", nargs="+", choices=WRITERS, default=list(WRITERS))
    parser.add_argument("--counts", nargs="+", type=int, default=[1, 100, 1000])
    arguments = parser.parse_args()
    print("| Format | Files | Open, s | Read all, s | ms a file | Peak memory, MB |\n|---|---|---|---|---|---|")
    for kind in arguments.formats:
        with tempfile.TemporaryDirectory() as folder:
            paths = [Path(folder, f"{number:05}") for number in range(max(arguments.counts))]
            for number, path in enumerate(paths):
                WRITERS[kind](path, number)
            for count in arguments.counts:
                with ProcessPoolExecutor(1, get_context("spawn")) as process:
                    opening, reading, memory = process.submit(measure, kind, paths[:count]).result()
                each = 1000 * (opening + reading) / count
                print(f"| {kind} | {count} | {opening:.3f} | {reading:.3f} | {each:.1f} | {memory:.0f} |", flush=True)


if __name__ == "__main__":
    main()
