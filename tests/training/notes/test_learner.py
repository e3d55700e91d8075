import json
import random
from datetime import date, timedelta

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array
from scipy.stats import ttest_ind

from tests.corpora import FINDINGS, finding_outcomes
from zcor.models.errors import ArtifactError, CohortError
from zcor.models.notes.classifier import load_classifier
from zcor.models.notes.folders import StayFolder, read_folder
from zcor.models.notes.follow import follow
from zcor.models.notes.grams import GRAM_TYPES
from zcor.models.notes.model import ASSERT, CLASSIFIER_FILE, MODEL_FILE, NotesModel
from zcor.models.notes.phenotypes import PNEUMONIA
from zcor.models.notes.rules import Rule
from zcor.models.notes.stays import Note, Stay
from zcor.models.notes.vocabulary import load_vocabulary
from zcor.models.store.store import Store
from zcor.training.notes import train as training
from zcor.training.notes.instances import build_instances, common_concepts, spell_grams
from zcor.training.notes.report import Outcomes
from zcor.training.notes.search import Choice, combined_curves, f1, fit, search, t_statistics
from zcor.training.notes.synthetic import write_synthetic_stays

ADMITTED = date(2024, 3, 1)


def stay_of(name, notes):
    return Stay(str(name), ADMITTED, [Note(ADMITTED + timedelta(day), text) for day, text in notes])


def default_rule():
    return Rule(PNEUMONIA.with_synonyms(load_vocabulary(None)), load_classifier(None))


def instances_of(stays, labels, min_patients):
    everything = load_vocabulary(None)
    vocabulary = common_concepts(stays, everything, min_patients)
    return build_instances(stays, labels, default_rule(), vocabulary, min_patients), vocabulary


@pytest.fixture(scope="module")
def synthetic(tmp_path_factory):
    folder = tmp_path_factory.mktemp("synthetic")
    write_synthetic_stays(150, 0, folder)
    data = read_folder(folder, labelled=True)
    return data, *instances_of(data.stays, data.labels, 11)


@pytest.fixture(scope="module")
def every_type(synthetic, tmp_path_factory):
    """A stored model that uses every feature type, each with another look-back, and its training verdicts."""
    data, instances, vocabulary = synthetic
    configuration = {name: Choice(lookback, 30) for lookback, name in enumerate((*GRAM_TYPES, ASSERT))}
    classifier = fit(instances, np.ones_like(instances.labels), configuration)
    stored = training.stored_model(classifier, instances, data.stays, PNEUMONIA, default_rule(), vocabulary)
    files = {MODEL_FILE: stored.model_dump_json().encode(), CLASSIFIER_FILE: load_classifier(None).stored}
    artifact = Store(tmp_path_factory.mktemp("store")).save(
        "all", "notes", demo=True, details={}, files=files
    )
    return NotesModel(artifact), classifier.predict(instances)


def test_t_statistics_are_welchs():
    draw = np.random.default_rng(0)
    features, labels, rows = draw.random((80, 5)) < 0.4, draw.random(80) < 0.5, draw.random(80) < 0.8
    expected = ttest_ind(features[rows & labels] * 1.0, features[rows & ~labels] * 1.0, equal_var=False)
    np.testing.assert_allclose(t_statistics(csr_array(features * 1.0), labels, rows), expected.statistic)


def test_a_window_holds_the_day_and_its_look_back_and_nothing_later():
    stays = [stay_of(0, [(0, "Alpha"), (2, "beta. Gamma"), (3, "delta"), (9, "omega")])]
    instances, vocabulary = instances_of(stays, [{2: False, 7: True}], 1)
    words = np.array(
        spell_grams(stays, vocabulary, load_classifier(None), {"w1": instances.grams["w1"].keys})["w1"]
    )[:, 0]
    windows = {
        days: [set(words[row > 0]) for row in instances.features("w1", days).toarray()] for days in (1, 4)
    }
    assert windows == {1: [{"beta", "gamma"}, {"omega"}], 4: [{"alpha", "beta", "gamma"}, {"delta", "omega"}]}
    assert not len(instances.grams["w2"].keys)


def test_symptoms_need_a_short_look_back_and_assertions_a_long_one(synthetic):
    _, instances, _ = synthetic
    found = search(instances, instances.stays % 3)
    assert 1 <= np.argmax(found.lookback_curves["w1"]) <= 3
    assert np.argmax(found.lookback_curves[ASSERT]) >= 6
    assert found.steps[-1][1] > found.steps[0][1] + 0.1

    combined = combined_curves(instances, instances.stays % 3)
    assert combined["w1"] == found.lookback_curves["w1"] and len(combined) == 13
    assert max(combined["assert+w1"]) > max(combined["assert"]) + 0.1


