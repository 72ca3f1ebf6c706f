"""TensorBoard curves."""

import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from tensorboardX.event_file_writer import EventsWriter
from tensorboardX.proto.event_pb2 import Event, SessionLog
from tensorboardX.summary import scalar

from ...core.files import writing


class Curves:
    """Written on the caller's thread: on a full disk, `SummaryWriter`'s own thread dies and its callers hang."""

    def __init__(self, folder: Path | None, first_step: int) -> None:
        """With no folder, nothing is written. Points from `first_step` on replace those of earlier commands."""
        self.folder, self.events = folder, None
        if folder:
            with writing(folder):
                folder.mkdir(exist_ok=True)
                self.events = EventsWriter(str(folder / "events"))
        self._write(first_step, session_log=SessionLog(status=SessionLog.START))

    def _write(self, step: int, **content: Any) -> None:
        if self.folder and self.events:
            with writing(self.folder):
                self.events.write_event(Event(wall_time=time.time(), step=step, **content))
                self.events.flush()

    def add(self, name: str, value: float, step: int) -> None:
        self._write(step, summary=scalar(name, value))

    def close(self) -> None:
        if self.events:
            with suppress(OSError):  # all was flushed, or its failure reported
                self.events.close()
