import numpy as np
import pytest

from tests.models.predictability.naive import icd9_codes
from tests.training.predictability.sources import corpus_of, dataset_of
from zcor.training.predictability.corpus import SLACK, Drawn, Sampler

PATIENTS = [list(enumerate(icd9_codes(20)[: i % 17])) for i in range(400)]


@pytest.mark.parametrize("shard", [7, 400])
def test_the_sample_is_the_start_of_one_random_order_whatever_the_shards(shard):
    everyone, sample = corpus_of(PATIENTS), corpus_of(PATIENTS, 500, shard)
    assert everyone.patients == sum(map(bool, PATIENTS))
    assert 500 - 17 < sample.diagnoses <= 500
    np.testing.assert_array_equal(sample.offsets, everyone.offsets[: sample.patients + 1])


def test_the_sampler_never_holds_much_more_than_its_limit():
    sampler = Sampler(300)
    for shard in dataset_of(PATIENTS, 5).shards:
        sampler.add(Drawn.of(shard.load(), 0))
        assert sum(part.codes.shape[1] for part in sampler.parts) <= SLACK * 300
