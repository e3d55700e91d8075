"""Diagnosis codes as integers. Python sees each distinct value once, however many rows hold it."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from zcor.models.compiled import Ints
from zcor.models.icd.cells import ASIDE, UNREAD, Cell, is_unusable, read_cell, system_named
from zcor.models.icd.normalise import ICD10_START
from zcor.models.readers.rows import Remarks
from zcor.models.readers.tables.dates import BLANKS
from zcor.models.records.numbering import Numbering, hashed

_SNOMED_ID = re.compile(r"(?i)\W*(?:(?:snomed|sct)\D{0,6})?([0-9]{6,18})\W*")
_REMEMBERED_CELLS = 200_000
_ODD_SYSTEM = "Codes whose system is neither icd9 nor icd10 count as unusable."


class Cells:
    """What each cell means. A run's pieces share it, since they hold much the same codes."""

    def __init__(self, snomed: Mapping[str, Sequence[str]]) -> None:
        self.snomed = snomed
        self._known: dict[tuple[object, ...], tuple[Cell, bool]] = {}

    def read(self, day: int, text: str, system: str | None, description: str | None) -> tuple[Cell, bool]:
        """The cell, and whether its system is another than ICD."""
        key = day >= ICD10_START, text, system, description
        found = self._known.get(key) or self._read(day, text, system, description)
        if len(self._known) < _REMEMBERED_CELLS:
            self._known[key] = found
        return found

    def _read(self, day: int, text: str, system: str | None, description: str | None) -> tuple[Cell, bool]:
        said = f"{text}; {description}" if description else text
        if (concept := _SNOMED_ID.fullmatch(text)) and (mapped := self.snomed.get(concept[1])):
            # A map can lose what the concept says, so its own words are still searched for the target.
            aside = read_cell(ASIDE + said, None, day)
            return Cell(read_cell(" ".join(mapped), "icd10", day).codes + aside.codes, aside.unread), False
        known = system_named(system or "")
        # A procedure code can look just like a diagnosis.
        if not (odd := not (known or system is None or system.strip().lower() in BLANKS)):
            cell = read_cell(text, known, day)
            if not (description and is_unusable(np.array(cell.codes)).any() and len(cell.codes) == 1):
                return cell, False
        return read_cell(UNREAD + said.lstrip(UNREAD), None, day), odd


class Codes:
    def __init__(self, cells: Cells, remarks: Remarks, unread: dict[int, str]) -> None:
        """`unread` gains the text behind each code that is negative."""
        self._cells, self._remarks, self._unread = cells, remarks, unread
        self._numbering = Numbering()
        self._codes = np.empty(0, np.int64)
        self._starts = np.zeros(1, np.int64)  # Of each distinct cell's codes.

    def of(self, frame: pl.DataFrame, days: Ints) -> tuple[Ints | slice, Ints]:
        """The codes, and the row of each, since a cell can hold several."""
        texts = frame["code"].fill_null("")
        systems = frame["system"].cast(pl.String) if "system" in frame.columns else None
        descriptions = frame["description"] if "description" in frame.columns else None
        hashes = hashed(texts) ^ (days >= ICD10_START)
        for seed, cells in enumerate((systems, descriptions), 1):
            if cells is not None:
                hashes ^= hashed(cells, seed)
        numbers, new_rows = self._numbering.add(hashes)
        if len(new_rows):
            columns = (
                [None] * len(new_rows) if cells is None else cells.gather(new_rows).to_list()
                for cells in (texts, systems, descriptions)
            )
            new, odd = zip(*map(self._cells.read, days[new_rows].tolist(), *columns), strict=True)
            if any(odd):
                self._remarks.note(_ODD_SYSTEM)
            self._unread.update((cell.codes[-1], cell.unread) for cell in new if cell.unread)
            self._codes = np.append(self._codes, [code for cell in new for code in cell.codes])
            ends = self._starts[-1] + np.cumsum([len(cell.codes) for cell in new])
            self._starts = np.append(self._starts, ends)
        if len(self._codes) == len(self._numbering):  # The usual case: one code to a cell.
            return slice(None), self._codes.take(numbers)
        starts = self._starts[numbers]
        counts = self._starts[numbers + 1] - starts
        rows = np.repeat(np.arange(len(numbers)), counts)
        return rows, self._codes[(starts - counts.cumsum() + counts)[rows] + np.arange(len(rows))]
