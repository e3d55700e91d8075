"""LightGBM's trees, evaluated without LightGBM and with the same results."""

import re
from typing import NamedTuple

import numpy as np

from zcor.models.compiled import Floats, Ints, kernel, step
from zcor.models.errors import ArtifactError, InputError

BLOCK = 64  # Rows that pass through a split together, in the processor's vector registers.
FEW_ROWS = 12  # Below this, walking each row alone is quicker than a mostly empty block.
ZERO_BAND = np.float32(1e-35)  # LightGBM reads anything this close to zero as zero.

# The fields of LightGBM's `decision_type`.
CATEGORICAL, DEFAULT_LEFT = 1, 2
MISSING_NONE, MISSING_ZERO = 0, 1

SPLIT = np.dtype(
    [
        ("feature", np.uint32),
        ("threshold", np.float32),
        ("missing_band", np.float32),  # A value this close to zero is missing; negative if only NaN is.
        ("left", np.int32),
        ("right", np.int32),
        ("missing", np.int32),
    ]
)


class Forest(NamedTuple):
    """All trees in flat arrays. A node is the index of a split, which follows its parent's, or ~leaf."""

    roots: Ints
    first_splits: Ints  # Tree t has the splits from `first_splits[t]` up to `first_splits[t + 1]`.
    splits: np.ndarray
    leaves: Floats
    used_features: Ints  # What a split's `feature` counts in: the columns that some split reads.
    feature_count: int

    @classmethod
    def parse(cls, lightgbm_text: str) -> "Forest":
        """Read what `Booster.model_to_string` writes."""
        try:
            return _parse(lightgbm_text)
        except (ValueError, IndexError, OverflowError) as error:
            raise ArtifactError("The text of a LightGBM model is damaged.") from error

    def raw(self, features: Floats) -> Floats:
        """The sum of the trees for each row: `Booster.predict(features, raw_score=True)`."""
        if features.ndim != 2 or features.shape[1] != self.feature_count or features.dtype != np.float32:
            raise InputError(f"These trees take rows of {self.feature_count} float32 features.")
        sums = np.zeros(len(features))
        add_trees = _add_row_by_row if len(features) < FEW_ROWS else _add_in_blocks
        add_trees(*self[:5], np.require(features, requirements=["C", "W"]), sums)
        return sums


def _parse(text: str) -> Forest:
    def field(name: str, dtype: type = np.int64) -> np.ndarray:
        return np.array(" ".join(re.findall(f"\n{name}=(.*)", text)).split(), dtype)

    text = text[: text.index("\nend of trees")]
    decisions = field("decision_type")
    unsupported = {
        "categorical splits": (decisions & CATEGORICAL).any(),
        "linear leaves": field("is_linear").any(),
        "several classes": field("num_tree_per_iteration")[0] != 1,
        "averaged trees": "\naverage_output" in text,
    }
    for name, is_present in unsupported.items():
        if is_present:
            raise ArtifactError(f"LightGBM models with {name} are not supported.")

    leaf_counts, leaves = field("num_leaves"), field("leaf_value", np.float64)
    first_leaves, first_splits = np.cumsum([0, *leaf_counts]), np.cumsum([0, *(leaf_counts - 1)])
    feature_count = int(field("max_feature_idx")[0]) + 1
    used_features, places = np.unique(field("split_feature"), return_inverse=True)
    if len(leaves) != first_leaves[-1] or ((used_features < 0) | (used_features >= feature_count)).any():
        raise ValueError("The leaves or features do not match their counts.")

    tree = np.repeat(np.arange(len(leaf_counts)), leaf_counts - 1)
    splits = np.empty(len(tree), SPLIT)
    for side in ("left", "right"):
        child = field(f"{side}_child")
        splits[side] = np.where(child < 0, child - first_leaves[tree], child + first_splits[tree])
        is_later_split = (splits[side] > np.arange(len(tree))) & (child < leaf_counts[tree] - 1)
        if not np.where(child < 0, ~child < leaf_counts[tree], is_later_split).all():
            raise ValueError("A child lies outside its tree.")
    splits["feature"] = places
    splits["threshold"] = _single_precision(field("threshold", np.float64))
    missing_type = decisions >> 2 & 3
    goes_left = np.where(missing_type == MISSING_NONE, splits["threshold"] >= 0, decisions & DEFAULT_LEFT)
    splits["missing"] = np.where(goes_left, splits["left"], splits["right"])
    splits["missing_band"] = np.where(missing_type == MISSING_ZERO, ZERO_BAND, -1)
    roots = np.where(leaf_counts > 1, first_splits[:-1], ~first_leaves[:-1]).astype(np.int32)
    return Forest(roots, first_splits, splits, leaves, used_features, feature_count)


