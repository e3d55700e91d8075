"""CMS's lists, read the slow and obvious way."""

import csv

import pytest

from zcor.models.icd import sources


@pytest.fixture(scope="session")
def code_lists():
    names = {"icd9": sources.ICD9_CODES, "icd10": sources.ICD10_CODES}
    return {
        system: [line.split()[0] for line in sources.published(name).read_text("latin-1").splitlines()]
        for system, name in names.items()
    }


@pytest.fixture(scope="session")
def gem_pairs():
    """(ICD-10, ICD-9) pairs, by the direction of the GEM they come from."""

    def pairs(name):
        with sources.published(name).open(newline="") as file:
            return [(row["icd10cm"], row["icd9cm"]) for row in csv.DictReader(file) if row["no_map"] == "0"]

    return {"backward": pairs(sources.ICD10_TO_ICD9), "forward": pairs("icd9toicd10cmgem.csv")}
