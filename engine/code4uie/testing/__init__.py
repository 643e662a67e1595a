"""A stand-in for LLM providers, on a loopback socket, for tests and benchmarks."""

from code4uie.testing.exchange import Fault, Request
from code4uie.testing.server import Simulator
from code4uie.testing.settings import Stats

__all__ = ["Fault", "Request", "Simulator", "Stats"]
