"""Groups the fields of a GRIB file by grid, time and member."""

from collections import Counter
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from ....core.config.reading import ReadOptions
from ....core.variables import STATIC
from ..naming import wind_layer
from ..source import Contents, Source, Times
from .decode import Encoded, Geometry, geometry_of, opened
from .products import product_of
from .sections import Field, fields_of, read_span

_latest_geometry: dict[bytes | str, Geometry] = {}  # a folder's files nearly always share one grid


def _grid_key(file: BinaryIO, field: Field) -> bytes | str:
    if field.edition == 2:
        return read_span(file, field.spans[1])
    with opened(field.message(file), file.name) as message:
        return str(message.get("md5GridSection"))


def scan_grib(path: Path, options: ReadOptions) -> Contents:
    sources: dict[Any, Source] = {}
    repeats: Counter[Any] = Counter()
    geometries, location, others = dict(_latest_geometry), path.absolute(), 0
    with path.open("rb") as file:
        for field in fields_of(file, path):
            if not (product := product_of(file, field)):
                others += 1
                continue
            if (grid_key := _grid_key(file, field)) not in geometries:
                geometries[grid_key] = geometry_of(field.message(file), path)
                _latest_geometry.clear()
                _latest_geometry[grid_key] = geometries[grid_key]
            geometry, static = geometries[grid_key], product.layer in STATIC
            repeats[grid_key, product] += 1  # a repeat gets a source of its own, and so is counted with the duplicates
            when = product.start, product.valid, product.member, repeats[grid_key, product]
            key = grid_key if static else (grid_key, when)
            if key not in sources:
                times = None if static else Times(np.array([product.valid]), np.array([product.start]))
                sources[key] = Source(
                    path, geometry.grid, {}, times, (product.member,), x_decreases=geometry.x_decreases
                )
                sources[key].labelled = bool(product.member)
            stated = options.wind_relative_to == "grid" if options.wind_relative_to else geometry.grid_relative
            name = wind_layer(product.layer, stated and not geometry.grid.rectilinear)
            sources[key].layers.setdefault(name, Encoded(location, field, product.scale))
    holds = list(dict.fromkeys(wind_layer(name, False) for source in sources.values() for name in source.layers))
    return Contents(list(sources.values()), [*holds, f"{others} other fields"] if others else holds)
