"""Sending each of a format's rows to the shard of its patient."""

import hashlib
from datetime import date
from typing import Any

import numpy as np
import orjson
import polars as pl
from numpy.typing import NDArray

from zcor.models.compiled import Floats, Ints
from zcor.models.errors import InputError
from zcor.models.icd.cells import is_unusable
from zcor.models.readers.rows import ATTRIBUTE, KNOWN, PATIENT_DATES, Rows
from zcor.models.readers.staging.layout import FACT, NO_EVENT, SHARD_BITS, SHARD_PATIENTS, VALUED, layout_of
from zcor.models.readers.staging.names import Names
from zcor.models.readers.staging.spill import Spill
from zcor.models.readers.staging.totals import Totals
from zcor.models.readers.staging.vocabulary import Cells, Codes
from zcor.models.records.assembly import NO_SEX
from zcor.models.records.histories import NO_DATE, OTHER_SEX, SEX_SPELLINGS, to_day
from zcor.models.records.kinds import KINDS
from zcor.models.records.numbering import ABSENT, Numbering, hashed
from zcor.models.records.stand_ins import UNDATED, stands_in

_ROUNDED_ID = r"^[0-9][.,][0-9]+[Ee]\+[0-9]+$"
_EARLIEST, _LATEST = to_day(date.min), to_day(date.max)  # Parquet can hold years that Python cannot.


