"""A clinic of patients with known hazards, and the scores that a sound model would have issued for them."""

from datetime import timedelta
from typing import NamedTuple

import numpy as np
import polars as pl

import zcor
from tests.known_hazards import LAST_DAY, YEAR, draw

MODEL = "truth@20200101-000000-000"
LANGUAGES = ("Arabic", "English", "Spanish")
THRESHOLDS = {1: 0.03, 5: 0.15}


def day(years_ago):
    return LAST_DAY - timedelta(round(years_ago * YEAR))


class Clinic(NamedTuple):
    patients: pl.DataFrame
    diagnoses: pl.DataFrame
    groups: list

    def scores(self, years_ago, horizons=(1, 5)):
        """The true risks on that day, had incidence never changed, as `zcor score` would write them."""
        risks = pl.concat(each.risks(years_ago, late_incidence=1) for each in self.groups)
        in_view = self.patients.filter(pl.col("observation_end") >= day(years_ago))
        scores = in_view.select("patient_id", "language").join(risks, "patient_id", maintain_order="left")
        for years in horizons:
            risk = pl.col(f"risk_{years}y")
            figures = {"score": risk, "probability": risk, "flagged": risk > THRESHOLDS[years]}
            scores = scores.with_columns(value.alias(f"{name}_{years}y") for name, value in figures.items())
        about = {"as_of": day(years_ago), "status": "scored", "model": MODEL, "demo": True}
        return scores.drop("^risk_.*$").with_columns(pl.lit(value).alias(key) for key, value in about.items())

    def monitor(self, scores, **options):
        with zcor.read(patients=self.patients, diagnoses=self.diagnoses) as outcomes:
            return zcor.monitor(scores, outcomes=outcomes, target="dementia", store="no-store", **options)


def clinic(size, seed=0, incidence=(1, 1, 1), years=3, leaving=0.1):
    """A third speak each language. `incidence` multiplies each one's hazard in the last two years.

    `leaving` is the yearly rate at 70. It rises with age, and is three times as high in the first group.
    """
    groups = [
        draw(size // 3, 3 * seed + place, years, visits=0.5, late_incidence=each)
        for place, each in enumerate(incidence)
    ]
    patients = pl.concat(
        group.patients.with_columns(language=pl.lit(name))
        for group, name in zip(groups, LANGUAGES, strict=True)
    )
    age = (patients["observation_start"] - patients["birth_date"]).dt.total_days().to_numpy() / YEAR
    rate = leaving * np.exp(0.04 * (age - 70)) * np.where(patients["language"] == LANGUAGES[0], 3, 1)
    stay = np.minimum(np.random.default_rng([seed, 1]).exponential(size=len(age)) / (rate + 1e-9), 50)
    leaves = pl.col("observation_start") + pl.duration(days=pl.Series((stay * YEAR).astype(int)))
    patients = patients.with_columns(
        observation_end=pl.min_horizontal("observation_end", leaves),
        death_date=pl.when(pl.col("death_date") <= leaves).then("death_date"),
    )
    diagnoses = pl.concat(group.diagnoses for group in groups)
    seen = diagnoses.join(patients, "patient_id").filter(pl.col("date") <= pl.col("observation_end"))
    return Clinic(patients, seen.select(diagnoses.columns), groups)
