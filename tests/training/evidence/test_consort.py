from collections import Counter

from hypothesis import example, given
from hypothesis import strategies as st

from zcor.training.cohorts.cohort import Cohort, Consort
from zcor.training.evidence.consort import consort

COUNT = st.integers(0, 40)


def flows(shared, by_horizon):
    counts = {}
    for years, (censored, cases, controls) in enumerate(by_horizon, 1):
        removed = Counter({**{f"rule {i}": count for i, count in enumerate(shared)}, "censored": censored})
        counts[years] = Consort(removed.total() + cases + controls, removed, cases, controls, 0)
    return consort(Cohort("screening", tuple(counts), None, None, counts), "held out")


@given(st.lists(COUNT, max_size=3), st.lists(st.tuples(COUNT, COUNT, COUNT), min_size=1, max_size=3))
@example([50], [(3, 100, 900), (400, 100, 503)])
def test_no_small_count_is_shown_or_left_by_subtraction(shared, by_horizon):
    found = flows(shared, by_horizon)
    parts = [[*flow["removed"].values(), flow["cases"], flow["non_cases"]] for flow in found]
    assert len({tuple(part is None for part in each) for each in parts}) == 1
    for flow, each in zip(found, parts, strict=True):
        assert not any(part in range(1, 11) for part in [flow["patients"], *each])
        if flow["patients"] is not None:
            assert flow["patients"] - sum(filter(None, each)) not in range(1, 11)


def test_a_reason_is_given_up_before_the_cases():
    (flow,) = flows([3, 0, 500], [(700, 40, 900)])
    assert list(flow["removed"].values()) == [None, 0, None, 700]
    assert (flow["cases"], flow["non_cases"]) == (40, 900)
