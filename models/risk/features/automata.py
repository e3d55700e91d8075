"""The 196 features of Table VI that come from the automata's likelihoods."""

import numpy as np

from zcor.models.compiled import Floats, kernel
from zcor.models.pfsa.bank import Bank, bank_likelihoods
from zcor.models.risk.features.layout import CATEGORY_COUNT, Layout
from zcor.models.risk.features.summary import Summary, summarise
from zcor.models.risk.features.windows import Windows

MEASURES = ("defect", "control_likelihood", "positive_likelihood", "likelihood_ratio")
MEASURE_COUNT, AGGREGATE_COUNT = len(MEASURES), 4

layout = Layout()
BY_CATEGORY = tuple(layout.per_category(measure) for measure in MEASURES)
OVERALL = tuple(layout.several(measure, Summary._fields[:AGGREGATE_COUNT]) for measure in MEASURES)
NAMES = tuple(layout.names)
DEFECT_NAMES = NAMES[:CATEGORY_COUNT]


@kernel
def automata_features(windows: Windows, bank: Bank, features: Floats, column: int) -> None:
    measures = np.empty((MEASURE_COUNT, CATEGORY_COUNT))
    defect, control, positive, likelihood_ratio = measures[0], measures[1], measures[2], measures[3]
    for i in range(len(windows.as_of)):
        first, stop = windows.offsets[i], windows.offsets[i + 1]
        bank_likelihoods(
            bank, windows.weeks[first:], windows.masks[first:], stop - first, windows.length[i], measures[1:3]
        )
        for c in range(CATEGORY_COUNT):
            defect[c] = control[c] - positive[c]  # Eq. 5
            likelihood_ratio[c] = positive[c] / control[c]

        out = features[i, column:]
        for measure in range(MEASURE_COUNT):
            for c in range(CATEGORY_COUNT):
                out[BY_CATEGORY[measure] + c] = measures[measure, c]
            summary = summarise(measures[measure])
            for part in range(AGGREGATE_COUNT):
                out[OVERALL[measure] + part] = summary[part]
