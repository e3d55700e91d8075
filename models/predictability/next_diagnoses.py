"""The stored next-diagnosis model: one mixed model for each level of the hierarchy."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from zcor.models.compiled import Floats, Ints
from zcor.models.errors import ArtifactError
from zcor.models.icd.codes import ICD10_BIT, KEY_MASK, system_of
from zcor.models.icd.descriptions import describe_symbol
from zcor.models.icd.hierarchy import CODE, LEVELS, label, symbols
from zcor.models.icd.normalise import LOWEST_JUNK
from zcor.models.icd.table import code_table
from zcor.models.predictability.mixture import OWN_COMPONENTS, STAGES, Reading, components, forecast, mixed
from zcor.models.predictability.ngrams import BOUNDARY, FIRST_SYMBOL, ROOT, TOTAL, UNKNOWN, NGrams
from zcor.models.predictability.sequence import sequences
from zcor.models.records.histories import NO_DATE, Events, Histories, to_date
from zcor.models.store.artifact import Artifact, npz

_TRIE = NGrams._fields[:-1]  # All but `delta`: a stored model is always Witten-Bell.


class LevelModel(NamedTuple):
    vocabulary: Ints
    """Sorted: the key of each token from `FIRST_SYMBOL`."""
    ngrams: NGrams
    weights: Floats

    @staticmethod
    def from_arrays(arrays: dict[str, NDArray[Any]]) -> "LevelModel":
        ngrams = NGrams(**{name: arrays[name] for name in _TRIE}, delta=0.0)
        model = LevelModel(arrays["vocabulary"], ngrams, arrays["weights"])
        if not model._is_sound():
            raise ArtifactError("the next-diagnosis model is damaged: its arrays do not fit together")
        return model

    def _is_sound(self) -> bool:
        """Kernels follow these indices unchecked, and an imported model may come from anywhere."""
        symbol, counts, first_child, start, _ = self.ngrams
        size, contexts = FIRST_SYMBOL + len(self.vocabulary), first_child.size - 1
        return bool(
            all(array.dtype == np.int32 and array.size and array.min() >= 0 for array in self.ngrams[:-1])
            and symbol.ndim == first_child.ndim == start.ndim == 1
            and counts.shape == (len(symbol), 3)
            and np.array_equal(first_child[:2], (1, 1 + size))
            and np.array_equal(symbol[1 : 1 + size], np.arange(size))
            and (np.diff(first_child) >= 0).all()
            and first_child[-1] == len(symbol)
            and contexts <= len(symbol)
            and symbol.max() < size
            and start[0] == ROOT
            and start.max() < contexts
            and np.array_equal(first_child[start], (*start[1:], contexts))
            and not counts[:contexts, TOTAL][np.diff(first_child) == 0].any()
            and self.weights.shape == (len(STAGES), len(start) + OWN_COMPONENTS)
            and self.weights.dtype == np.float64
            and self.weights.min() >= 0
            and np.allclose(self.weights.sum(axis=1), 1)
        )

    def to_npz(self) -> bytes:
        trie = {name: getattr(self.ngrams, name) for name in _TRIE}
        return npz({"vocabulary": self.vocabulary, "weights": self.weights, **trie})


def tokenise(vocabulary: Ints, keys: Ints) -> tuple[Ints, Ints]:
    """The token of each key, and the vocabulary followed by the keys that it lacks."""
    places = vocabulary.searchsorted(keys)
    lacking = places == vocabulary.searchsorted(keys, side="right")
    others = np.unique(keys[lacking])
    places[lacking] = len(vocabulary) + others.searchsorted(keys[lacking])
    return (places + FIRST_SYMBOL).astype(np.int32), np.concatenate((vocabulary, others))


class NextDiagnoses:
    def __init__(self, artifact: Artifact) -> None:
        manifest = artifact.manifest
        self.identity = {"name": manifest.name, "version": manifest.version, "demo": manifest.demo}
        artifact.check_code_table()
        self.levels = [LevelModel.from_arrays(artifact.arrays(f"{level}.npz")) for level in LEVELS]

    def answer(self, history: Histories, level: int, top: int) -> dict[str, Any]:
        """The likeliest next diagnoses of a batch's only patient, and how surprising their history was."""
        vocabulary, ngrams, weights = self.levels[level]
        codes = sequences(history)[1]
        known, keys = tokenise(vocabulary, symbols(codes, level))
        tokens = np.append(known, np.int32(BOUNDARY))
        reading = Reading.of(tokens, ngrams.locate(tokens))
        past = mixed(components(ngrams, reading), weights, reading)[:-1]

        as_of = int(history.patients.as_of[0])
        deceased = NO_DATE < history.patients.death[0] <= as_of
        distributions = np.zeros((ngrams.order + 1, FIRST_SYMBOL + len(keys)))
        if not deceased:
            forecast(ngrams, weights, reading, len(known), distributions)
        chances = distributions[-1, FIRST_SYMBOL:]
        best = _likeliest(chances, top)
        shown = _as_written(keys[best].tolist(), codes) if level == CODE else keys[best].tolist()
        return {
            "patient_id": history.ids[0],
            "as_of": to_date(as_of),
            "model": self.identity,
            "level": LEVELS[level],
            "predictions": [
                {
                    "code": label(level, key),
                    "system": system_of(key),
                    "description": describe_symbol(level, key),
                    "probability": chance,
                }
                for key, chance in zip(shown, chances[best].tolist(), strict=True)
            ],
            "unknown_probability": None if deceased else float(distributions[-1, UNKNOWN]),
            "length": len(known),
            "cross_entropy": float(-np.log2(past).sum() / len(past)) if len(past) else None,
            "notices": _notices(history.left_out, as_of, deceased),
        }


