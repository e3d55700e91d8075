"""The one way from histories to scores, for requests, files and jobs."""

from collections.abc import Iterator
from datetime import date

import numpy as np

from zcor.models.compiled import Bools
from zcor.models.predictability.profile import Profiles, profiles
from zcor.models.records.histories import Histories, Named
from zcor.models.records.requests import PatientRecord, from_records
from zcor.models.risk import explanation
from zcor.models.risk.model import CHUNK_ROWS
from zcor.models.risk.notices import Notice, find_notices
from zcor.models.risk.scores import RiskModelIdentity, Scores
from zcor.models.risk.storage import from_artifact
from zcor.models.risk.unused_events import unused_events
from zcor.models.store.artifact import Artifact

RETRAIN: Notice = {
    "code": "retrain",
    "message": "This model was trained by zcor 0.1.0, whose probabilities can be far off. Retrain it.",
}


class Scorer:
    def __init__(self, artifact: Artifact) -> None:
        self.artifact = artifact
        self.model = from_artifact(artifact)
        self._outdated = self.model.is_outdated
        manifest = artifact.manifest
        self.identity: RiskModelIdentity = {
            "name": manifest.name,
            "version": manifest.version,
            "target": self.model.target.name,
            "demo": manifest.demo,
        }

    def score(self, histories: Histories, explain: bool = False, measures: Profiles | None = None) -> Scores:
        """`measures` are the histories' profiles, where another model has worked them out already."""
        model, as_of = self.model, histories.patients.as_of
        risks = model.risks(histories, np.arange(len(histories)), as_of)
        notices = find_notices(model.study, histories, risks.checked)
        for patients, notice in self._advice(histories):
            for patient in np.flatnonzero(patients & (risks.checked.reason == 0)).tolist():
                notices.setdefault(patient, []).append(notice)
        for patient, notice in unused_events(model.other_kinds, histories):
            if not risks.checked.reason[patient]:
                notices.setdefault(patient, []).append(notice)
        scores = Scores(
            self.identity,
            model.horizons,
            histories.ids,
            as_of,
            risks,
            measures or profiles(histories),
            notices,
        )
        scores.attributes = histories.attributes
        if explain:
            scores.explanations = explanation.explain(model, histories, risks)
        return scores

    def _advice(self, histories: Histories) -> Iterator[tuple[Bools | bool, Notice]]:
        """What would make a risk better, and for whom."""
        if self._outdated:
            yield True, RETRAIN
        kinds, missing = list(self.model.other_kinds), np.zeros(len(histories), np.int64)
        for place, kind in enumerate(kinds):
            missing |= (~histories.others[kind].known if kind in histories.others else True) << place
        for bits in set(missing.tolist()) - {0}:
            names = " and ".join(kind for place, kind in enumerate(kinds) if bits >> place & 1)
            message = f"This risk is without the patient's {names}, which would sharpen it."
            yield missing == bits, {"code": "missing_events", "message": message}

    def warm_up(self) -> None:
        """Load every kernel that scoring calls, so that no request waits for one."""
        records = [
            PatientRecord(
                patient_id=sex,
                sex=sex,
                birth_date=date(1940, 1, 1),
                as_of=date(2020, 1, 1),
                diagnoses=[{"date": date(2019, 1, 1), "code": "I10"}],
            )
            for sex in self.model.study.sexes
        ]
        histories = from_records(records, 0)
        self.score(histories).answers()
        # Whatever the study makes of these patients, and in the two sizes that the trees treat differently.
        for concepts in self.model.other_kinds.values():
            concepts.terms(Named.unknown(1), np.arange(1), histories.patients.as_of[:1], 1)
        for copies in (1, CHUNK_ROWS // 8):
            patient = np.arange(len(histories)).repeat(copies)
            as_of = histories.patients.as_of[patient]
            self.model.log_odds(histories, patient, as_of, np.zeros_like(patient), np.arange(len(patient)))
