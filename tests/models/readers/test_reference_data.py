from collections import Counter

import pytest

from tests.models.readers.reading import load
from zcor.models.errors import InputError
from zcor.models.readers.dataset import open_dataset
from zcor.models.records.histories import to_date


@pytest.mark.parametrize(
    ("name", "patients", "dead"), [("synpuf", 500, 22), ("cms_rif", 3, 0), ("omop", 50, 0)]
)
def test_public_claims_score_as_they_are(reference_data, scorer, name, patients, dead):
    with open_dataset(reference_data / name) as dataset:
        histories = dataset.at(to_date(dataset.last_day)).shards[0].load()
    statuses = Counter(answer["status"] for answer in scorer.score(histories).answers())
    assert (statuses.total(), statuses["deceased"], statuses["invalid"]) == (patients, dead, 0)
    assert statuses["scored"] > 0


def test_the_lab_s_phantoms_have_no_birth_dates(reference_data):
    assert list(load(reference_data / "phantomdb.json").invalid.values()) == ["birth_date is missing"] * 4


def test_every_fhir_file_gives_patients_or_a_cause(reference_data):
    files = sorted((reference_data / "fhir").rglob("*json"))
    assert files
    for file in files:
        try:
            assert len(load(file))
        except InputError as error:
            assert any(word in str(error) for word in ("Patient", "CDS Hooks", "one page")), file.name
