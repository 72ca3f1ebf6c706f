"""The progress bar."""

import sys
from typing import Any

from tqdm import tqdm


def progress_bar(total: float) -> Any:
    """Lively on a terminal, and a line every half minute in a log file."""
    interval = 0.5 if sys.stderr.isatty() else 30
    shape = "{percentage:3.0f}%|{bar:20}| {elapsed}<{remaining} {desc}"
    return tqdm(total=total, bar_format=shape, mininterval=interval, maxinterval=30, smoothing=0.05)
