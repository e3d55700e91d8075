"""Seeded synthetic stays for the tutorial and the tests. They show the machinery, and nothing about patients.

A pneumonia shows in symptoms and treatment from the day it begins, and is named now and then, if at all.
A bronchitis looks the same for a day or two. So symptoms are evidence while recent, and a name for good.
"""

import random
from datetime import datetime, timedelta
from pathlib import Path

import polars as pl

from zcor.models.errors import InputError
from zcor.models.files import atomically
from zcor.models.notes.stays import LAST_ELEMENT

_ONSET_WEIGHTS = (26, 14, 5, 4, 2, 2, 1, 1)
_POSITIVE_SHARE = 0.45

_ROUTINE = (
    "Slept well overnight.",
    "Pain is controlled.",
    "Tolerating a soft diet.",
    "Abdomen soft, no tenderness.",
    "Heparin for DVT prophylaxis.",
    "Hypertension, on home amlodipine.",
    "Walked in the hall with the therapist.",
    "Mild edema of both ankles.",
    "Urine output is adequate.",
    "Family updated by telephone.",
)
_WELL = ("Lungs are clear.", "No fever or cough.", "Breathing easily on room air.", "Cough: no")
_ILL = (
    "Fever overnight with purulent sputum.",
    "Crackles at the right base.",
    "Needs more oxygen today.",
    "Continue ceftriaxone and azithromycin.",
    "The film shows a lower lobe consolidation.",
    "Productive cough, white count rising.",
)
_NAMED = ("Treating her for pneumonia.", "Right lower lobe PNA.", "No change in the pneumonia.")
_NOT_NAMED = (
    "No evidence of pneumonia.",
    "Pneumonia was ruled out.",
    "Pneumonia cannot be excluded.",
    "At risk for aspiration pneumonia.",
    "Her husband had pneumonia last month.",
)


def write_synthetic_stays(count: int, seed: int, output: Path) -> None:
    """Write `stays.csv`, `notes.csv` and `labels.csv`. The `simulated` column marks them as synthetic."""
    if output.exists() and (not output.is_dir() or any(output.iterdir())):
        raise InputError(f"{output} is not empty: give a new folder")
    draw = random.Random(seed)
    stays, notes, labels = [], [], []
    for number in range(count):
        patient = f"synthetic-{seed}-{number}"
        admitted = datetime(2024, 1, 1) + timedelta(days=draw.randrange(300), hours=draw.randrange(8))
        stays.append((patient, admitted, True))
        days = range(LAST_ELEMENT + 1)
        onset = draw.choices(days, _ONSET_WEIGHTS)[0] if draw.random() < _POSITIVE_SHARE else len(days)
        bronchitis = draw.randrange(2 * len(days))  # A day or two that look like pneumonia.
        naming = draw.random() < 0.6
        for day in days:
            ill = 0.8 if day >= onset else 0.6 if bronchitis <= day <= bronchitis + 1 else 0.12
            named = 0.01 if day < onset or not naming else 0.7 if day == onset else 0.15
            text = _note(draw, ill, named, 0.02 if day >= onset else 0.12)
            notes.append(
                (patient, admitted + timedelta(days=day, hours=draw.randrange(1, 15)), "progress", text)
            )
            labels.append((patient, day, int(day >= onset)))
    tables = {
        "stays": pl.DataFrame(stays, ["patient_id", "admitted_at", "simulated"], orient="row"),
        "notes": pl.DataFrame(notes, ["patient_id", "time", "type", "text"], orient="row"),
        "labels": pl.DataFrame(labels, ["patient_id", "day", "label"], orient="row"),
    }
    for name, table in tables.items():
        with atomically(output / f"{name}.csv", shared=True) as draft:
            table.write_csv(draft, datetime_format="%Y-%m-%dT%H:%M")


def _note(draw: random.Random, ill: float, named: float, not_named: float) -> str:
    """Each argument is the chance of a sentence of that kind."""
    sentences = draw.sample(_ROUTINE, 3) + [
        draw.choice(_ILL if draw.random() < ill else _WELL) for _ in range(3)
    ]
    sentences += [draw.choice(_NAMED)] * (draw.random() < named)
    sentences += [draw.choice(_NOT_NAMED)] * (draw.random() < not_named)
    draw.shuffle(sentences)
    return "Synthetic progress note:\n" + "\n".join(f"- {sentence}" for sentence in sentences)
