"""As polars_fhir.py, in DuckDB."""

import json
import sys

import duckdb

concept, reference = "STRUCT(coding STRUCT(system VARCHAR, code VARCHAR)[])", "STRUCT(reference VARCHAR)"
patient = dict.fromkeys(["id", "gender", "birthDate", "deceasedDateTime"], "VARCHAR")
condition = {
    **dict.fromkeys(["id", "recordedDate", "onsetDateTime"], "VARCHAR"),
    **dict.fromkeys(["subject", "encounter"], reference),
    **dict.fromkeys(["code", "verificationStatus"], concept),
    "category": f"{concept}[]",
}
rows = 0
for name, columns in (("Patient", patient), ("Condition", condition)):
    duckdb.read_json(f"{sys.argv[1]}/{name}.ndjson", columns=columns).create(name)
    rows += len(duckdb.table(name))
print(json.dumps({"rows": rows}))
