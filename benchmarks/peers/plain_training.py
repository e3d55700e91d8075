"""The script that a data scientist would write in an afternoon, with no calibration and no report.

It takes an index date a year, counts the codes before each, and predicts a dementia code within the next year
by four folds of 200 trees and a refit.
"""

import json
import sys
from datetime import date

import lightgbm
import numpy as np
import polars as pl
from scipy.sparse import csr_matrix, hstack
from sklearn.metrics import roc_auc_score

DEMENTIA = r"^(290|294\.[12]|331\.[01]|F0[123]|G30|G31\.0)"
FOLDS, TREES = 4, 200
SETTINGS = {"objective": "binary", "learning_rate": 0.05, "min_data_in_leaf": 50, "verbosity": -1}

diagnoses = pl.read_parquet(f"{sys.argv[1]}/diagnoses.parquet")
patients = pl.read_parquet(f"{sys.argv[1]}/patients.parquet")
onsets = (
    diagnoses.filter(pl.col("code").str.contains(DEMENTIA)).group_by("patient_id").agg(onset=pl.min("date"))
)
years = range(diagnoses["date"].min().year + 1, diagnoses["date"].max().year + 1)
index, year_on = pl.col("index"), pl.col("index").dt.offset_by("364d")
rows = (
    patients.join(onsets, "patient_id", "left")
    .join(pl.DataFrame({"index": [date(year, 1, 1) for year in years]}), how="cross")
    .with_columns(
        case=(pl.col("onset") <= year_on).fill_null(False),
        age=(index - pl.col("birth_date")).dt.total_days() / 365.25,
        male=pl.col("sex") == "M",
    )
    .filter(
        pl.col("age") >= 50,
        pl.col("observation_start") < index,
        (pl.col("onset") > index).fill_null(True),
        pl.col("case") | (pl.col("observation_end") >= year_on),
    )
    .with_row_index("row")
)
counts = (
    rows.select("row", "patient_id", "index")
    .join(diagnoses.with_columns(column=pl.col("code").rank("dense") - 1), "patient_id")
    .filter(pl.col("date") < index)
    .group_by("row", "column")
    .len()
)
codes = csr_matrix(
    (counts["len"], (counts["row"], counts["column"])), (len(rows), diagnoses["code"].n_unique()), np.float32
)
matrix = hstack([rows.select("age", "male").to_numpy(), codes], "csr", np.float32)
case, fold = rows["case"].to_numpy(), (rows["patient_id"].hash() % FOLDS).to_numpy()

risk = np.zeros(len(rows))
for k in range(FOLDS):
    trees = lightgbm.train(SETTINGS, lightgbm.Dataset(matrix[fold != k], case[fold != k]), TREES)
    risk[fold == k] = trees.predict(matrix[fold == k])
lightgbm.train(SETTINGS, lightgbm.Dataset(matrix, case), TREES)
print(json.dumps({"rows": len(rows), "columns": matrix.shape[1], "auc": roc_auc_score(case, risk)}))
