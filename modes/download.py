"""`mode=download`: fetch the published data and weights. No checksums are published for them."""

import logging
from pathlib import Path

import pooch
from tqdm import tqdm

from ..core.config.schema import Config
from ..core.errors import KMCastError
from ..core.files import atomic

log = logging.getLogger(__name__)

ADDRESSES = {
    "gfs": "datasets/kmcast/GFS_all_spinup.nc",
    "wrf": "datasets/kmcast/WRF_all_spinup.nc",
    "weights": "models/kmcast/I597500_E184_gen.pdparams",
    "optimizer": "models/kmcast/I597500_E184_opt.pdparams",
}
# How NetCDF and pickle files begin: without checksums, this is what tells them from a proxy's error page.
_SIGNATURES = {".nc": (b"CDF", b"\x89HDF"), ".pdparams": (b"\x80",)}


def run(config: Config) -> None:
    options = config.download
    destinations = {name: _destination(name, config) for name in options.files}
    for name, path in destinations.items():
        if path.is_file():
            log.info("%s is already there", path)
        else:
            _fetch(f"{options.base_url.rstrip('/')}/{ADDRESSES[name]}", path, options.timeout_seconds)


def _destination(name: str, config: Config) -> Path:
    if name not in ADDRESSES:
        raise KMCastError(f"download.files names {name!r}. Choose from {', '.join(ADDRESSES)}.")
    if name not in ("gfs", "wrf"):
        return Path(config.download.weights_dir).expanduser() / Path(ADDRESSES[name]).name
    option = f"ds_{name}_path"
    path = getattr(config.datasets, option)
    if not isinstance(path, str) or set(path) & set("*?[") or Path(path).expanduser().is_dir():
        raise KMCastError(f"datasets.{option} is {path}, and mode=download needs a single file name there.")
    return Path(path).expanduser()


def _fetch(url: str, path: Path, timeout_seconds: float) -> None:
    log.info("Downloading %s", url)
    try:
        with atomic(path) as scratch, tqdm(desc=path.name, unit="B", unit_scale=True, leave=False) as progress:
            progress.total = 1  # pooch takes a bar without a total for no bar, and sets the real one itself
            download = pooch.HTTPDownloader(progressbar=progress, chunk_size=2**20, timeout=timeout_seconds)
            download(url, scratch, None)
            with scratch.open("rb") as file:
                if not file.read(4).startswith(_SIGNATURES[Path(url).suffix]):
                    raise ValueError("the server sent something other than that file")
    except (OSError, ValueError) as error:  # the errors of `requests` are among these
        raise KMCastError(
            f"Could not download {url} to {path}: {error}. Check the connection and the free disk space and run "
            "the command again, or name a mirror with download.base_url."
        ) from error
    log.info(
        "Saved %s (%s). No checksum is published to check it against.",
        path,
        tqdm.format_sizeof(path.stat().st_size, "B"),
    )