class Stager:
    def __init__(self, spill: Spill, totals: Totals, cells: Cells, patients: Numbering) -> None:
        """The stagers of pieces share `patients`, and only look in it."""
        self.spill, self.totals, self.cells, self.patients = spill, totals, cells, patients
        self._codes = Codes(cells, totals.remarks, totals.unread)
        self._names: dict[str, Names] = {}
        self.ids_digest = hashlib.sha256()
        self.stated: set[str] = set()
        """The kinds of which each patient says whether they are known."""
        self.simulated = False
        self.with_as_of = 0
        """How many patients state their own as_of."""

    def add(self, rows: Rows) -> None:
        if rows.kind in KINDS and rows.kind not in self.stated:
            self._know(rows.kind)
        if not len(rows.frame):
            return
        self.totals.count_rows(rows.kind, len(rows.frame))
        frame, patients = self._new_patients(rows) if rows.kind == "patients" else self._matched(rows)
        if rows.kind in ("patients", "details"):
            self._add_facts(frame, patients)
        else:
            self._add_events(rows._replace(frame=frame), patients)

    def _new_patients(self, rows: Rows) -> tuple[pl.DataFrame, Ints]:
        frame = rows.frame
        keys = _keys(frame)
        if keys.has_nulls():  # Each is somebody, and gets a row of their own in the results.
            serial = pl.int_range(pl.len()) + self.totals.rows["patients"] - len(frame)
            reason = pl.col("invalid") if "invalid" in frame.columns else None
            frame = frame.with_columns(
                invalid=pl.when(keys.is_null()).then(pl.lit("patient_id is missing")).otherwise(reason)
            )
            keys = frame.select(pl.lit(keys).fill_null("\0" + serial.cast(pl.String))).to_series()
        patients, new_rows = self.patients.add(hashed(keys))
        ids = frame["patient_id"].gather(new_rows).fill_null("")
        if ids.str.contains(_ROUNDED_ID).any():
            raise InputError(
                f"{rows.origin}: a spreadsheet has rounded long patient ids, to the likes of 1.23457E+11, "
                "which can merge patients; export them again as text"
            )
        self.ids_digest.update(ids.str.join("").item().encode())
        self.with_as_of += int(np.count_nonzero(~stands_in(_days(frame, "as_of")[new_rows])))
        start, position = 0, len(self.patients) - len(ids)
        while start < len(ids):
            shard, place = divmod(position + start, SHARD_PATIENTS)
            self._append_line(f"{shard}.ids", ids.slice(start, SHARD_PATIENTS - place).to_list())
            start += SHARD_PATIENTS - place
        return frame, patients

    def _matched(self, rows: Rows) -> tuple[pl.DataFrame, Ints]:
        patients = self.patients.find(hashed(_keys(rows.frame)))
        unmatched = patients == ABSENT
        if not unmatched.any():
            return rows.frame, patients
        self.totals.unmatched[rows.kind] += int(unmatched.sum())
        row = f", row {rows.frame['row'][int(unmatched.argmax())]}" if "row" in rows.frame.columns else ""
        self.totals.first_unmatched.setdefault(rows.kind, rows.origin + row)
        return rows.frame.filter(~unmatched), patients[~unmatched]

    def _add_facts(self, frame: pl.DataFrame, patients: Ints) -> None:
        facts = np.empty(len(frame), FACT)
        facts["patient"] = patients
        facts["sex"] = _sexes(frame["sex"]) if "sex" in frame.columns else NO_SEX
        for name in PATIENT_DATES:
            facts[name] = _days(frame, name)
        if "dead" in frame.columns:
            flagged = frame["dead"].fill_null(False).to_numpy()
            facts["death_date"][flagged & stands_in(facts["death_date"])] = UNDATED
        self.totals.calendar.add_observation_ends(facts["observation_end"])
        self._distribute("facts", facts, patients)
        if "simulated" in frame.columns:
            self.simulated |= bool(frame["simulated"].any())
        if "invalid" in frame.columns:
            faulty = frame["invalid"].is_not_null().arg_true()
            for patient, reason in zip(patients[faulty].tolist(), frame["invalid"][faulty], strict=True):
                shard, place = divmod(patient, SHARD_PATIENTS)
                self._append_line(f"{shard}.invalid", [place, reason])
        for kind in KINDS:
            if KNOWN + kind in frame.columns:
                self.stated.add(kind)
                if len(knowing := patients[frame[KNOWN + kind].fill_null(False).to_numpy()]):
                    self._know(kind)
                    self._add_rows(kind, knowing, NO_DATE, NO_EVENT)
        if attributes := [name for name in frame.columns if name.startswith(ATTRIBUTE)]:
            self._add_attributes(frame.select(attributes), patients)

    def _add_attributes(self, attributes: pl.DataFrame, patients: Ints) -> None:
        rows = attributes.with_columns(patient=patients, shard=patients >> SHARD_BITS)
        latest = rows.group_by("shard", "patient").agg(pl.all().drop_nulls().last())
        for (shard,), own in latest.partition_by("shard", as_dict=True).items():
            texts = {name.removeprefix(ATTRIBUTE): own[name].to_list() for name in attributes.columns}
            self._append_line(f"{shard}.attributes", [(own["patient"] % SHARD_PATIENTS).to_list(), texts])

    def _know(self, kind: str) -> None:
        if kind not in self._names:
            self._names[kind] = Names(kind, self.totals.remarks, self.totals.names.setdefault(kind, {}))

    def _add_events(self, given: Rows, patients: Ints) -> None:
        kind, frame, origin = given
        days, values, remarks = _days(frame, "date"), None, self.totals.remarks
        if kind == "diagnoses":
            rows, codes = self._codes.of(frame, days)
            patients, days = patients[rows], days[rows]
            unusable = np.count_nonzero(is_unusable(codes)) if self.totals.unread else 0
            remarks.count("Diagnoses left out for an unusable code", unusable)
        else:
            codes, values = self._names[kind].codes(frame, origin)
        self.totals.calendars[kind].add_events(days)
        remarks.count(f"{kind.capitalize()} with no readable date", np.count_nonzero(days == NO_DATE))
        self._add_rows(kind, patients, days, codes, values)

    def _add_rows(
        self, kind: str, patients: Ints, days: Ints | int, codes: Ints | int, values: Floats | None = None
    ) -> None:
        events = np.empty(len(patients), layout_of(kind))
        events["patient"], events["day"], events["code"] = patients, days, codes
        if events.dtype == VALUED:
            events["value"] = np.nan if values is None else values
        self._distribute(kind, events, patients)

    def _distribute(self, kind: str, records: NDArray[Any], patients: Ints) -> None:
        words = records.view(np.int32).reshape(len(records), records.itemsize // 4)
        shards = (patients >> SHARD_BITS).astype(np.uint16)
        if (shards[1:] < shards[:-1]).any():
            order = shards.argsort(kind="stable")
            shards, words = shards[order], words.take(order, axis=0)
        ends = shards.searchsorted(
            np.arange(len(self.patients) // SHARD_PATIENTS + 1, dtype=np.uint16), "right"
        )
        sizes = np.diff(ends, prepend=0)
        for shard in sizes.nonzero()[0].tolist():
            self.spill.append(
                f"{shard}.{kind}", words[ends[shard] - sizes[shard] : ends[shard]].data.cast("B")
            )

    def _append_line(self, name: str, values: list[Any]) -> None:
        self.spill.append(name, orjson.dumps(values, option=orjson.OPT_APPEND_NEWLINE))


def _keys(frame: pl.DataFrame) -> pl.Series:
    return frame["key"] if "key" in frame.columns else frame["patient_id"].cast(pl.String)


def _days(frame: pl.DataFrame, name: str) -> Ints:
    if name not in frame.columns:
        return np.full(len(frame), NO_DATE, np.int32)
    cells = frame[name].cast(pl.Date).to_physical()
    days = cells.fill_null(NO_DATE).to_numpy().clip(_EARLIEST, _LATEST)
    if cells.has_nulls():
        days[cells.is_null().to_numpy()] = NO_DATE
    return days


def _sexes(cells: pl.Series) -> Ints:
    texts = cells.cast(pl.String).fill_null("")
    numbers, new_rows = Numbering().add(hashed(texts))
    sexes = {**SEX_SPELLINGS, "": NO_SEX}
    return np.array(
        [sexes.get(text.strip().lower(), OTHER_SEX) for text in texts.gather(new_rows)], np.int32
    )[numbers]
