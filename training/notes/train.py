"""Training a notes model, with a nested estimate of how well the whole procedure does."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np
from joblib import Parallel, delayed

from zcor.models.compiled import Bools, Ints
from zcor.models.errors import CohortError
from zcor.models.notes.classifier import load_classifier
from zcor.models.notes.folders import Labels, StayFolder
from zcor.models.notes.model import ASSERT, CLASSIFIER_FILE, MODEL_FILE, StoredModel, Weights
from zcor.models.notes.phenotypes import Phenotype
from zcor.models.notes.rules import ASSERTION_FEATURES, Rule
from zcor.models.notes.stays import LAST_ELEMENT, Stay
from zcor.models.notes.vocabulary import Vocabulary, load_vocabulary
from zcor.models.progress import Progress, silent
from zcor.models.store.artifact import MIN_PATIENTS, REPORT, Artifact
from zcor.models.store.store import Store
from zcor.training.notes.instances import Instances, build_instances, common_concepts, spell_grams
from zcor.training.notes.report import Outcomes, training_report
from zcor.training.notes.search import LinearModel, Search, combined_curves, fit, search
from zcor.training.reports.numbers import plain

FOLDS, INNER_FOLDS = 5, 3


@dataclass(frozen=True)
class LearnerSettings:
    phenotype: Phenotype
    seed: int = 0
    min_patients: int = MIN_PATIENTS
    mrconso: Path | None = None
    assertions: Path | None = None
    """A site's own assertion classifier."""


@dataclass(frozen=True, repr=False)
class Trained:
    model: StoredModel
    search: Search
    combined: dict[str, list[float]]
    outcomes: Outcomes
    """Of the nested cross-validation: no instance had any part in the model that predicted it."""


def train(
    data: StayFolder, store: Store, name: str, settings: LearnerSettings, progress: Progress = silent
) -> Artifact:
    store.check_name(name, "notes")
    trained = learn(data, settings, progress)
    times = [note.time.toordinal() for stay in data.stays for note in stay.notes]
    details: dict[str, Any] = {
        "phenotype": settings.phenotype.name,
        "settings": {"min_patients": settings.min_patients, "umls": settings.mrconso is not None},
        "seed": settings.seed,
        "fingerprint": fingerprint(data),
        "last_date": date.fromordinal(max(times)) if times else None,
        "features": {name: choice._asdict() for name, choice in trained.search.configuration.items()},
        "metrics": trained.outcomes.metrics(),
    }
    report = training_report(
        name,
        trained.model,
        trained.search,
        trained.combined,
        trained.outcomes,
        settings.min_patients,
        data.simulated,
    )
    files = {
        MODEL_FILE: trained.model.model_dump_json().encode(),
        CLASSIFIER_FILE: load_classifier(settings.assertions).stored,
        REPORT: report.encode(),
    }
    return store.save(name, "notes", demo=data.simulated, details=plain(details), files=files)


def learn(data: StayFolder, settings: LearnerSettings, progress: Progress = silent) -> Trained:
    pairs = [(stay, days) for stay, days in zip(data.stays, data.labels, strict=True) if days]
    pairs.sort(key=lambda pair: pair[0].patient_id or "")  # The order of rows changes nothing.
    stays, labels = [stay for stay, _ in pairs], [days for _, days in pairs]
    turns = deal(stays, labels, settings.seed)

    everything = load_vocabulary(settings.mrconso)
    rule = Rule(settings.phenotype.with_synonyms(everything), load_classifier(settings.assertions))
    vocabulary = common_concepts(stays, everything, settings.min_patients, progress)
    instances = build_instances(stays, labels, rule, vocabulary, settings.min_patients, progress)
    turns = turns[instances.stays]

    # The last search holds nothing out, and gives the model.
    held_out = [turns % FOLDS == fold for fold in range(FOLDS + 1)]
    searches = Parallel(n_jobs=-1, prefer="threads", return_as="generator")(
        delayed(_search_and_fit)(instances, turns, ~test) for test in held_out
    )
    *nested, (found, final) = progress(searches, "Searching features", len(held_out))
    predictions = np.empty_like(instances.labels)
    for test, (_, fitted) in zip(held_out, nested, strict=False):
        predictions[test] = fitted.predict(instances)[test]
    rules = [
        instances.assertions[:, LAST_ELEMENT, ASSERTION_FEATURES.index(name)]
        for name in ("majority", "recent_evidence")
    ]
    return Trained(
        stored_model(final, instances, stays, settings.phenotype, rule, vocabulary),
        found,
        combined_curves(instances, _inner_folds(turns, np.ones_like(predictions))),
        Outcomes(instances.stays, instances.days, instances.labels, predictions, *rules),
    )


def deal(stays: Sequence[Stay], labels: Sequence[Labels], seed: int) -> Ints:
    """Each stay's turn in a seeded deal, positive ones first. Stays whose notes are equal share a turn."""
    digests = [_digest(sorted(" ".join(note.text.split()) for note in stay.notes), seed) for stay in stays]
    positive = {digest for digest, days in zip(digests, labels, strict=True) if any(days.values())}
    negative = set(digests) - positive
    if min(len(positive), len(negative)) < FOLDS:
        raise CohortError(
            f"training needs at least {FOLDS} positive and {FOLDS} negative stays with different notes, "
            f"and the labels give {len(positive)} and {len(negative)}"
        )
    turns = {digest: turn for turn, digest in enumerate([*sorted(positive), *sorted(negative)])}
    return np.array([turns[digest] for digest in digests])


def fingerprint(data: StayFolder) -> str:
    stays = zip(data.stays, data.labels, strict=True)
    return _digest(
        sorted(
            _digest(
                stay.patient_id,
                sorted(days.items()),
                sorted((stay.day_of(n.time), n.text) for n in stay.notes),
            )
            for stay, days in stays
        )
    )


def _digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()


def _inner_folds(turns: Ints, rows: Bools) -> Ints:
    folds = np.full(len(turns), -1)
    folds[rows] = np.unique(turns[rows], return_inverse=True)[1] % INNER_FOLDS
    return folds


def _search_and_fit(instances: Instances, turns: Ints, rows: Bools) -> tuple[Search, LinearModel]:
    found = search(instances, _inner_folds(turns, rows))
    return found, fit(instances, rows, found.configuration)


def stored_model(
    fitted: LinearModel,
    instances: Instances,
    stays: Sequence[Stay],
    phenotype: Phenotype,
    rule: Rule,
    common: Vocabulary,
) -> StoredModel:
    keys = {name: instances.grams[name].keys[at] for name, at in fitted.columns.items() if name != ASSERT}
    features = spell_grams(stays, common, rule.classifier, keys) | {
        ASSERT: [[name] for name in ASSERTION_FEATURES]
    }
    return StoredModel(
        phenotype=phenotype.model_copy(update={"chronic": rule.phenotype.chronic}),
        terms=list(rule.phenotype.terms),
        vocabulary=common.entries(range(len(common.names))),
        intercept=fitted.intercept,
        types={
            name: Weights(lookback=lookback, features=features[name], weights=fitted.weights[name].tolist())
            for name, (lookback, _) in fitted.configuration.items()
        },
    )
