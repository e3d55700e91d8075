"""Read the fields that zcor needs from a Bulk export's Patients and Conditions, with no join or check."""

import json
import sys

import polars as pl

concept = pl.Struct({"coding": pl.List(pl.Struct({"system": pl.String, "code": pl.String}))})
reference = pl.Struct({"reference": pl.String})
patient = dict.fromkeys(["id", "gender", "birthDate", "deceasedDateTime"], pl.String)
condition = {
    **dict.fromkeys(["id", "recordedDate", "onsetDateTime"], pl.String),
    **dict.fromkeys(["subject", "encounter"], reference),
    **dict.fromkeys(["code", "verificationStatus"], concept),
    "category": pl.List(concept),
}
patients = pl.read_ndjson(f"{sys.argv[1]}/Patient.ndjson", schema=patient)
conditions = pl.read_ndjson(f"{sys.argv[1]}/Condition.ndjson", schema=condition)
print(json.dumps({"rows": patients.height + conditions.height}))
