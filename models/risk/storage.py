"""A risk model as an artifact's files, and back: JSON, arrays and LightGBM text, none of which runs code."""

import json
from itertools import product
from typing import Any

import numpy as np

from zcor.models.errors import ArtifactError, InputError
from zcor.models.icd.categories import categorise
from zcor.models.icd.table import table_fingerprint
from zcor.models.pfsa.automaton import Automaton
from zcor.models.records.histories import SEXES
from zcor.models.records.kinds import KINDS
from zcor.models.risk.calibration import AGES, Calibration
from zcor.models.risk.ensemble import Ensemble, Linear, Member, OtherKind, Trees
from zcor.models.risk.features.events import Concepts
from zcor.models.risk.features.extractor import Extractor
from zcor.models.risk.features.layout import CATEGORY_COUNT
from zcor.models.risk.features.terms import ASPECT_COUNT, Vocabulary
from zcor.models.risk.hazards import Hazards
from zcor.models.risk.model import Drivers, RiskModel
from zcor.models.risk.study import Study
from zcor.models.store.artifact import Artifact, npz

ENSEMBLES, ARRAYS = "networks.json", "arrays.npz"


def to_artifact(model: RiskModel) -> tuple[dict[str, Any], dict[str, bytes]]:
    """The model's share of the manifest's details, and its files."""
    arrays: dict[str, Any] = {"term_levels": model.vocabulary.levels, "term_keys": model.vocabulary.keys}
    arrays |= model.calibration._asdict()
    if model.drivers:
        arrays |= {"directions": model.drivers.directions, "typical_age": model.drivers.typical_age}
        arrays |= {f"{kind}-directions": each for kind, each in model.drivers.others.items()}
    files, ensembles = {}, []
    for n, ensemble in enumerate(model.ensembles):
        arrays[f"{n}-p_scores"] = ensemble.extractor.p_scores
        members: list[dict[str, Any]] = []
        for member in ensemble.members:
            if isinstance(member, Trees):
                files[f"{n}-{member.name}.txt"] = member.text.encode()
                members.append({"name": member.name})
            else:
                arrays[f"{n}-{member.name}"] = member.term_weights
                members.append(
                    {"name": member.name, "inputs": member.inputs, "weights": member.weights.tolist()}
                )
        automata = [
            {"transitions": each.transitions.tolist(), "probabilities": each.probabilities.tolist()}
            for each in ensemble.extractor.automata
        ]
        stored: dict[str, Any] = {
            "sexes": ensemble.sexes,
            "horizons": ensemble.horizons,
            "layers": members,
            "automata": automata,
        }
        if ensemble.hazards:
            stored["hazard_inputs"], arrays[f"{n}-hazards"] = ensemble.hazards
        for concepts, term_weights in ensemble.other_kinds:
            stored.setdefault("other_kinds", {})[concepts.kind] = concepts.names
            arrays |= {f"{n}-{concepts.kind}-usual": concepts.usual, f"{n}-{concepts.kind}": term_weights}
        ensembles.append(stored)
    details = {
        "study": model.study.model_dump(mode="json"),
        "categories": model.category_ranges,
        "code_table": table_fingerprint(),
    }
    return details, {**files, ENSEMBLES: json.dumps(ensembles).encode(), ARRAYS: npz(arrays)}


def from_artifact(artifact: Artifact) -> RiskModel:
    artifact.check_code_table()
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
    ensembles = model.ensembles
    linear = [member for each in ensembles for member in each.members if isinstance(member, Linear)]
    served = sorted(
        (SEXES[sex], years) for each in ensembles for sex in each.sexes for years in each.horizons
    )
    return (
        served == sorted(product(model.study.sexes, model.horizons))
        and [each.shape for each in model.calibration] == [each.shape for each in Calibration.empty(horizons)]
        and all(len(each.extractor.automata) == 2 * CATEGORY_COUNT for each in ensembles)
        and all(each.extractor.p_scores.shape == (terms,) for each in ensembles)
        and all(member.weights.shape == (len(member.inputs) + 1,) for member in linear)
        and all(member.term_weights.shape in ((0, ASPECT_COUNT), (terms, ASPECT_COUNT)) for member in linear)
        and all(
            each.hazards.weights.shape
            == (1 << len(each.other_kinds), 2, each.horizons[-1], len(each.hazards.inputs) + 1)
            for each in ensembles
            if each.hazards
        )
        and all(
            (concepts.usual.shape, term_weights.shape) == ((len(concepts), 2), (len(concepts), ASPECT_COUNT))
            for each in ensembles
            for concepts, term_weights in each.other_kinds
        )
        and (model.drivers is None or model.drivers.directions.shape == (terms,))
    )


def _read(artifact: Artifact) -> RiskModel:
    details, arrays = artifact.manifest.details, artifact.arrays(ARRAYS)
    vocabulary = Vocabulary(arrays["term_levels"], arrays["term_keys"], categorise(details["categories"]))

    def member(n: int, stored: dict[str, Any]) -> Member:
        name = stored["name"]
        if "weights" in stored:
            return Linear(name, stored["inputs"], np.array(stored["weights"]), arrays[f"{n}-{name}"])
        return Trees(name, artifact.read(f"{n}-{name}.txt").decode())

    def ensemble(n: int, stored: dict[str, Any]) -> Ensemble:
        automata = [Automaton(each["transitions"], each["probabilities"]) for each in stored["automata"]]
        return Ensemble(
            tuple(stored["sexes"]),
            tuple(stored["horizons"]),
            Extractor(automata, arrays[f"{n}-p_scores"], vocabulary),
            [member(n, each) for each in stored["layers"]],
            Hazards(stored["hazard_inputs"], arrays[f"{n}-hazards"]) if "hazard_inputs" in stored else None,
            [
                OtherKind(Concepts(kind, names, arrays[f"{n}-{kind}-usual"]), arrays[f"{n}-{kind}"])
                for kind, names in stored.get("other_kinds", {}).items()
            ],
        )

    ensembles = [ensemble(n, stored) for n, stored in enumerate(json.loads(artifact.read(ENSEMBLES)))]
    if arrays["threshold"].ndim == 2:  # Format 1 has one for all ages.
        arrays["threshold"] = arrays["threshold"][..., None].repeat(len(AGES), axis=2)
    calibration = Calibration(*(arrays[name] for name in Calibration._fields))
    others = {kind: arrays[f"{kind}-directions"] for kind in KINDS if f"{kind}-directions" in arrays}
    drivers = (
        Drivers(arrays["directions"], int(arrays["typical_age"]), others) if "directions" in arrays else None
    )
    study = Study.model_validate(details["study"])
    return RiskModel(study, details["categories"], vocabulary, ensembles, calibration, drivers)
