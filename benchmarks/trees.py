"""Trees"""

from collections.abc import Iterator
from functools import partial

import lightgbm
import numpy as np

from benchmarks.harness import Result, cpu_seconds, report
from zcor.models.compiled import Floats
from zcor.models.risk.trees import Forest

FEATURES = 377  # The widest of the paper's feature groups.
TREES = 300


def patients(count: int, seed: int) -> tuple[Floats, Floats]:
    """Random features, one in twenty missing, and labels that depend on a few of them."""
    random = np.random.default_rng(seed)
    features = random.standard_normal((count, FEATURES), np.float32)
    labels = features[:, :20].sum(axis=1) + random.normal(0, 3, count) > 0
    features[random.random(features.shape, np.float32) < 0.05] = np.nan
    return features, labels.astype(float)


def measure(quick: bool) -> Iterator[Result]:
    settings = {
        "objective": "binary",
        "max_bin": 31,
        "feature_fraction": 0.2,
        "num_threads": 1,
        "verbose": -1,
    }
    for leaves in (31,) if quick else (7, 31):
        booster = lightgbm.train(
            settings | {"num_leaves": leaves}, lightgbm.Dataset(*patients(4000, 0)), TREES
        )
        forest = Forest.parse(booster.model_to_string())
        predict = partial(booster.predict, raw_score=True, num_threads=1)
        work = f"{TREES} trees of {leaves} leaves"

        # A different row each time, or the processor would learn the way through the trees.
        rows = patients(1000, 1)[0][:, None]
        ours, peer = (cpu_seconds(lambda f=f, rows=rows: list(map(f, rows))) for f in (forest.raw, predict))
        yield Result(work, "1 row", ours / len(rows), peer / len(rows), "LightGBM", goal=2)

        for count in (10_000,) if quick else (10_000, 100_000):
            features, _ = patients(count, 1)
            np.testing.assert_array_equal(forest.raw(features), predict(features))
            ours, peer = (cpu_seconds(partial(f, features), repeats=2) for f in (forest.raw, predict))
            yield Result(work, f"{count:,} rows", ours, peer, "LightGBM", goal=4)


if __name__ == "__main__":
    report(measure)
