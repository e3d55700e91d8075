"""The predictability study of a population, and the training of the next-diagnosis model."""

from zcor.training.predictability.next_diagnoses import train_next_diagnoses

__all__ = ["train_next_diagnoses"]
