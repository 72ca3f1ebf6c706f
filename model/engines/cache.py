"""Exported graphs, kept between commands under a name that only the same network and weights can have."""

import logging
import os
import tempfile
from contextlib import suppress
from itertools import chain
from pathlib import Path

import platformdirs

from ...core.files import atomic
from .. import networks
from ..networks import Architecture, Weights
from ..store import fingerprint
from .export import export_graph
from .graph import GraphEngine

log = logging.getLogger(__name__)

GRAPHS_KEPT = 20


def _key(architecture: Architecture, weights: Weights) -> str:
    sources = [source.read_bytes() for source in sorted(Path(networks.__file__).parent.glob("*.py"))]
    return fingerprint(repr(architecture), *sources, *chain(*sorted(weights.items())))


def cached_engine(architecture: Architecture, weights: Weights) -> GraphEngine:
    folder = Path(os.environ.get("KMCAST_CACHE") or platformdirs.user_cache_dir("kmcast")) / "graphs"
    path = folder / f"{_key(architecture, weights)}.onnx"
    with suppress(Exception):  # absent or damaged; ONNX Runtime's errors have no narrower base
        return GraphEngine(path)
    log.info("Exporting the network for fast sampling; this is done once for each model.")
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as spare:
        if not os.access(folder, os.W_OK):
            log.warning("%s is not writable, so the export is not kept. Set KMCAST_CACHE to a folder that is.", folder)
            path = Path(spare) / path.name
        with atomic(path) as scratch:
            export_graph(architecture, weights, scratch)
        with suppress(OSError):  # another process may be pruning too
            for old in sorted(path.parent.glob("*.onnx"), key=os.path.getmtime)[:-GRAPHS_KEPT]:
                old.unlink()
        return GraphEngine(path)
