"""Who is at risk of dementia years ahead, from the diagnosis codes a clinic already has.

>>> import zcor
>>> data = zcor.read("extract/")
>>> zcor.train(data, horizons=[1, 5]).score(data)
"""

from importlib import import_module
from typing import TYPE_CHECKING

from zcor.models.errors import (
    ArtifactError,
    CohortError,
    InputError,
    LimitError,
    ModelNotFoundError,
    ZcorError,
)

# The rest are imported at first use, so that `import zcor` is quick.
if TYPE_CHECKING:
    from zcor.app.library.data import Data, read
    from zcor.app.library.evaluation import EvaluationReport
    from zcor.app.library.model import Model, Panel, load
    from zcor.app.library.monitoring import MonitorReport, monitor
    from zcor.app.library.outreach import Worklist, worklist
    from zcor.app.library.reports import Report
    from zcor.app.library.service import create_app
    from zcor.app.library.simulation import simulate
    from zcor.app.library.study import PredictabilityReport, predictability
    from zcor.app.library.training import train
else:
    _MODULES = {
        "Data": "data",
        "read": "data",
        "EvaluationReport": "evaluation",
        "Model": "model",
        "Panel": "model",
        "load": "model",
        "MonitorReport": "monitoring",
        "monitor": "monitoring",
        "Worklist": "outreach",
        "worklist": "outreach",
        "Report": "reports",
        "create_app": "service",
        "simulate": "simulation",
        "PredictabilityReport": "study",
        "predictability": "study",
        "train": "training",
    }

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'zcor' has no attribute {name!r}")
        return getattr(import_module(f"zcor.app.library.{_MODULES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__


# fmt: off
__all__ = [
    "ArtifactError", "CohortError", "Data", "EvaluationReport", "InputError", "LimitError", "Model",
    "ModelNotFoundError", "MonitorReport", "Panel", "PredictabilityReport", "Report", "Worklist",
    "ZcorError", "create_app", "load", "monitor", "predictability", "read", "simulate", "train", "worklist",
]
