"""How often an explanation names a cause that the simulator planted."""

from pathlib import Path

import numpy as np

from tests.training.risk.judging import fit_on
from zcor.models.readers.dataset import open_dataset
from zcor.models.records.histories import NO_DATE
from zcor.models.risk.eligibility import NEVER
from zcor.models.risk.explanation import explain
from zcor.training.simulator import simulate
from zcor.training.simulator.settings import PlantedCause, SimulatorSettings

CAUSE = PlantedCause("696.1", "L40.0")
CAUSE_CATEGORY = "integumentary"
DAYS_BEFORE_DIAGNOSIS = 180


def share_found(patients: int, folder: Path, signal: bool = False, **settings: object) -> tuple[float, int]:
    """Train on one sample, and screen another's cases before their diagnosis.

    Gives the share of flagged cases whose strongest category and code are the planted ones, and their number.
    """
    for seed in (1, 2):
        simulate(patients, seed, folder / str(seed), settings=SimulatorSettings(signal=signal, planted=CAUSE))
    scorer = fit_on(folder / "1", folder, horizons=(1,), **settings)

    found = []
    with open_dataset(str(folder / "2")) as dataset:
        for shard in dataset.shards:
            histories = shard.load()
            onset = scorer.model.eligibility.onset(histories)
            (cases,) = ((onset != NEVER) & (onset != NO_DATE)).nonzero()
            histories = histories.take(cases)
            histories.patients.as_of[:] = onset[cases] - DAYS_BEFORE_DIAGNOSIS
            risks = scorer.model.risks(histories, np.arange(len(histories)), histories.patients.as_of)
            for flagged, why in zip(
                risks.flagged[:, 0], explain(scorer.model, histories, risks), strict=True
            ):
                if flagged and why:
                    categories = [entry["category"] for entry in why["categories"]]
                    codes = [entry["code"] for entry in why["codes"]]
                    found.append(
                        categories[:1] == [CAUSE_CATEGORY] and codes[:1] in ([CAUSE.icd9], [CAUSE.icd10])
                    )
    return float(np.mean(found)), len(found)
