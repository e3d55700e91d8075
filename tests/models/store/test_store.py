import io
import json
import resource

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
    assert {path.name for path in (store.root / "m").iterdir()} == {"ACTIVE", first.manifest.version}
