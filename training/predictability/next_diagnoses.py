"""Training the next-diagnosis model: eight tenths of the patients fit it, one weighs it and one tests it."""

from dataclasses import asdict
from functools import partial
from typing import Any

import numpy as np

from zcor.models.errors import CohortError
from zcor.models.icd.hierarchy import LEVELS
from zcor.models.icd.table import table_fingerprint
from zcor.models.parallel import map_shards
from zcor.models.predictability.next_diagnoses import LevelModel, tokenise
from zcor.models.predictability.ngrams import BOUNDARY, FIRST_SYMBOL, UNKNOWN
from zcor.models.progress import Progress, silent
from zcor.models.readers.dataset import Dataset
from zcor.models.records.histories import to_date
from zcor.models.store.artifact import MIN_PATIENTS, REPORT, Artifact
from zcor.models.store.store import Store
from zcor.training.predictability.accuracy import assess, fit_weights, predictors
from zcor.training.predictability.corpus import Corpus, Drawn, Sampler
from zcor.training.predictability.counting import common, fit, prune
from zcor.training.predictability.settings import ORDER, StudySettings
from zcor.training.reports.document import Section, Table, render
from zcor.training.reports.numbers import count, decimal, is_small, percent, plain

FEWEST_PATIENTS = 20


def train_next_diagnoses(dataset: Dataset, store: Store, name: str) -> Artifact:
    """With the study's default settings, and without the study."""
    settings = StudySettings()
    sampler = Sampler(settings.max_codes)
    for drawn in map_shards(partial(Drawn.of, seed=settings.seed), dataset.shards):
        sampler.add(drawn)
    return save_next_diagnoses(sampler.finish(), dataset, settings, store, name)


def save_next_diagnoses(
    corpus: Corpus,
    dataset: Dataset,
    settings: StudySettings,
    store: Store,
    name: str,
    progress: Progress = silent,
) -> Artifact:
    if corpus.patients < FEWEST_PATIENTS:
        raise CohortError(
            f"a next-diagnosis model needs {FEWEST_PATIENTS} patients with diagnoses, "
            f"and there are {corpus.patients}"
        )
    files, metrics = {}, {}
    for level in progress(range(len(LEVELS)), "Training the next-diagnosis model", len(LEVELS)):
        model, metrics[LEVELS[level]] = _train_level(corpus, level)
        files[f"{LEVELS[level]}.npz"] = model.to_npz()
    details = {
        "settings": asdict(settings) | {"smoothing": "witten-bell", "order": ORDER},
        "data": {
            "fingerprint": dataset.fingerprint,
            "last_date": to_date(dataset.last_day),
            "patients": corpus.patients,
        },
        "metrics": metrics,
    }
    files[REPORT] = _report(name, corpus, metrics, dataset.simulated).encode()
    return store.save(
        name,
        "next-diagnoses",
        demo=dataset.simulated,
        details=plain(details | {"code_table": table_fingerprint()}),
        files=files,
    )


def _train_level(corpus: Corpus, level: int) -> tuple[LevelModel, dict[str, Any]]:
    *_, weighing, testing = corpus.folds()
    keys = corpus.keys(level)
    every_token, every_key = tokenise(keys[:0], keys)
    fitting = corpus.spell(every_token)[: weighing.start]
    vocabulary = every_key[common(fitting, fitting[:, None], FIRST_SYMBOL + len(every_key))[FIRST_SYMBOL:]]

    tokens, size = corpus.spell(tokenise(vocabulary, keys)[0]), FIRST_SYMBOL + len(vocabulary)
    fitting = np.where(tokens[: weighing.start] < size, tokens[: weighing.start], UNKNOWN)
    ngrams, nodes = fit(fitting, size, ORDER)
    ngrams = prune(ngrams, common(fitting, nodes, len(ngrams.symbol)))
    weights = fit_weights(ngrams, tokens[weighing], ngrams.locate(tokens[weighing]))

    accuracy = assess(ngrams, weights, tokens[testing], ngrams.locate(tokens[testing]))
    metrics: dict[str, Any] = {"vocabulary": len(vocabulary)}
    withheld = is_small(int((tokens[testing] == BOUNDARY).sum()))
    for name in ("mixed", "commonest"):
        place = predictors(ORDER).index(name)
        metrics[name] = {
            measure: None if withheld else values[place] for measure, values in accuracy._asdict().items()
        }
    return LevelModel(vocabulary, ngrams, weights), metrics


def _report(name: str, corpus: Corpus, metrics: dict[str, Any], simulated: bool) -> str:
    rows = [
        [
            level,
            f"{found['vocabulary']:,}",
            decimal(found["mixed"]["cross_entropy"]),
            *(
                percent(found[predictor][top])
                for predictor in ("mixed", "commonest")
                for top in ("top_1", "top_5")
            ),
        ]
        for level, found in metrics.items()
    ]
    columns = [
        "Level",
        "Codes known",
        "Bits a diagnosis",
        "Top 1",
        "Top 5",
        "Baseline top 1",
        "Baseline top 5",
    ]
    blocks: list[str | Table] = [
        f"Of {count(corpus.patients)} patients, eight tenths gave the n-gram counts, one tenth the weights "
        "of the mixture, and the last tenth the figures below, if it has enough patients. "
        "The model holds no code or sequence of codes "
        f"seen in fewer than {MIN_PATIENTS} patients.",
        Table(columns, rows, "The baseline repeats the patient's own commonest codes."),
    ]
    sections = [Section("Accuracy on held-out patients", blocks)]
    return render("Next-diagnosis model", name, sections, simulated=simulated)
