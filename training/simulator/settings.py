"""What can be varied in a simulation."""

from dataclasses import dataclass

from zcor.models.records.kinds import KINDS


@dataclass(frozen=True)
class PlantedCause:
    """A lifelong condition, written with these codes, that multiplies the hazard of dementia."""

    icd9: str
    icd10: str
    hazard_ratio: float = 5.0
    share: float = 0.15


@dataclass(frozen=True)
class SimulatorSettings:
    use: float = 1.0
    """Multiplies how often people are seen, and so their number of codes."""
    signal: bool = True
    """Without it, dementia and death depend on nothing but a planted cause."""
    planted: PlantedCause | None = None
    kinds: tuple[str, ...] = KINDS
    """The tables to write beside patients and diagnoses. Leaving one out changes no other."""
