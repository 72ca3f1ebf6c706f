"""What a reader must know about the data before trusting the scores."""

from dataclasses import dataclass, field


@dataclass
class DataCard:
    """What only the caller knows. The verifier adds the grid, the scale factor, periods and counts."""

    paradigm: str | None = None  # e.g. "model emulation"; an input that is the truth's cell means overrules it
    truth_kind: str | None = None  # e.g. "regional model simulation (proxy truth)"
    simulated: bool = False
    coarsened_input: bool = False  # the model was trained on input made by averaging the fine fields
    training_period: tuple[str, str] | None = None  # ISO valid times that the model saw, validation included
    notes: list[str] = field(default_factory=list)
    facts: dict[str, str | int | float] = field(default_factory=dict)  # more rows, e.g. {"Members": 8}
