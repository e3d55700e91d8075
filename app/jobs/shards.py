"""A job's scored shard on disk: the answers, not the diagnoses, from which every format can be written."""

from dataclasses import dataclass
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
import orjson

from zcor.models.files import atomically
from zcor.models.predictability.profile import Profiles
from zcor.models.risk.eligibility import Checked
from zcor.models.risk.model import Risks
from zcor.models.risk.scores import Scores

_FIRST_CHECKED = ("reason", "observed_since", "blocked_by", "unrecognised", "undated")
"""The columns of release 0.1.0, which did not name them."""


@dataclass(frozen=True)
class SavedShard:
    path: Path

    def save(self, scores: Scores) -> None:
        checked, figures, defects = scores.risks
        with atomically(self.path) as draft:
            np.savez(
                draft,
                text=_encoded([scores.model, scores.horizons, scores.ids, list(scores.notices.items())]),
                explanations=_encoded(scores.explanations),
                as_of=scores.as_of,
                checked=np.stack(checked),
                checked_names=np.array(Checked._fields),
                figures=figures,
                defects=defects.astype(np.float32),  # As they were computed, so nothing is lost.
                profiles=scores.profiles.values,
            )

    def load(self, measures: bool = True) -> Scores:
        """Without `measures`, the defects, profiles and explanations, which are most of it, stay unread."""
        with np.load(self.path) as saved:
            model, horizons, ids, notices = orjson.loads(saved["text"].tobytes())
            columns = dict(zip(saved.get("checked_names", _FIRST_CHECKED), saved["checked"], strict=True))
            checked = Checked(*(columns.get(name, np.zeros(len(ids), np.int64)) for name in Checked._fields))
            defects, profiles = (saved[name] if measures else np.empty(0) for name in ("defects", "profiles"))
            risks = Risks(checked, saved["figures"], defects.astype(float))
            scores = Scores(
                model, tuple(horizons), ids, saved["as_of"], risks, Profiles(profiles), dict(notices)
            )
            if measures and "explanations" in saved:
                scores.explanations = orjson.loads(saved["explanations"].tobytes())
        return scores

    def patients(self) -> int:
        """0 if the file is missing or cut short."""
        try:
            with self.path.open("rb") as file, np.load(file) as saved:
                return len(saved["as_of"])
        except (FileNotFoundError, BadZipFile, EOFError, ValueError):
            return 0


def _encoded(value: object) -> np.ndarray:
    return np.frombuffer(orjson.dumps(value), np.uint8)
