"""Settings of the verifier: `verify.*`."""

from dataclasses import dataclass
from typing import Any


@dataclass
class VerifyOptions:
    forecast: Any = None
    truth: Any = None
    stations: Any = None
