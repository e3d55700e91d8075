"""Invented patients whose true risk is known. It shares no code with the simulator.

Each has some lifelong `CAUSES`, which multiply Gompertz hazards of dementia and of death, and each of which
is coded at some of their visits. Every other code is noise, though some of it is chronic too.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl

LAST_DAY = date(2023, 12, 31)
YEAR = 365.25
STEP = 1 / 12

CAUSES = {  # Share of people, hazard ratio for dementia, and for death.
    "I63.9": (0.08, 2.5, 1.6),
    "F32.9": (0.15, 1.8, 1.1),
    "E11.9": (0.22, 1.5, 1.4),
    "G20": (0.02, 3.5, 1.5),
    "H91.90": (0.14, 1.6, 1.0),
    "R41.3": (0.04, 3.0, 1.0),
    "I10": (0.50, 1.2, 1.2),
}
HARMLESS = {"I50.9": (0.10, 1, 2.2), "J44.9": (0.10, 1, 1.7)} | dict.fromkeys(
    ["M17.11", "E78.5", "K21.9", "E03.9", "M54.50", "H40.9", "L57.0", "J30.9", "M81.0", "G47.33"],
    (0.15, 1, 1),
)
FAMILIES = "B34 B35 B37 H10 H52 H60 J01 J06 J20 K29 K52 K59 L03 L20 L30 M25 M75 M79 N20 N30 N39 R06 R10 R19"
PASSING = [f"{family}.{end}" for family in f"{FAMILIES} S60 S80 S93".split() for end in (0, 1, 2, 8, 9)]
SPELLINGS = ["OXYBUTYNIN 5MG", "Oxybutynin chloride ER 10 mg tablet", "oxybutynin"]
IDLE_DRUGS = ["amoxicillin 500mg", "ibuprofen", "OMEPRAZOLE 20MG CAP", "cetirizine", "prednisone 5 mg"]
CODED_AT_A_VISIT = 0.4


@dataclass
class Population:
    patients: pl.DataFrame
    diagnoses: pl.DataFrame
    truth: pl.DataFrame
    """`risk_1y` and `risk_5y` on the last day, for those who are then in view, alive and well."""
    others: dict[str, pl.DataFrame] = field(default_factory=dict)
    risks: Callable[..., pl.DataFrame] | None = None
    """The `truth` of `years_ago`. With `late_incidence=1`, as if incidence had never changed."""

    def write(self, folder: Path) -> str:
        folder.mkdir(parents=True, exist_ok=True)
        for name, table in {"patients": self.patients, "diagnoses": self.diagnoses, **self.others}.items():
            table.write_parquet(folder / f"{name}.parquet")
        return str(folder)

    def cut(self, years):
        """The same people, with only their latest years of record."""
        start = pl.lit(LAST_DAY) - pl.duration(days=round(years * YEAR))
        patients = self.patients.with_columns(observation_start=pl.max_horizontal("observation_start", start))
        return Population(patients, self.diagnoses.filter(pl.col("date") >= start), self.truth)


def draw(
    size,
    seed=0,
    years=7,
    visits=4.0,
    on_entry=False,
    vascular=0.0,
    dates=True,
    late_incidence=1.0,
    unseen=None,
):
    """All enter `years` before the last day. `late_incidence` multiplies the hazard of the last two years.

    `unseen` adds prescriptions and measurements. It is the hazard ratio of a cause that shows only in a drug,
    and of two standard deviations of one measurement. With 1, both tables are noise.
    """
    random = np.random.default_rng(seed)
    age, male = random.uniform(55, 85, size), random.random(size) < 0.45
    chronic = CAUSES | HARMLESS
    shares, for_dementia, for_death = np.array(list(chronic.values())).T
    has = random.random((size, len(chronic))) < shares

    apart = np.random.default_rng([seed, 1])
    treated, level = apart.random(size) < 0.15, apart.standard_normal(size)
    hidden = np.log(unseen or 1) * (treated + level / 2 - 0.3)

    def hazards(time, late_incidence=late_incidence):
        dementia = 0.006 * np.exp(0.12 * (age + time - 75) + has @ np.log(for_dementia) + hidden)
        death = 0.016 * np.exp(0.095 * (age + time - 75) + has @ np.log(for_death) + 0.35 * male)
        return dementia * (late_incidence if time > years - 2 else 1), death

    onset, death = np.full(size, np.inf), np.full(size, np.inf)
    for start in np.arange(0, years, STEP):
        for day, hazard in zip((onset, death), hazards(start + STEP / 2), strict=True):
            wait = random.exponential(1 / hazard)
            np.minimum(day, np.where(wait < STEP, start + wait, np.inf), out=day)
    end = np.minimum(death, years)

    rate = visits * random.gamma(4, 1 / 4, size)
    if on_entry:  # They have it already, and it is first coded at one of their early visits.
        ill = random.random(size) < 1 - np.exp(-4 * hazards(0)[0])
        onset[ill] = random.exponential(1 / (CODED_AT_A_VISIT * np.maximum(rate[ill], visits)))

    person = np.repeat(np.arange(size), random.poisson(rate * end))
    time = random.random(len(person)) * end[person]
    visit, condition = np.nonzero(
        has[person] & (random.random((len(person), len(chronic))) < CODED_AT_A_VISIT)
    )
    popularity = 1 / np.arange(3, len(PASSING) + 3)
    passing = random.choice(random.permutation(PASSING), len(person), p=popularity / popularity.sum())
    (cases,) = np.nonzero(onset < end)
    kind = np.where(random.random(len(cases)) < vascular, "F01.50", "G30.9")

    def days(times):
        return np.datetime64(LAST_DAY) - np.round((years - times) * YEAR).astype("timedelta64[D]")

    ids = pl.Series([f"k{seed}-{number}" for number in range(size)])
    diagnoses = pl.DataFrame(
        {
            "patient_id": ids.gather(np.concatenate([person[visit], person, cases])),
            "date": days(np.concatenate([time[visit], time, onset[cases]])),
            "code": np.concatenate([np.array(list(chronic))[condition], passing, kind]),
        }
    )
    patients = pl.DataFrame({"patient_id": ids, "sex": np.where(male, "M", "F"), "birth_date": days(-age)})
    if dates:
        patients = patients.with_columns(
            observation_start=days(np.zeros(size)),
            observation_end=days(end),
            death_date=pl.when(pl.Series(death < years)).then(pl.Series(days(end))),
        )

    others = {}
    if unseen:
        rows = pl.DataFrame({"patient_id": ids.gather(person), "date": days(time)})
        test = apart.choice(["4548-4", "2160-0", "718-7"], len(rows))
        value = 6 + np.where(
            test == "4548-4",
            level[person] + 0.3 * apart.standard_normal(len(rows)),
            apart.standard_normal(len(rows)),
        )
        in_percent = apart.random(len(rows)) < 0.7
        prescribed = (SPELLINGS, 0.5 * treated[person]), (IDLE_DRUGS, 0.3)
        others["prescriptions"] = pl.concat(
            rows.with_columns(drug=apart.choice(names, len(rows))).filter(apart.random(len(rows)) < chance)
            for names, chance in prescribed
        )
        others["measurements"] = rows.with_columns(
            code=test,
            value=np.where(in_percent, value, 11 * value - 23),
            unit=np.where(in_percent, "%", "mmol/mol"),
        )

    def risks(years_ago=0.0, late_incidence=late_incidence):
        now, truth, free, risk = years - years_ago, {"patient_id": ids}, np.ones(size), np.zeros(size)
        for month in range(60):
            dementia, dying = hazards(now + (month + 0.5) * STEP, late_incidence)
            leaving = free * (1 - np.exp(-(dementia + dying) * STEP))
            risk, free = risk + leaving * dementia / (dementia + dying), free - leaving
            if month + 1 in (12, 60):
                truth[f"risk_{(month + 1) // 12}y"] = risk
        return pl.DataFrame(truth).filter(np.minimum(onset, death) >= now)

    return Population(patients, diagnoses, risks(), others, risks)
