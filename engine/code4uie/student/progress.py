"""What training reports after each step."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Progress:
    done: float
    """From 0 to 1."""
    passes: int
    """Examples read so far, repeats included."""
    seconds: float
    loss: float
    """Of the last batch, for each example."""
