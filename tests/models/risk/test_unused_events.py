import numpy as np

from tests.models.readers.reading import as_batch, body
from zcor.models.risk.features.events import Concepts
from zcor.models.risk.unused_events import unused_events

KNOWN = {
    "prescriptions": Concepts("prescriptions", ["metformin"], np.full((1, 2), np.nan)),
    "measurements": Concepts("measurements", ["2160-0 (mg/dl)"], np.array([[1.0, 0.2]])),
}


def test_what_a_model_could_not_read_is_counted_for_each_patient():
    def result(code, value, unit, date="2020-01-01"):
        return {"date": date, "code": code, "value": value, "unit": unit}

    drugs = [{"date": "2020-01-01", "drug": name} for name in ("00093-7180-56", "10 mg", "riluzole")]
    fine = [
        result("2160-0", "1,1", "mg/dL"),
        result("1-1", "<5", None),
        result("2160-0", None, "mg/dL", "2022-01-01"),
    ]
    bodies = [
        body(prescriptions=[], measurements=fine),
        body(prescriptions=[*drugs, {"drug": "metformin"}], visits=[{"setting": "?"}]),
        body(measurements=[result("2160-0", ">9", "mg/dL"), result("2160-0", 90, "umol/L")]),
    ]
    histories = as_batch(bodies)
    assert [(patient, notice["message"]) for patient, notice in unused_events(KNOWN, histories)] == [
        (1, "Left out 1 prescription with no usable date."),
        (1, "Left out 2 prescriptions with no readable drug."),
        (2, "Left out 1 measurement with no exact value."),
        (2, "Left out 1 measurement in a unit that the model has not learnt."),
    ]
