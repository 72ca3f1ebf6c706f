"""Grids and values, through ecCodes."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ....core.arrays import Floats
from ....core.errors import KMCastError
from ....core.grid import Grid
from ..source import Selection
from .sections import Field, damaged

_LOCK = threading.Lock()  # not every build of ecCodes is thread-safe
_MISSING = 2.0**100  # the default, 9999, is a possible height


@dataclass(frozen=True)
class Message:
    eccodes: Any
    handle: Any

    def get(self, key: str, default: Any = None) -> Any:
        defined = self.eccodes.codes_is_defined(self.handle, key)
        return self.eccodes.codes_get(self.handle, key) if defined else default

    def plane(self, key: str) -> Floats:
        """A value for every point, as rows and columns."""
        self.eccodes.codes_set(self.handle, "missingValue", _MISSING)
        values = np.asarray(self.eccodes.codes_get_double_array(self.handle, key))
        rows, columns = self.get("Nj"), self.get("Ni")
        return values.reshape(columns, rows).T if self.get("jPointsAreConsecutive") else values.reshape(rows, columns)


@contextmanager
def opened(message: bytes, path: Path | str) -> Iterator[Message]:
    try:
        import eccodes  # optional, and slow to import
    except (ImportError, RuntimeError):  # the second where its C library is missing
        raise KMCastError(f"{path} is a GRIB file, and ecCodes is not installed. Run: pip install eccodes") from None
    try:
        with _LOCK:
            handle = eccodes.codes_new_from_message(message)
            try:
                yield Message(eccodes, handle)
            finally:
                eccodes.codes_release(handle)
    except eccodes.GribInternalError as error:
        raise damaged(Path(path), f"ecCodes reports '{error}'") from None


@dataclass(frozen=True)
class Geometry:
    grid: Grid
    grid_relative: bool
    x_decreases: bool


def geometry_of(encoded: bytes, path: Path) -> Geometry:
    with opened(encoded, path) as message:
        kind, shape = message.get("gridType"), (message.get("Nj", 0), message.get("Ni", 0))
        if shape[0] * shape[1] != message.get("numberOfDataPoints") or message.get("alternativeRowScanning"):
            raise KMCastError(
                f"{path} is on a {kind} grid, which has no plain rows and columns. Fetch it on a regular "
                "latitude-longitude grid, or convert it with cdo remapbil."
            )
        westward = bool(message.get("iScansNegatively"))
        if kind == "regular_ll":  # much faster than listing a million points
            lat, lon = (
                [message.get(f"{axis}Of{end}GridPointInDegrees") for end in ("First", "Last")]
                for axis in ("latitude", "longitude")
            )
            sign = -1 if westward else 1
            span = sign * ((sign * (lon[1] - lon[0])) % 360 or 360)
            grid = Grid(np.linspace(lat[0], lat[1], shape[0]), lon[0] + np.linspace(0, span, shape[1]))
        else:
            lats, lons = message.plane("latitudes"), message.plane("longitudes")
            grid = Grid(lats[:, 0].copy(), lons[0].copy()) if kind == "regular_gg" else Grid(lats, lons)
        return Geometry(grid, bool(message.get("uvRelativeToGrid")), westward)


@dataclass(frozen=True, slots=True)
class Encoded:
    """One field, as a layer with one member and one sample."""

    path: Path
    field: Field
    scale: float

    def read(self, selection: Selection) -> Floats:
        try:
            with self.path.open("rb") as file:
                encoded = self.field.message(file)
        except OSError as error:
            raise KMCastError(f"{self.path} can no longer be read: {error.strerror}. Restore it.") from None
        if len(encoded) < self.field.length:
            raise damaged(self.path, "it has become shorter since it was opened")
        with opened(encoded, self.path) as message:
            window = message.plane("values")[np.ix_(selection.rows, selection.columns)]
        return np.where(window == _MISSING, np.nan, window * self.scale).astype(np.float32)[None, None]
