import getpass
import io
import json
import resource
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from zcor.models.errors import ArtifactError, InputError, ModelNotFoundError
from zcor.models.store.artifact import npz
from zcor.models.store.store import Store


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / "store")


def save(store, name="m", kind="risk", content=b"weights"):
    return store.save(name, kind, demo=False, details={"seed": 1}, files={"model.txt": content})


def test_only_the_first_version_is_active_until_another_is_promoted(store):
    first, second = save(store), save(store, content=b"better")
    assert store.open("m").reference == first.reference
    store.promote(second.reference)
    assert store.open("m").read("model.txt") == b"better"
    assert [(entry.version, entry.active) for entry in store.catalogue()] == [
        (first.manifest.version, False),
        (second.manifest.version, True),
    ]


def judged(store, metrics, name="m"):
    metrics = {years: {"auc_interval": found} if found else {} for years, found in metrics.items()}
    return store.save(name, "risk", demo=False, details={"metrics": metrics}, files={})


@pytest.mark.parametrize(
    ("metrics", "active"),
    [
        ({"1": [0.446, 0.622]}, False),
        ({"1": None}, False),
        ({"0": [0.8, 0.9], "1": [0.446, 0.622]}, False),
        ({"0": [0.8, 0.9]}, True),
        ({"1": [0.446, 0.622], "5": [0.51, 0.7], "10": None}, True),
    ],
)
def test_a_first_version_is_active_only_if_it_beats_chance(store, metrics, active):
    assert store.is_active(judged(store, metrics)) == active


def test_a_name_with_no_active_version_is_listed_opened_and_promoted(store):
    weak = judged(store, {"1": [0.446, 0.622]})
    assert [(each.name, each.active, each.fault) for each in store.catalogue()] == [("m", False, "")]
    assert store.resolve("risk", weak.reference) == weak and store.history("m") == []
    for reference in (None, "m"):
        with pytest.raises(ModelNotFoundError, match=f"no active version.*promote {weak.reference}"):
            store.resolve("risk", reference)
    with pytest.raises(InputError, match="belongs to a risk model"):
        save(store, "m", "notes")
    other = save(store, "other")
    assert store.names() == ["other"] and store.resolve("risk", None) == other
    assert store.is_active(store.promote(weak.reference))


def test_every_promotion_is_recorded_even_at_the_same_moment(store):
    first, second = save(store), save(store)
    store.promote(second.reference, "Approved", "Dr Osei")
    _, entry = store.history("m")
    assert (entry.version, entry.who, entry.why) == (second.manifest.version, "Dr Osei", "Approved")
    assert entry.account == getpass.getuser() and entry.when >= second.manifest.created
    with ThreadPoolExecutor(6) as threads:
        list(threads.map(store.promote, [first.reference, second.reference] * 3))
    history = store.history("m")
    assert len(history) == 8 and history[-1].version == store.active("m")


def test_a_history_that_is_missing_or_damaged_stops_no_rollback(store):
    first, second = save(store), save(store)
    (store.root / "m/HISTORY").unlink()
    assert [(each.version, each.when) for each in store.history("m")] == [(first.manifest.version, None)]
    store.promote(second.reference)
    assert [each.version for each in store.history("m")] == store.versions("m")
    (store.root / "m/HISTORY").write_bytes(b"\xff")
    assert store.is_active(store.promote(first.reference))
    with pytest.raises(ArtifactError, match="HISTORY"):
        store.history("m")


def test_a_model_must_be_named_among_several_of_its_kind(store):
    with pytest.raises(ModelNotFoundError, match="no risk model"):
        store.resolve("risk", None)
    save(store, "a"), save(store, "n", "notes")
    assert store.resolve("risk", None).manifest.name == "a"
    save(store, "b")
    with pytest.raises(ModelNotFoundError, match="a, b"):
        store.resolve("risk", None)
    with pytest.raises(ModelNotFoundError, match="notes model"):
        store.resolve("risk", "n")
    with pytest.raises(InputError, match="belongs to a notes model"):
        save(store, "n")


@pytest.mark.parametrize("reference", ["../store/m", "m@../m", "m@ACTIVE", "", "m\0"])
def test_a_reference_is_never_a_path(store, reference):
    save(store)
    with pytest.raises(ModelNotFoundError):
        store.open(reference)


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        ("model.txt", lambda text: text + "!", "model.txt does not match"),
        ("manifest.json", lambda text: text[:40], "unreadable"),
        ("manifest.json", lambda text: text.replace('"seed": 1', '"seed": 2'), "does not match its checksum"),
        ("manifest.json", lambda text: json.dumps({"format_version": 99}), "upgrade zcor"),
    ],
)
def test_a_damaged_or_newer_version_is_not_promoted(store, file, change, message):
    first, second = save(store), save(store)
    (second.folder / file).write_text(change((second.folder / file).read_text()))
    with pytest.raises(ArtifactError, match=message):
        store.promote(second.reference)
    assert store.open("m").reference == first.reference


def test_a_renamed_folder_does_not_answer_under_the_wrong_name(store):
    save(store).folder.parent.rename(store.root / "other")
    with pytest.raises(ArtifactError, match="give it its name back"):
        store.open("other")


def test_arrays_are_neither_pickled_nor_inflated(store):
    assert save(store, content=npz({"a": np.arange(3)})).arrays("model.txt")["a"].tolist() == [0, 1, 2]
    for write, array in ((np.savez, np.array([{}], object)), (np.savez_compressed, np.zeros(10**6))):
        write(content := io.BytesIO(), a=array)
        with pytest.raises(ArtifactError, match="plain arrays"):
            save(store, content=content.getvalue()).arrays("model.txt")


def test_a_write_that_runs_out_of_room_leaves_nothing(store):
    first = save(store)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10**6, limits[1]))
    try:
        with pytest.raises(InputError, match="cannot write the model"):
            save(store, content=bytes(2 * 10**6))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert {path.name for path in (store.root / "m").iterdir()} == {
        "ACTIVE",
        "HISTORY",
        first.manifest.version,
    }
