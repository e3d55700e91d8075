import shutil

import pytest

from zcor.app.api.registry import ModelKind, Registry
from zcor.models.errors import ArtifactError, ModelNotFoundError
from zcor.models.store.store import Store

KINDS = [ModelKind(kind, lambda artifact: int(artifact.read("number"))) for kind in ("risk", "notes")]


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path)


def registry(store, defaults=None, state="state"):
    return Registry(store, KINDS, defaults or {}, store.root / state)


def save(store, name, number, kind="risk"):
    return store.save(name, kind, demo=False, details={}, files={"number": str(number).encode()})


def test_an_empty_store_is_an_error_but_one_with_only_notes_is_not(store):
    with pytest.raises(ModelNotFoundError, match="demo=True"):
        registry(store)
    save(store, "n", 1, "notes")
    models = registry(store)
    assert models.find("notes", None).model == 1
    for reference in (None, "n"):
        with pytest.raises(ModelNotFoundError):
            models.find("risk", reference)


def test_among_several_names_the_default_is_configured_or_none(store):
    save(store, "a", 1), save(store, "b", 2)
    with pytest.raises(ModelNotFoundError, match="several"):
        registry(store).find("risk", None)
    assert registry(store, {"risk": "b"}).ready("risk", None).model == 2
    with pytest.raises(ModelNotFoundError):
        registry(store, {"risk": "c"})


def test_a_second_name_does_not_unseat_a_running_default(store):
    save(store, "b", 1)
    models = registry(store)
    save(store, "a", 2)
    models.refresh()
    assert (models.find("risk", None).model, models.find("risk", "a").model) == (1, 2)
    assert registry(store).ready("risk", None).model == 1
    assert "ZCOR_MODEL" in registry(store, state="fresh").fault()


def test_a_name_with_no_active_version_disturbs_nothing_until_it_is_promoted(store):
    metrics = {"1": {"auc_interval": [0.446, 0.622]}}
    weak = store.save("a", "risk", demo=False, details={"metrics": metrics}, files={"number": b"2"})
    with pytest.raises(ModelNotFoundError, match="promote"):
        registry(store)
    save(store, "b", 1)
    models = registry(store)
    assert models.fault() is None and not models.refused
    assert (models.find("risk", None).model, models.find("risk", weak.reference).model) == (1, 2)
    store.promote(weak.reference)
    models.refresh()
    assert (models.find("risk", None).model, models.find("risk", "a").model) == (1, 2)


def test_a_promotion_moves_the_name_but_not_a_pinned_version(store):
    first, second = save(store, "a", 1), save(store, "a", 2)
    following, pinned = registry(store), registry(store, {"risk": first.reference})
    assert following.find("risk", second.reference).model == 2
    store.promote(second.reference)
    following.refresh(), pinned.refresh()
    assert (following.ready("risk", None).model, pinned.ready("risk", None).model) == (2, 1)


@pytest.mark.parametrize("fault", ["checksum", "format", "content", "pointer"])
def test_the_old_version_keeps_serving_when_the_new_one_is_bad(store, fault):
    first = save(store, "a", 1)
    models = registry(store)
    second = store.promote(save(store, "a", "no number" if fault == "content" else 2).reference)
    if fault == "checksum":
        (second.folder / "number").write_text("3")
    elif fault == "format":
        (second.folder / "manifest.json").write_text('{"format_version": 99}')
    elif fault == "pointer":
        (store.root / "a" / "ACTIVE").write_bytes(b"\xff")
    models.refresh()
    assert models.find("risk", None).model == 1 and "a" in models.refused
    assert registry(store).find("risk", None).model == 1  # As a restarted worker.
    with pytest.raises(ArtifactError):
        registry(store, state="fresh")
    store.promote(first.reference)
    models.refresh()
    assert not models.refused


def test_a_damaged_model_does_not_make_another_the_default(store):
    save(store, "a", 1)
    (save(store, "b", 2).folder / "number").unlink()
    with pytest.raises(ModelNotFoundError, match="several"):
        registry(store).find("risk", None)


def test_a_worker_that_cannot_load_what_the_others_serve_does_not_join_them(store):
    served, _ = save(store, "a", 1), save(store, "n", 2, "notes")
    running = registry(store)
    (served.folder / "number").unlink()
    late = registry(store)
    assert running.fault() is None and "damaged" in late.fault()
    with pytest.raises(ArtifactError, match="other workers serve a"):
        late.require_remembered()
    late.forget_unloaded()
    late.require_remembered()


def test_a_name_that_is_removed_is_dropped_by_every_worker(store):
    save(store, "a", 1), save(store, "b", 2)
    running = registry(store, {"risk": "a"})
    shutil.rmtree(store.root / "b")
    running.refresh()
    assert running.names("risk") == ["a"]
    registry(store, {"risk": "a"}).require_remembered()
