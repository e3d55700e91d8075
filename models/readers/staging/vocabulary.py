"""Codes and drug names as integers. Python sees each distinct value once, however many rows hold it."""

import re

import numpy as np
import polars as pl

from zcor.models.compiled import Ints
from zcor.models.icd.codes import System
from zcor.models.icd.normalise import ICD10_START, normalise
from zcor.models.readers.rows import Remarks
from zcor.models.readers.tables.dates import BLANKS
from zcor.models.readers.tables.sheets import simplified
from zcor.models.records.numbering import Numbering, hashed

_ICD9 = re.compile(r"(icd|i)?0?9(cm)?(dx|diagnosis)?")
_ICD10 = re.compile(r"(icd|i)?10(cm)?(dx|diagnosis)?|0")  # CMS writes ICD-10 as 0.
_URI = re.compile(r"^https?://.*/(sid|CodeSystem)/|\.0$")


class Codes:
    def __init__(self, remarks: Remarks) -> None:
        self._remarks = remarks
        self._numbering = Numbering()
        self._codes = np.empty(0, np.int64)

    def of(self, frame: pl.DataFrame, days: Ints) -> Ints:
        texts = frame["code"].fill_null("")
        systems = frame["system"].cast(pl.String) if "system" in frame.columns else None
        hashes = hashed(texts) ^ (days >= ICD10_START)
        if systems is not None:
            hashes ^= hashed(systems, seed=1)
        numbers, new_rows = self._numbering.add(hashes)
        if len(new_rows):
            new_texts = texts.gather(new_rows).to_list()
            new_systems = [None] * len(new_rows) if systems is None else systems.gather(new_rows).to_list()
            new = map(self._code, new_texts, new_systems, days[new_rows].tolist())
            self._codes = np.concatenate((self._codes, np.fromiter(new, np.int64)))
        return self._codes.take(numbers)

    def _code(self, text: str, system: str | None, day: int) -> int:
        text = text.strip(" ='\"")  # `="331.0"` and `'331.0` keep a spreadsheet from making a number of it.
        if system is None or system.strip().lower() in BLANKS:
            return normalise(text, None, day)
        if known := _system_named(system):
            return normalise(text, known, day)
        self._remarks.note("Codes whose system is neither icd9 nor icd10 count as unusable.")
        return normalise(f"?{text}", None, day)  # A procedure code can look just like a diagnosis.


def _system_named(text: str) -> System | None:
    name = simplified(_URI.sub("", text))
    return "icd9" if _ICD9.fullmatch(name) else "icd10" if _ICD10.fullmatch(name) else None


class Drugs:
    def __init__(self) -> None:
        self._numbering = Numbering()
        self.names: list[str] = []

    def of(self, frame: pl.DataFrame) -> Ints:
        texts = frame["drug"].fill_null("")
        numbers, new_rows = self._numbering.add(hashed(texts))
        self.names += texts.gather(new_rows).to_list()
        return numbers.astype(np.int64)
