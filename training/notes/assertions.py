"""Training the assertion classifier, on the project's sentences and on a site's own mentions."""

import zlib
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from sklearn.svm import LinearSVC

from zcor.models.compiled import Floats, Ints
from zcor.models.errors import InputError
from zcor.models.notes.classifier import (
    HISTORICAL,
    Classifier,
    features_of,
    load_classifier,
    pack,
    read_context,
)
from zcor.models.notes.cues import ASSERTIONS
from zcor.models.notes.document import Document
from zcor.models.notes.lexicon import Lexicon
from zcor.models.notes.patterns import read_data
from zcor.models.notes.phrases import Phrases
from zcor.models.store.artifact import MIN_PATIENTS
from zcor.training.notes.examples import Example, Label, from_grammar, in_company, shipped_examples

COST = 0.05
"""LIBLINEAR's C."""

MIN_WEIGHT = 0.015
"""A feature with no larger weight is left out."""

SITE_WEIGHT = 4
"""A site's mention counts as much as this many of the project's."""

_NO_TERMS = Phrases(["?"], [0])


class Comparison(NamedTuple):
    """On a fifth of a site's patients: the mentions, and how many each classifier gets right."""

    mentions: int
    shipped: int
    retrained: int


def train_classifier(site: Sequence[Example] = (), min_patients: int = MIN_PATIENTS) -> Classifier:
    """With no examples from a site, this is the shipped classifier."""
    words, written = read_data("words.toml"), shipped_examples()
    lexicon, own = Lexicon(words), [*written, *in_company(written), *from_grammar()]
    features, by_patient = describe_all(own, lexicon), dict[str, list[Ints]]()
    known = np.unique(np.concatenate(features))
    counts = np.repeat([1, SITE_WEIGHT], [len(features), sum(len(example.labels) for example in site)])
    for example in site:
        found = describe_all([example], lexicon)
        features += found
        by_patient.setdefault(example.patient, []).extend(found)
    if site:  # A hash of a rare word could be guessed, so it is kept out like the word.
        seen = [np.unique(np.concatenate(found)) for found in by_patient.values()]
        keys, patients = np.unique(np.concatenate(seen), return_counts=True)
        known = np.union1d(known, keys[patients >= min_patients])
    labels = [label for example in (*own, *site) for label in example.labels]
    return Classifier(pack(words, *fit(features, labels, counts, known)))


def compare(site: Sequence[Example], min_patients: int) -> Comparison | None:
    """Train without a fifth of the patients, and test on them."""
    held = {example.patient for example in site if zlib.crc32(example.patient.encode()) % 5 == 0}
    if not (tests := [example for example in site if example.patient in held]):
        return None
    retrained = train_classifier([example for example in site if example.patient not in held], min_patients)
    total = sum(len(example.labels) for example in tests)
    return Comparison(total, count_right(load_classifier(None), tests), count_right(retrained, tests))


def count_right(classifier: Classifier, examples: Iterable[Example]) -> int:
    right = 0
    for text, labels, _ in examples:
        found = Document(text, classifier).classify([label[:2] for label in labels], _NO_TERMS)
        right += sum(
            ASSERTIONS[place] == label.assertion
            for place, label in zip(found.assertions, labels, strict=True)
        )
    return right


def describe_all(examples: Iterable[Example], lexicon: Lexicon) -> list[Ints]:
    """The features of each label."""
    features = []
    for text, labels, _ in examples:
        document = Document(text, None)
        words = read_context(document.tokens, document.begins, lexicon.phrases.table, lexicon.rows)
        touching, firsts, lasts = document.words_of(*np.array([label[:2] for label in labels]).T)
        if not touching.all():
            raise InputError(
                "a mention lies inside an HTML tag: start and end count the text as it is written"
            )
        firsts, lasts = document.without_cues(firsts, lasts, touching)
        features += [
            features_of(words, document.begins, document.scopes, first, last).copy()
            for first, last in zip(firsts, lasts, strict=True)
        ]
    return features


def fit(features: Sequence[Ints], labels: Sequence[Label], counts: Ints, known: Ints) -> tuple[Ints, Floats]:
    """Those of the sorted `known` features that matter, and their weights."""
    found = np.concatenate(features)
    rows = np.repeat(np.arange(len(features), dtype=np.int32), list(map(len, features)))
    columns = np.minimum(known.searchsorted(found), len(known) - 1).astype(np.int32)
    kept = known[columns] == found
    matrix = csr_array((np.ones(kept.sum()), (rows[kept], columns[kept])), (len(features), len(known)))

    weights = np.empty((len(known), HISTORICAL + 1))
    classes = [ASSERTIONS.index(label.assertion) for label in labels]
    machine = LinearSVC(C=COST, fit_intercept=False, random_state=0, dual=True, max_iter=10_000)
    weights[:, :HISTORICAL] = machine.fit(matrix, classes, counts).coef_.T
    dated = [place for place, label in enumerate(labels) if label.historical is not None]
    past = [labels[place].historical for place in dated]
    weights[:, HISTORICAL] = machine.fit(matrix[dated], past, counts[dated]).coef_[0]
    matters = np.abs(weights).max(axis=1) > MIN_WEIGHT
    return known[matters], weights[matters]
