"""A prediction on its way to a file, kept so that the same command goes on where a stopped one left off."""

import json
import logging
import shutil
import time
from collections.abc import Iterator
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import xarray as xr

from ...core.errors import KMCastError
from ...core.files import atomic, exclusive
from ...data.writing.products import SiteSeries
from ...data.writing.writer import Piece, PieceFile
from .prediction import Prediction

log = logging.getLogger(__name__)


class Unfinished:
    """A hidden folder beside the output: the file so far, the series at the sites, and how far both are complete."""

    def __init__(self, output: Path, prediction: Prediction, series: SiteSeries | None) -> None:
        self.output, self.prediction, self.series = output, prediction, series
        self.folder = output.with_name(f".{output.name}.unfinished")
        self.fields, self.sites, self.card = (self.folder / name for name in ("fields.nc", "sites.nc", "progress.json"))
        self.file: PieceFile | None = None
        self.done = self.saved = 0  # positions along the prediction's times
        self.held = ExitStack()

    def __enter__(self) -> Self:
        self.held.enter_context(exclusive(self.folder, f"Another command is writing {self.output}. Wait for it."))
        if self.card.exists():
            self._resume(json.loads(self.card.read_bytes()))
        if not self.done:
            self.card.unlink(missing_ok=True)
        return self

    @cached_property
    def identity(self) -> str:
        """This reads the whole input, so a short prediction never asks for it."""
        return self.prediction.identity() + (self.series.sites.to_csv() if self.series else "")

    def _resume(self, card: dict[str, Any]) -> None:
        if card["identity"] != self.identity:
            log.info("The unfinished %s was of another model, input or options, so it starts afresh.", self.output)
            return
        if card["has_fields"] and not self.fields.exists():  # it had just been put in its place
            return
        if self.series:
            self.series.restore(xr.load_dataset(self.sites))
        if card["has_fields"]:
            try:
                self.file = PieceFile(self.fields)
            except OSError as error:
                raise KMCastError(
                    f"{self.fields} cannot be opened ({error}). Delete its folder to start afresh."
                ) from error
        self.prediction.warnings |= card["warnings"]
        self.done = self.saved = card["done"]
        log.info("Resuming after %d of %d times.", self.done, self.prediction.frame.sizes[self.prediction.dim])

    def _save(self) -> None:
        if self.file:
            self.file.flush()
        if self.series:
            with atomic(self.sites) as scratch:
                self.series.so_far().to_netcdf(scratch, engine="netcdf4")
        card = {"identity": self.identity, "done": self.done, "has_fields": bool(self.file)}
        with atomic(self.card) as scratch:
            scratch.write_text(json.dumps(card | {"warnings": self.prediction.warnings}))
        self.saved = self.done

    def fill(self, pieces: Iterator[Piece], frame: xr.Dataset | None) -> None:
        """Take all the pieces: into a file with this frame, if there is one."""
        every = self.prediction.options.save_seconds
        if frame is not None and self.file is None:
            self.file = PieceFile.create(self.fields, frame)
        due = time.monotonic() + every
        for piece in pieces:
            if self.file:
                self.file.put(piece)
            self.done = piece.region[self.prediction.dim].start
            if self.done > self.saved and time.monotonic() > due:
                self._save()
                due = time.monotonic() + every

    def finish(self, frame: xr.Dataset) -> None:
        """Put the file in its place."""
        if self.file:
            self.file.finish(frame.attrs | self.prediction.warning_attrs)
            self.fields.replace(self.output)
        self.done = self.saved = 0

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        with self.held:
            if kind is KeyboardInterrupt and self.done > self.saved:
                self._save()
            if self.file:
                self.file.abandon()
            if not self.saved:
                shutil.rmtree(self.folder)
        if kind is KeyboardInterrupt and self.saved:
            raise KMCastError(f"Stopped after {self.saved} times, and saved. The same command resumes.")