def _as_written(predicted: list[int], history: Ints) -> list[int]:
    """The codes that a clinician would know these symbols by: the symbol of I10 is 401.0, a graver disease.

    That is the patient's own latest code with the symbol or, unless their record is all in ICD-9, the only
    ICD-10 code that has it.
    """
    own = dict(zip(symbols(history, CODE).tolist(), (history & KEY_MASK).tolist(), strict=True))
    others = {} if len(history) and history.max() < ICD10_BIT else _only_icd10_codes()
    return [own.get(symbol) or others.get(symbol, symbol) for symbol in predicted]


@cache
def _only_icd10_codes() -> dict[int, int]:
    """By symbol, where just one ICD-10 code has it."""
    table = code_table()
    icd10 = table.keys >= ICD10_BIT
    found, places, counts = np.unique(table.levels[icd10, CODE], return_index=True, return_counts=True)
    only = (counts == 1) & (found < ICD10_BIT)
    return dict(zip(found[only].tolist(), table.keys[icd10][places[only]].tolist(), strict=True))


def _notices(left_out: Events, as_of: int, deceased: bool) -> list[dict[str, str]]:
    codes = left_out.codes[(left_out.days <= as_of) & (left_out.codes >= LOWEST_JUNK)].tolist()
    junk = sum(code < 0 for code in codes)
    notices = (
        (deceased, "deceased", "The patient died on or before as_of."),
        (junk, "unrecognised_codes", f"Diagnoses left out for a code that is not ICD-9 or ICD-10: {junk}."),
        (
            len(codes) - junk,
            "undated_diagnoses",
            f"Diagnoses left out for having no date: {len(codes) - junk}.",
        ),
    )
    return [{"code": code, "message": message} for applies, code, message in notices if applies]


def _likeliest(chances: Floats, top: int) -> Ints:
    """Likeliest first, and ties in the vocabulary's order."""
    cutoff = np.partition(chances, -top)[-top] if top < len(chances) else 0
    candidates = np.flatnonzero((chances >= cutoff) & (chances > 0))
    return candidates[np.argsort(-chances[candidates], kind="stable")[:top]]
