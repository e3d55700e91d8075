"""What moves the score: importance by category (the paper's Fig. 2c) and comorbidity spectra (Figs. 3, 4)."""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array
from scipy.special import expit, logit, ndtr
from scipy.stats import false_discovery_control

from zcor.models.compiled import Bools, Floats, Ints
from zcor.models.icd.categories import CATEGORIES, CATEGORY_TITLES
from zcor.models.icd.codes import ROW_MASK, dotted, system_of
from zcor.models.icd.descriptions import describe
from zcor.models.records.histories import SEXES, Events
from zcor.models.risk.model import RiskModel
from zcor.models.store.artifact import MIN_PATIENTS
from zcor.training.cohorts.follow_up import observed_since
from zcor.training.evidence.counts import AS_WRITTEN, count_codes, patients_by_column
from zcor.training.evidence.findings import Json
from zcor.training.evidence.predictions import MODEL, Predictions
from zcor.training.evidence.sample import Estimate, Sample

RESCORED_ROWS = 400
SPECTRUM_CODES = 20
FALSE_DISCOVERY_RATE = 0.05


def drivers(model: RiskModel, predicted: Predictions, seed: int) -> Json:
    of_sex = {sex: predicted.cohort.sex == SEXES.index(sex) for sex in model.study.sexes}
    enough = {sex: rows for sex, rows in of_sex.items() if predicted.sample.take(rows).is_enough()}
    return {
        "horizon_years": predicted.years,
        "importance": {sex: importance(model, predicted, rows, seed) for sex, rows in enough.items()},
        "spectra": {sex: spectrum(predicted, rows) for sex, rows in enough.items()},
    }


def importance(model: RiskModel, predicted: Predictions, among: Bools, seed: int) -> list[Json]:
    """The mean absolute change in score without a category's codes, as a share of the mean score."""
    # Drawn in proportion to score, a few hundred rows stand for all: most rows have little score to change.
    chance = among * predicted.sample.weight * predicted.scores[MODEL]
    drawn = np.random.default_rng(seed).choice(len(chance), RESCORED_ROWS, p=chance / chance.sum())
    rows = predicted.cohort.rows.take(drawn)
    histories = predicted.cohort.histories.take(rows.patient)
    everyone, since = np.arange(len(drawn)), observed_since(histories)
    offsets, days, codes = histories.diagnoses
    owner = np.repeat(everyone, np.diff(offsets))
    category = np.where(days <= rows.index_date[owner], model.categories[codes & ROW_MASK], -1)

    found = []
    for place, name in enumerate(CATEGORIES):
        affected, kept = np.unique(owner[category == place]), category != place
        if len(np.unique(rows.patient[affected])) < MIN_PATIENTS:
            continue
        reduced = Events(np.append(0, kept.cumsum())[offsets], days[kept], codes[kept])
        log_odds, _ = model.log_odds(
            replace(histories, diagnoses=reduced), everyone, rows.index_date, since, affected
        )
        ratio = (
            expit(log_odds[affected, model.horizons.index(predicted.years)])
            / predicted.scores[MODEL][drawn[affected]]
        )
        change = np.abs(ratio - 1).sum() / len(drawn)
        found.append({"category": name, "title": CATEGORY_TITLES[name], "change": change})
    return sorted(found, key=lambda entry: -entry["change"])


def spectrum(predicted: Predictions, among: Bools) -> list[Json]:
    """The codes that are significantly commoner in true positives than in true negatives, strongest first."""
    correct = among & (predicted.flagged == predicted.sample.case)
    sample = predicted.sample.take(correct)
    if not sample.is_enough():
        return []
    counts, symbols = count_codes(predicted.cohort.take(correct), (AS_WRITTEN,))
    present, sides = counts.sign(), (sample.case, ~sample.case)
    shown = np.ones(len(symbols), np.bool_)
    for side in sides:
        having = patients_by_column(present[side], sample.patient[side])
        shown &= np.minimum(having, sample.patients(side) - having) >= MIN_PATIENTS
    if not shown.any():
        return []
    positives, negatives = (_log_odds(sample.take(side), present[side][:, shown]) for side in sides)
    ratios, codes = positives - negatives, symbols[shown].tolist()
    return [
        {
            "code": dotted(codes[place]),
            "system": system_of(codes[place]),
            "description": describe(codes[place]),
            "log_odds_ratio": Estimate.of(ratios[place]),
        }
        for place in _discoveries(ratios)[:SPECTRUM_CODES]
    ]


def _log_odds(sample: Sample, present: csr_array) -> Floats:
    """Of having each code, in each draw."""
    rows, codes = present.nonzero()
    share = sample.take(rows).totals(codes, present.shape[1]) / sample.total()
    return np.asarray(logit(np.clip(share, 1e-6, 1 - 1e-6)))


def _discoveries(ratios: Floats) -> Ints:
    """The positive ratios that pass Benjamini and Hochberg's test, largest first."""
    p_values = 2 * ndtr(-np.abs(ratios[:, 0]) / np.nanstd(ratios[:, 1:], axis=1))
    passed = np.flatnonzero((false_discovery_control(p_values) <= FALSE_DISCOVERY_RATE) & (ratios[:, 0] > 0))
    return passed[np.argsort(-ratios[passed, 0])]
