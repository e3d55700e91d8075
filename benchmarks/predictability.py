"""Predictability"""

import json
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from nltk.lm import WittenBellInterpolated
from nltk.lm.preprocessing import padded_everygram_pipeline
from nltk.util import ngrams
from numba import njit

from benchmarks.harness import (
    ZCOR,
    Result,
    cpu_seconds,
    peer_python,
    report,
    run,
    run_peer,
    simulated,
    wall_seconds,
)
from tests.servers import Server
from zcor.models.compiled import Floats, Ints
from zcor.models.icd.codes import dotted, system_of
from zcor.models.icd.hierarchy import CATEGORY, symbols
from zcor.models.predictability.matches import WORK_SHAPE, correlated_entropy
from zcor.models.predictability.next_diagnoses import NextDiagnoses, tokenise
from zcor.models.predictability.ngrams import BOUNDARY
from zcor.models.predictability.profile import profiles
from zcor.models.readers.dataset import open_dataset
from zcor.models.records.histories import Events, Histories, to_date
from zcor.models.store.store import Store
from zcor.training.predictability import train_next_diagnoses
from zcor.training.predictability.counting import fit

ORDER = 3
NLTK_PATIENTS = 2_000
USUAL = 20_000
PAPER_PATIENTS, PAPER_USE = 516_276, 0.55  # About the paper's 16 million codes.


def load(patients: int) -> Histories:
    with open_dataset(str(simulated(patients))) as dataset:
        return Histories.concatenate([shard.load() for shard in dataset.shards])


def of_length(histories: Histories, length: int, most: int) -> Histories:
    """The first `length` codes of some patients who have that many."""
    chosen = histories.take(np.flatnonzero(np.diff(histories.diagnoses.offsets) >= length)[:most])
    offsets, days, codes = chosen.diagnoses
    rows = (offsets[:-1, None] + np.arange(length)).ravel()
    chosen.diagnoses = Events(np.arange(len(chosen) + 1) * length, days[rows], codes[rows])
    return chosen


@njit
def entropies(sequences: Ints) -> Floats:
    work, out = np.zeros(WORK_SHAPE, np.uint64), np.empty(len(sequences))
    for row in range(len(sequences)):
        out[row] = correlated_entropy(sequences[row], sequences.shape[1], work)
    return out


