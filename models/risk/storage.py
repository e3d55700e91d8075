"""A risk model as an artifact's files, and back: JSON, arrays and LightGBM text, none of which runs code."""

import json
from itertools import product
from typing import Any

import numpy as np

from zcor.models.errors import ArtifactError, InputError
from zcor.models.icd.categories import categorise
from zcor.models.pfsa.automaton import Automaton
from zcor.models.records.histories import SEXES
from zcor.models.risk.calibration import Calibration
from zcor.models.risk.features.extractor import Extractor
from zcor.models.risk.features.layout import CATEGORY_COUNT
from zcor.models.risk.features.terms import ASPECT_COUNT, Vocabulary
from zcor.models.risk.model import RiskModel
from zcor.models.risk.network import Layer, Linear, Network, Trees
from zcor.models.risk.study import Study
from zcor.models.store.artifact import Artifact, npz

NETWORKS, ARRAYS = "networks.json", "arrays.npz"


def to_artifact(model: RiskModel) -> tuple[dict[str, Any], dict[str, bytes]]:
    """The model's share of the manifest's details, and its files."""
    arrays: dict[str, Any] = {"term_levels": model.vocabulary.levels, "term_keys": model.vocabulary.keys}
    arrays |= model.calibration._asdict()
    files, networks = {}, []
    for n, network in enumerate(model.networks):
        arrays[f"{n}-p_scores"] = network.extractor.p_scores
        layers: list[dict[str, Any]] = []
        for layer in network.layers:
            if isinstance(layer, Trees):
                files[f"{n}-{layer.name}.txt"] = layer.text.encode()
                layers.append({"name": layer.name})
            else:
                arrays[f"{n}-{layer.name}"] = layer.term_weights
                layers.append({"name": layer.name, "inputs": layer.inputs, "weights": layer.weights.tolist()})
        automata = [
            {"transitions": each.transitions.tolist(), "probabilities": each.probabilities.tolist()}
            for each in network.extractor.automata
        ]
        networks.append(
            {"sexes": network.sexes, "horizons": network.horizons, "layers": layers, "automata": automata}
        )
    details = {"study": model.study.model_dump(mode="json"), "categories": model.category_ranges}
    return details, {**files, NETWORKS: json.dumps(networks).encode(), ARRAYS: npz(arrays)}


def from_artifact(artifact: Artifact) -> RiskModel:
    try:
        model = _read(artifact)
        if _fits_together(model):
            return model
    except (LookupError, TypeError, ValueError, InputError):
        pass
    raise ArtifactError(f"model {artifact.reference} is damaged: its parts do not fit together")


def _fits_together(model: RiskModel) -> bool:
    """Kernels do not check their indices, and an imported model's checksums say nothing of its sense."""
    terms, horizons = len(model.vocabulary), len(model.horizons)
    networks = model.networks
    linear = [layer for network in networks for layer in network.layers if isinstance(layer, Linear)]
    served = sorted((SEXES[sex], years) for each in networks for sex in each.sexes for years in each.horizons)
    return (
        served == sorted(product(model.study.sexes, model.horizons))
        and [each.shape for each in model.calibration] == [each.shape for each in Calibration.empty(horizons)]
        and all(len(network.extractor.automata) == 2 * CATEGORY_COUNT for network in networks)
        and all(network.extractor.p_scores.shape == (terms,) for network in networks)
        and all(layer.weights.shape == (len(layer.inputs) + 1,) for layer in linear)
        and all(layer.term_weights.shape in ((0, ASPECT_COUNT), (terms, ASPECT_COUNT)) for layer in linear)
    )


def _read(artifact: Artifact) -> RiskModel:
    details, arrays = artifact.manifest.details, artifact.arrays(ARRAYS)
    vocabulary = Vocabulary(arrays["term_levels"], arrays["term_keys"], categorise(details["categories"]))

    def layer(n: int, stored: dict[str, Any]) -> Layer:
        name = stored["name"]
        if "weights" in stored:
            return Linear(name, stored["inputs"], np.array(stored["weights"]), arrays[f"{n}-{name}"])
        return Trees(name, artifact.read(f"{n}-{name}.txt").decode())

    def network(n: int, stored: dict[str, Any]) -> Network:
        automata = [Automaton(each["transitions"], each["probabilities"]) for each in stored["automata"]]
        extractor = Extractor(automata, arrays[f"{n}-p_scores"], vocabulary)
        layers = [layer(n, each) for each in stored["layers"]]
        return Network(tuple(stored["sexes"]), tuple(stored["horizons"]), extractor, layers)

    networks = [network(n, stored) for n, stored in enumerate(json.loads(artifact.read(NETWORKS)))]
    calibration = Calibration(*(arrays[name] for name in Calibration._fields))
    study = Study.model_validate(details["study"])
    return RiskModel(study, details["categories"], vocabulary, networks, calibration)
