import pytest

from tests.training.predictability.sources import dataset_of
from zcor.models.errors import InputError
from zcor.models.icd.hierarchy import CATEGORY, CHAPTER
from zcor.training.predictability.network import history_of, network


def test_each_diagnosis_links_to_each_of_the_next_visit():
    history = [(0, "401.9"), (0, "250.00"), (5, "428.0"), (5, "401.1"), (9, "428.0")]
    days, codes = history_of(dataset_of([[(0, "486")], history], 1), "p1")
    nodes, links = network(days, codes, CATEGORY)
    assert nodes == {"250": 1, "401": 2, "428": 2}
    assert links == {
        ("250", "401"): 1,
        ("250", "428"): 1,
        ("401", "401"): 1,
        ("401", "428"): 2,
        ("428", "428"): 1,
    }
    assert network(days, codes, CHAPTER).links == {("240-279", "390-459"): 1, ("390-459", "390-459"): 2}


def test_an_unknown_patient_is_refused_and_not_quoted():
    with pytest.raises(InputError, match=r"^the patient to draw is not in the data$"):
        history_of(dataset_of([[(0, "486")]]), "SECRET")