def test_serving_gives_the_verdicts_of_training(synthetic, every_type):
    model, verdicts = every_type
    answers = [follow(stay, model) for stay in synthetic[0].stays]
    days = [day for answer in answers for day in answer["days"]]
    assert [day["verdict"] == "positive" for day in days] == verdicts.tolist()
    assert all((day["score"] > 0.5) == (day["verdict"] == "positive") and day["passages"] for day in days)
    assert answers[0]["notices"][0]["code"] == "demo_model"


TEXTS = st.sampled_from(["Right lower lobe PNA.", "No pneumonia.", "Fever, purulent sputum, crackles.", ""])


@given(st.lists(st.tuples(st.integers(0, 10), TEXTS), min_size=1), st.integers(1, 12), TEXTS)
def test_a_later_note_never_changes_a_models_earlier_day(every_type, notes, day, text):
    before = follow(stay_of(0, notes), every_type[0])["days"][:day]
    assert follow(stay_of(0, [*notes, (day, text)]), every_type[0])["days"][: len(before)] == before


def test_a_damaged_model_is_refused(every_type, tmp_path):
    stored = json.loads(every_type[0].artifact.read(MODEL_FILE))
    stored["types"]["w1"]["weights"].pop()
    files = {MODEL_FILE: json.dumps(stored).encode()}
    with pytest.raises(ArtifactError, match="damaged"):
        NotesModel(Store(tmp_path).save("bad", "notes", demo=False, details={}, files=files))


def one_note_stays(texts, labels):
    stays = [stay_of(number, [(0, text)]) for number, text in enumerate(texts)]
    return StayFolder(stays, [{0: bool(label)} for label in labels])


@pytest.mark.parametrize(("min_patients", "kept"), [(11, False), (10, True)])
def test_rare_words_names_and_numbers_stay_out_of_the_model(tmp_path, min_patients, kept):
    texts = (
        ["Zebulon Zebulon has cholera"] * 10 + ["Seen by Dr. Quentin Xavier, bed 4711b"] * 12 + ["Well"] * 20
    )
    data = one_note_stays(
        [f"{text}. Visit {number}" for number, text in enumerate(texts)], [1] * 22 + [0] * 20
    )
    instances, vocabulary = instances_of(data.stays, data.labels, min_patients)
    candidates = spell_grams(
        data.stays,
        vocabulary,
        load_classifier(None),
        {name: grams.keys for name, grams in instances.grams.items()},
    )
    assert ("zebulon" in str(candidates)) == kept

    artifact = training.train(
        data, Store(tmp_path), "m", training.LearnerSettings(PNEUMONIA, min_patients=min_patients)
    )
    stored = "".join(
        path.read_text() for path in artifact.folder.iterdir() if path.name != CLASSIFIER_FILE
    ).lower()
    assert ("cholera" in stored) == kept and (kept or "zebulon" not in stored)
    assert not any(word in stored + str(candidates) for word in ("quentin", "xavier", "4711b"))
    assert not artifact.manifest.demo


def test_noise_is_not_reported_as_skill_even_when_texts_repeat():
    draw = random.Random(0)
    words = ["".join(draw.choices("bcdfg", k=6)) for _ in range(150)]
    texts = [" ".join(draw.sample(words, 30)) for _ in range(100)]
    labels = [draw.random() < 0.5 for _ in texts]
    outcomes = training.learn(
        one_note_stays(texts * 3, labels * 3), training.LearnerSettings(PNEUMONIA)
    ).outcomes
    assert (outcomes.labels == outcomes.model).mean() < 0.65


def test_too_few_positive_stays():
    with pytest.raises(CohortError, match="labels give 4 and 16"):
        training.learn(
            one_note_stays(map(str, range(20)), [1] * 4 + [0] * 16), training.LearnerSettings(PNEUMONIA)
        )


def test_a_small_count_cannot_be_read_or_worked_out():
    labels = np.tile(np.arange(60) < 30, 2)
    verdicts = labels ^ np.isin(np.arange(120), [*range(12), *range(30, 42), 60, 61, 62])
    metrics = Outcomes(
        np.tile(np.arange(60), 2), np.repeat([0, 1], 60), labels, verdicts, labels, labels
    ).metrics()
    assert [metrics["days"][0][name] for name in ("tp", "fp", "fn", "tn", "f1", "rule_f1")] == [
        18,
        12,
        12,
        18,
        0.6,
        1,
    ]
    assert (metrics["days"][1]["tp"], metrics["days"][1]["f1"], metrics["aggregate"]["fn"]) == (
        None,
        0.95,
        None,
    )


def test_findings_in_public_x_ray_reports(reference_data):
    assert np.mean([f1(*finding_outcomes(reference_data, term)[:2]) for term in FINDINGS]) > 0.85
