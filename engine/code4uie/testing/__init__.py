"""A stand-in for LLM providers, on a loopback socket, for tests and benchmarks."""

from code4uie.testing.exchange import Ending, Fault, Raw, Request
from code4uie.testing.server import Simulator
from code4uie.testing.settings import Stats

__all__ = ["Ending", "Fault", "Raw", "Request", "Simulator", "Stats"]
