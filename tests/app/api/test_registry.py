import pytest

from zcor.app.api.registry import ModelKind, Registry
from zcor.models.errors import ArtifactError, ModelNotFoundError
from zcor.models.store.store import Store

KINDS = [ModelKind(kind, lambda artifact: int(artifact.read("number"))) for kind in ("risk", "notes")]


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path)


def save(store, name, number, kind="risk"):
    return store.save(name, kind, demo=False, details={}, files={"number": str(number).encode()})


def test_an_empty_store_is_an_error_but_one_with_only_notes_is_not(store):
    with pytest.raises(ModelNotFoundError, match="--demo"):
        Registry(store, KINDS, {})
    save(store, "n", 1, "notes")
    models = Registry(store, KINDS, {})
    assert models.find("notes", None).model == 1
    for reference in (None, "n"):
        with pytest.raises(ModelNotFoundError):
            models.find("risk", reference)


def test_among_several_names_the_default_is_configured_or_none(store):
    save(store, "a", 1), save(store, "b", 2)
    with pytest.raises(ModelNotFoundError, match="several"):
        Registry(store, KINDS, {}).find("risk", None)
    assert Registry(store, KINDS, {"risk": "b"}).ready("risk", None).model == 2
    with pytest.raises(ModelNotFoundError):
        Registry(store, KINDS, {"risk": "c"})


def test_a_second_name_does_not_unseat_a_running_default(store):
    save(store, "b", 1)
    models = Registry(store, KINDS, {})
    save(store, "a", 2)
    models.refresh()
    assert (models.find("risk", None).model, models.find("risk", "a").model) == (1, 2)


def test_a_promotion_moves_the_name_but_not_a_pinned_version(store):
    first, second = save(store, "a", 1), save(store, "a", 2)
    following, pinned = Registry(store, KINDS, {}), Registry(store, KINDS, {"risk": first.reference})
    assert following.find("risk", second.reference).model == 2
    store.promote(second.reference)
    following.refresh(), pinned.refresh()
    assert (following.ready("risk", None).model, pinned.ready("risk", None).model) == (2, 1)


@pytest.mark.parametrize("fault", ["checksum", "format", "content", "pointer"])
def test_the_old_version_keeps_serving_when_the_new_one_is_bad(store, fault):
    first = save(store, "a", 1)
    models = Registry(store, KINDS, {})
    second = store.promote(save(store, "a", "no number" if fault == "content" else 2).reference)
    if fault == "checksum":
        (second.folder / "number").write_text("3")
    elif fault == "format":
        (second.folder / "manifest.json").write_text('{"format_version": 2}')
    elif fault == "pointer":
        (store.root / "a" / "ACTIVE").write_bytes(b"\xff")
    models.refresh()
    assert models.find("risk", None).model == 1 and "a" in models.refused
    with pytest.raises(ArtifactError):
        Registry(store, KINDS, {})
    store.promote(first.reference)
    models.refresh()
    assert not models.refused


def test_a_damaged_model_does_not_make_another_the_default(store):
    save(store, "a", 1)
    (save(store, "b", 2).folder / "number").unlink()
    with pytest.raises(ModelNotFoundError, match="several"):
        Registry(store, KINDS, {}).find("risk", None)
