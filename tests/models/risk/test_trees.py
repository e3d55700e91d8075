import re
from functools import cache

import lightgbm
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from zcor.models.errors import ArtifactError, InputError
from zcor.models.risk.trees import BLOCK, FEW_ROWS, ZERO_BAND, Forest

SETTINGS = {
    "missing values": {},
    "zero as missing": {"zero_as_missing": True},
    "no missing values": {"use_missing": False},
    "stumps": {"num_leaves": 2},
    "deep": {"num_leaves": 200, "min_data_in_leaf": 2},
    "a single leaf": {"min_gain_to_split": 1e9},
}


def train(categorical="auto", **settings):
    random = np.random.default_rng(0)
    features = random.normal(size=(1500, 6))
    features[:, 1] = features[:, 1].round()
    features[:, 2] = random.integers(0, 4, 1500)
    labels = features[:, [0, 1, 3, 4]].sum(axis=1) + 2 * (features[:, 2] % 2) + random.normal(size=1500) > 1
    features[random.random(1500) < np.where(labels, 0.3, 0.05), 3] = np.nan
    features[random.random(1500) < np.where(labels, 0.05, 0.3), 4] = np.nan
    features[:, 5] = 0
    data = lightgbm.Dataset(features, labels, categorical_feature=categorical)
    return lightgbm.train({"objective": "binary", "verbose": -1, "num_threads": 1} | settings, data, 12)


@cache
def booster(name):
    return train(**SETTINGS[name])


@pytest.mark.parametrize("name", SETTINGS)
@given(st.integers(0, 10**6), st.sampled_from([1, FEW_ROWS - 1, FEW_ROWS, BLOCK, 2 * BLOCK + 1]))
def test_forest_equals_lightgbm_on_and_beside_every_threshold(name, seed, rows):
    text = booster(name).model_to_string()
    random = np.random.default_rng(seed)
    thresholds = np.array(" ".join(re.findall("\nthreshold=(.*)", text)).split() or [0], float).clip(
        -1e30, 1e30
    )
    special = [0, -0.0, np.nan, np.inf, -np.inf, ZERO_BAND, -ZERO_BAND, 1e-40]
    shape = (rows, 6)
    values = np.where(
        random.random(shape) < 0.3, random.choice(special, shape), random.choice(thresholds, shape)
    )
    values = values.astype(np.float32)
    with np.errstate(over="ignore"):
        beside = np.nextafter(values, random.choice(np.float32([-np.inf, np.inf]), shape))
    features = np.where(random.random(shape) < 0.5, values, beside)
    expected = booster(name).predict(features, raw_score=True, num_threads=1)
    assert np.array_equal(Forest.parse(text).raw(features), expected)


def test_any_layout_of_rows_and_none():
    forest = Forest.parse(booster("deep").model_to_string())
    features = np.random.default_rng(0).normal(size=(6, 40)).astype(np.float32).T
    assert np.array_equal(forest.raw(features), booster("deep").predict(features, raw_score=True))
    assert forest.raw(features[:0]).shape == (0,)


@pytest.mark.parametrize(
    "features", [np.zeros((1, 5), np.float32), np.zeros(6, np.float32), np.zeros((1, 6))]
)
def test_other_rows_are_refused(features):
    with pytest.raises(InputError, match="6 float32 features"):
        Forest.parse(booster("stumps").model_to_string()).raw(features)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"categorical": [2]}, "categorical splits"),
        ({"linear_tree": True}, "linear leaves"),
        ({"objective": "multiclass", "num_class": 2}, "several classes"),
        ({"boosting": "rf", "bagging_freq": 1, "bagging_fraction": 0.5}, "averaged trees"),
    ],
)
def test_unsupported_models_are_refused(settings, cause):
    with pytest.raises(ArtifactError, match=cause):
        Forest.parse(train(**settings).model_to_string())


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("left_child", "0"),
        ("right_child", "500"),
        ("right_child", "-500"),
        ("split_feature", "6"),
        ("split_feature", "-1"),
        ("num_leaves", "0"),
        ("leaf_value", ""),
        ("threshold", "x"),
    ],
)
def test_a_damaged_model_is_refused_before_any_kernel_follows_it(field, value):
    text = re.sub(f"\n{field}=\\S+", f"\n{field}={value}", booster("deep").model_to_string(), count=1)
    with pytest.raises(ArtifactError, match="damaged"):
        Forest.parse(text)


def test_a_truncated_model_is_refused():
    text = booster("deep").model_to_string()
    with pytest.raises(ArtifactError, match="damaged"):
        Forest.parse(text[: text.index("Tree=5")])
