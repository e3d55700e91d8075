"""Everything a simulated record can hold, numbered: the common conditions, then a long tail of real codes."""

from collections.abc import Iterable
from functools import cache

import numpy as np
import polars as pl

from zcor.models.compiled import Ints
from zcor.models.errors import InputError
from zcor.models.icd.codes import System, dotted, pack
from zcor.models.icd.sources import ICD9_TO_ICD10, published
from zcor.training.simulator import conditions
from zcor.training.simulator.conditions import Chronic
from zcor.training.simulator.settings import PlantedCause

Pair = tuple[str, str]

RARE_CODES = 6000

# Dementia and its neighbours, which only the outcome may write; then pregnancy, birth and one sex's organs.
NOT_RARE_ICD9 = (
    r"^(046|29[0-4]|33[01]|797"
    r"|17[4-9]|18[0-7]|21[89]|22[0-2]|23[36]|25[67]|6[0-7]|7[4-7]|79[256]|V[23]|E9[79])"
)
# ICD-10's transport accidents (V) are left out because, unlabelled, they read as ICD-9.
NOT_RARE_ICD10 = r"^(A81|F0|G3[01]|C5|C6[0-3]|N[4-9]|[OPQV])"


class Vocabulary:
    """A *concept* is the place of an (ICD-9, ICD-10) pair. Chronic condition `i` is concept `i`."""

    def __init__(self, planted: PlantedCause | None) -> None:
        self._places: dict[Pair, int] = {}
        self.chronic = list(conditions.CHRONIC)
        rare = _rare_pairs()
        if planted:
            codes = {planted.icd9, planted.icd10}
            self.chronic = [other for other in self.chronic if codes.isdisjoint((other.icd9, other.icd10))]
            self.chronic.append(Chronic(planted.icd9, planted.icd10, planted.share, -100))
            rare = [pair for pair in rare if codes.isdisjoint(pair)]
        self._number((condition.icd9, condition.icd10) for condition in self.chronic)
        self.symptoms = self._number(complaint.symptom for complaint in conditions.COMPLAINTS)
        self.diagnoses = self._number(complaint.diagnosis for complaint in conditions.COMPLAINTS)
        self.routine = self._number(conditions.ROUTINE)
        self.dementias = self._number(conditions.DEMENTIAS)
        self.mild_impairment = int(self._number([conditions.MILD_IMPAIRMENT])[0])
        common = {code for pair in self._places for code in pair}
        self.rare = self._number(pair for pair in rare if common.isdisjoint(pair))
        self.codes = pl.Series("code", [code for pair in self._places for code in pair])
        """Concept `i` is written `codes[2 * i]` in ICD-9 and `codes[2 * i + 1]` in ICD-10."""
        drugs = [*(other.drug for other in self.chronic), *conditions.DEMENTIA_DRUGS]
        self.first_exposure = len(drugs)
        self.drugs = pl.Series("drug", [*drugs, *(exposure.drug for exposure in conditions.EXPOSURES)])
        """Each chronic condition's drug, or null, then the dementia drugs and the exposures."""

    def place_of(self, icd10: str | None) -> int | None:
        """Of a usual chronic condition, unless a planted cause has taken its code."""
        usual = (place for place, each in enumerate(self.chronic) if each in conditions.CHRONIC)
        return next((place for place in usual if self.chronic[place].icd10 == icd10), None)

    def _number(self, pairs: Iterable[Pair]) -> Ints:
        first = len(self._places)
        for pair in pairs:
            if pair in self._places:
                raise InputError(f"the simulator already uses {' and '.join(pair)}: plant another code")
            self._places[pair] = len(self._places)
        return np.arange(first, len(self._places))


@cache
def _rare_pairs() -> list[Pair]:
    """Pairs from the General Equivalence Mappings, the same in every run, unspecific codes first."""
    gems = (
        pl.read_csv(published(ICD9_TO_ICD10), infer_schema=False)
        .filter(
            pl.col("no_map") == "0",
            pl.col("combination") == "0",
            ~pl.col("icd9cm").str.contains(NOT_RARE_ICD9),
            ~pl.col("icd10cm").str.contains(NOT_RARE_ICD10),
        )
        .unique("icd9cm", keep="first", maintain_order=True)
        .unique("icd10cm", keep="first", maintain_order=True)
    )
    unspecific = gems["icd10cm"].str.contains(r"^[D-NR]..9$").to_numpy()
    order = np.argsort(np.random.default_rng(0).random(len(gems)) - unspecific)[:RARE_CODES]
    chosen = gems[order].select("icd9cm", "icd10cm")
    return [(_dotted("icd9", icd9), _dotted("icd10", icd10)) for icd9, icd10 in chosen.iter_rows()]


def _dotted(system: System, text: str) -> str:
    return dotted(pack(system, text))