def _single_precision(thresholds: Floats) -> Floats:
    """Thresholds that divide float32 values just as LightGBM's doubles do, and never cut the zero band."""
    down = np.float32(-np.inf)
    with np.errstate(over="ignore"):
        nearest = thresholds.astype(np.float32)
        below = np.where(nearest > thresholds, np.nextafter(nearest, down), nearest)
    band_edge = np.where(thresholds < 0, np.nextafter(-ZERO_BAND, down), ZERO_BAND)
    return np.where(abs(below) <= ZERO_BAND, band_edge, below)


@step
def _child(value: float, threshold: float, missing_band: float, left: int, right: int, missing: int) -> int:
    present = left if value <= threshold else right
    return present if abs(value) > missing_band else missing


@kernel
def _add_row_by_row(
    roots: Ints,
    first_splits: Ints,
    splits: np.ndarray,
    leaves: Floats,
    used_features: Ints,
    features: Floats,
    sums: Floats,
) -> None:
    """Take one step in every unfinished tree in turn, so that the processor can overlap the steps."""
    nodes = np.empty(len(roots), np.int32)
    unfinished = np.empty(len(roots), np.uint32)
    for row in range(len(sums)):
        count = 0
        for tree in range(len(roots)):
            nodes[tree], unfinished[count] = roots[tree], tree
            count += roots[tree] >= 0
        while count:
            walking, count = count, 0
            for place in range(walking):
                at = unfinished[place]
                split = splits[np.uint32(nodes[at])]
                value = features[row, np.uint64(used_features[split.feature])]
                node = _child(
                    value, split.threshold, split.missing_band, split.left, split.right, split.missing
                )
                nodes[at], unfinished[np.uint64(count)] = node, at
                count += node >= 0
        for tree in range(len(roots)):
            sums[row] += leaves[np.uint32(~nodes[tree])]


@kernel
def _add_in_blocks(
    roots: Ints,
    first_splits: Ints,
    splits: np.ndarray,
    leaves: Floats,
    used_features: Ints,
    features: Floats,
    sums: Floats,
) -> None:
    """Show every split to every row of a block. That is more comparisons than a walk, but no branches."""
    columns = np.empty((len(used_features), BLOCK), np.float32)
    # Each row's node, counted from the present split. Every entry then changes at every split, where keeping
    # the node itself would compile to masked stores, which are several times slower.
    ahead = np.empty(BLOCK, np.int32)
    for start in range(0, len(sums), BLOCK):
        rows = BLOCK if start + BLOCK <= len(sums) else len(sums) - start
        for column in range(len(used_features)):
            for row in range(rows):
                columns[column, row] = features[np.uint64(start + row), np.uint64(used_features[column])]
        for tree in range(len(roots)):
            for row in range(BLOCK):
                ahead[row] = roots[tree] - first_splits[tree]
            for node in range(first_splits[tree], first_splits[tree + 1]):
                split = splits[node]
                feature, threshold, band = split.feature, split.threshold, split.missing_band
                left, right, missing = split.left - node, split.right - node, split.missing - node
                for row in range(BLOCK):
                    child = _child(columns[feature, row], threshold, band, left, right, missing)
                    ahead[row] = np.int32(child if ahead[row] == 0 else ahead[row]) - 1
            for row in range(rows):
                sums[np.uint64(start + row)] += leaves[np.uint32(~(ahead[row] + first_splits[tree + 1]))]
