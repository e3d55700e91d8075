"""A trained phenotype classifier: a linear model over n-grams and assertions, each with its look-back."""

import numpy as np
from pydantic import BaseModel, Field, FiniteFloat

from zcor.models.compiled import Ints
from zcor.models.errors import ArtifactError, InputError
from zcor.models.notes.classifier import Classifier
from zcor.models.notes.grams import GRAM_TYPES, keys_of
from zcor.models.notes.phenotypes import Phenotype
from zcor.models.notes.rules import ASSERTION_FEATURES
from zcor.models.notes.sources import Entry
from zcor.models.notes.stays import LAST_ELEMENT
from zcor.models.notes.vocabulary import Vocabulary
from zcor.models.store.artifact import Artifact

MODEL_FILE = "model.json"
CLASSIFIER_FILE = "assertions.npz"
"""The classifier that read its training notes. Release 0.1.0 stored none: the cue rules read them."""
ASSERT = "assert"
"""The feature type of `ASSERTION_FEATURES`."""


class Weights(BaseModel):
    lookback: int = Field(ge=0, le=LAST_ELEMENT)
    features: list[list[str]]
    weights: list[FiniteFloat] = Field(min_length=1)


class StoredModel(BaseModel):
    phenotype: Phenotype
    terms: list[str]
    """The phenotype's terms with their synonyms."""
    vocabulary: list[Entry]
    """The concepts it reads, so that it needs neither the training site's UMLS nor this release's."""
    intercept: FiniteFloat
    types: dict[str, Weights]


class GramWeights:
    def __init__(self, gram_type: str, stored: Weights, vocabulary: Vocabulary) -> None:
        keys = keys_of(gram_type, stored.features, vocabulary)
        order = np.argsort(keys)
        self.lookback = stored.lookback
        self.weights = np.array(stored.weights)[order]
        self._keys = keys[order]

    def find(self, keys: Ints) -> tuple[Ints, Ints]:
        """Which of `keys` have a weight, and the place of each one's weight."""
        places = np.minimum(self._keys.searchsorted(keys), len(self._keys) - 1)
        known = np.flatnonzero(self._keys[places] == keys)
        return known, places[known]


class NotesModel:
    def __init__(self, artifact: Artifact) -> None:
        self.artifact = artifact
        self.classifier = None
        try:
            if CLASSIFIER_FILE in artifact.manifest.files:
                self.classifier = Classifier(artifact.read(CLASSIFIER_FILE))
            self._load(StoredModel.model_validate_json(artifact.read(MODEL_FILE)))
        except (ValueError, KeyError, InputError):
            raise ArtifactError(
                f"model {artifact.reference} is damaged: its files are no notes model"
            ) from None

    def _load(self, stored: StoredModel) -> None:
        for name, held in stored.types.items():
            size = len(held.features)
            if name == ASSERT and held.features != [[feature] for feature in ASSERTION_FEATURES[:size]]:
                raise ValueError(name)
            if name not in (ASSERT, *GRAM_TYPES) or len(held.weights) != size:
                raise ValueError(name)
        self.phenotype = stored.phenotype.model_copy(update={"terms": tuple(stored.terms)})
        self.vocabulary = Vocabulary(stored.vocabulary)
        self.intercept = stored.intercept
        self.assertions = stored.types.pop(ASSERT, None)
        self.grams = {name: GramWeights(name, held, self.vocabulary) for name, held in stored.types.items()}