def entropy(histories: Histories, length: int, goal: int) -> Result:
    keys = symbols(of_length(histories, length, 10_000 // length).diagnoses.codes, CATEGORY)
    sequences = np.array([np.unique(row, return_inverse=True)[1] for row in keys.reshape(-1, length)])
    python = peer_python("scikit-mobility", ["scikit-mobility==1.3.1", "numpy<2", "shapely<2"], "3.9")
    with TemporaryDirectory() as folder:
        np.save(Path(folder, "sequences.npy"), sequences)
        peer = run_peer(python, "skmob_entropy.py", Path(folder, "sequences.npy"))
    # The peer treats the last symbols differently, so the two agree only roughly.
    np.testing.assert_allclose(np.median(entropies(sequences) / peer["answer"]), 1, atol=0.1)
    ours = cpu_seconds(lambda: entropies(sequences), calls=20) / len(sequences)
    return Result(
        "Correlated entropy of a history", f"{length} codes", ours, peer["seconds"], "scikit-mobility", goal
    )


def profile(histories: Histories, length: int) -> Result:
    chosen = of_length(histories, length, 1_000)
    ours = cpu_seconds(lambda: profiles(chosen)) / len(chosen)
    return Result("A patient's entropies, bounds and shuffles, four levels", f"{length} codes", ours)


def as_tokens(histories: Histories) -> tuple[Ints, list[list[str]]]:
    """The same histories for us and, as words, for the peers."""
    keys, ends = symbols(histories.diagnoses.codes, CATEGORY), np.unique(histories.diagnoses.offsets)[1:]
    known, _ = tokenise(keys[:0], keys)
    return np.insert(known, ends, BOUNDARY), [
        list(map(str, part.tolist())) for part in np.split(known, ends[:-1])
    ]


def beside_nltk(histories: Histories) -> Iterator[Result]:
    both, both_words = as_tokens(histories.take(np.arange(3 * NLTK_PATIENTS)))
    tokens, held_tokens = np.split(both, [np.flatnonzero(both == BOUNDARY)[NLTK_PATIENTS - 1] + 1])
    words, held_words = both_words[:NLTK_PATIENTS], both_words[NLTK_PATIENTS:]
    size = int(both.max()) + 1

    def fit_nltk() -> WittenBellInterpolated:
        peer = WittenBellInterpolated(ORDER)
        peer.fit(*padded_everygram_pipeline(ORDER, words))
        return peer

    ours, theirs = cpu_seconds(lambda: fit(tokens, size, ORDER)), cpu_seconds(fit_nltk, repeats=1)
    yield Result("Fitting Witten-Bell trigrams", f"{len(tokens):,} symbols", ours, theirs, "NLTK", goal=100)

    (model, _), peer = fit(tokens, size, ORDER), fit_nltk()
    trigrams = [gram for each in held_words[:200] for gram in ngrams(["<s>", "<s>", *each, "</s>"], ORDER)]
    ours = cpu_seconds(lambda: model.cross_entropy(held_tokens, model.locate(held_tokens))) / len(held_tokens)
    theirs = cpu_seconds(lambda: peer.entropy(trigrams), repeats=1) / len(trigrams)
    yield Result("Scoring with them", "a symbol", ours, theirs, "NLTK", goal=100)


def beside_kenlm(histories: Histories) -> Iterator[Result]:
    """KenLM's Python package cannot fit, so this needs `lmplz`, built from source with CMake and Boost."""
    if not (lmplz := shutil.which("lmplz")):
        print("Leaving out KenLM: lmplz is not on the path.", file=sys.stderr)
        return
    tokens, words = as_tokens(histories)
    with TemporaryDirectory() as folder:
        text = Path(folder, "text")
        text.write_text("".join(" ".join(each) + "\n" for each in words))
        options = ("-o", ORDER, "-S", "200M", "-T", folder, "--discount_fallback")
        theirs = min(
            run(lmplz, *options, "--text", text, "--arpa", Path(folder, "model")).cpu_seconds
            for _ in range(3)
        )
    ours = cpu_seconds(lambda: fit(tokens, int(tokens.max()) + 1, ORDER))
    peer = "KenLM (Kneser-Ney, from and to text)"
    yield Result("Fitting trigrams", f"{len(tokens):,} symbols", ours, theirs, peer, goal=2)


def request_body(history: Histories) -> str:
    rows = zip(history.diagnoses.days.tolist(), history.diagnoses.codes.tolist(), strict=True)
    diagnoses = [
        {"date": str(to_date(day)), "code": dotted(code), "system": system_of(code)} for day, code in rows
    ]
    return json.dumps({"patient_id": "p", "sex": "F", "birth_date": "1940-01-01", "diagnoses": diagnoses})


def next_diagnoses(histories: Histories) -> Iterator[Result]:
    size = f"{USUAL:,} patients"
    with TemporaryDirectory() as folder, open_dataset(str(simulated(USUAL))) as dataset:
        store = Store(Path(folder, "store"))
        training = cpu_seconds(lambda: train_next_diagnoses(dataset, store, "next"), repeats=1)
        yield Result("Training the next-diagnosis model", size, training)
        yield Result("Loading it", size, cpu_seconds(lambda: NextDiagnoses(store.open("next"))), limit=0.1)
        with Server(store.root, Path(folder, "server"), audit=False) as server:
            for length in (6, 60, 500):
                body = request_body(of_length(histories, length, 1))

                def ask(body: str = body) -> None:
                    server.client.post("/v1/next-diagnoses", content=body).raise_for_status()

                yield Result(
                    "POST /v1/next-diagnoses, client included", f"{length} codes", wall_seconds(ask, calls=50)
                )


def paper_size_study() -> Iterator[Result]:
    with TemporaryDirectory() as folder:
        usage = run(ZCOR, "predictability", simulated(PAPER_PATIENTS, "--use", PAPER_USE), "--output", folder)
        codes = json.loads(Path(folder, "report.json").read_text())["flow"]["diagnoses"]["read"]
    size = f"{PAPER_PATIENTS:,} patients, {codes:,} codes"
    yield Result("zcor predictability", size, usage.wall_seconds, limit=600)
    yield Result("zcor predictability, peak memory", size, usage.peak_bytes, limit=6e9, unit="B")


def measure(quick: bool) -> Iterator[Result]:
    histories = load(USUAL)
    yield entropy(histories, 31, goal=50)
    yield entropy(histories, 500, goal=1_000)
    yield from (profile(histories, length) for length in (6, 60, 500))
    yield from beside_nltk(histories)
    yield from beside_kenlm(histories)
    yield from next_diagnoses(histories)
    if not quick:
        yield from paper_size_study()


if __name__ == "__main__":
    report(measure)
