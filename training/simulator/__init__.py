"""Invented patients whose records resemble insurance claims. No figure from them is clinical evidence."""

from zcor.training.simulator.folder import Totals, simulate
from zcor.training.simulator.settings import PlantedCause, SimulatorSettings

__all__ = ["PlantedCause", "SimulatorSettings", "Totals", "simulate"]
