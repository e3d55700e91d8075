import zipfile

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from zcor.models.errors import ArtifactError, InputError, LimitError, ZcorError
from zcor.models.store import archive
from zcor.models.store.archive import export_archive, import_archive
from zcor.models.store.artifact import sha256
from zcor.models.store.store import Store

FILES = {"model.txt": b"weights" * 50, "report.html": b"<p>report"}


@pytest.fixture
def original(tmp_path):
    return Store(tmp_path / "theirs").save("m", "risk", demo=True, details={"auc": 0.8}, files=FILES)


@pytest.fixture
def ours(tmp_path):
    return Store(tmp_path / "site" / "ours")


def forged(original, path, files=FILES, extra=None, method=zipfile.ZIP_DEFLATED, **changes):
    """An archive whose checksums are all correct, as anyone can make them."""
    listed = {name: sha256(content) for name, content in files.items()}
    manifest = original.manifest.model_copy(update={"files": listed, **changes})
    manifest.checksum = manifest.expected_checksum()
    with zipfile.ZipFile(path, "w", method) as packed:
        for name, content in {**files, "manifest.json": manifest.model_dump_json(), **(extra or {})}.items():
            packed.writestr(name, content)
    return path


def test_a_model_arrives_unchanged_and_can_be_imported_twice(original, ours, tmp_path):
    export_archive(original, tmp_path / "m.zip")
    for _ in range(2):
        import_archive(tmp_path / "m.zip", ours)
    assert ours.open("m").manifest == original.manifest
    assert {file: ours.open("m").read(file) for file in FILES} == FILES


@pytest.mark.parametrize(
    "forgery",
    [
        {"files": {"../escape": b"x"}},
        {"files": {"manifest.json": b"x"}},
        {"extra": {"../escape": b"x"}},
        {"extra": {"model.txt": b"other weights"}},
        {"name": "../escape"},
        {"version": ".."},
        {"version": "ACTIVE"},
        {"format_version": 99},
        {"method": zipfile.ZIP_BZIP2},
    ],
)
def test_a_hostile_archive_writes_nothing(original, ours, tmp_path, forgery):
    with pytest.raises(ArtifactError):
        import_archive(forged(original, tmp_path / "m.zip", **forgery), ours)
    assert not (tmp_path / "site").exists()


def test_an_archive_that_unpacks_too_far_is_refused(original, ours, tmp_path, monkeypatch):
    monkeypatch.setattr(archive, "MAX_BYTES", 10**5)
    with pytest.raises(LimitError, match="unpacks"):
        import_archive(forged(original, tmp_path / "m.zip", {"model.txt": bytes(10**6)}), ours)


def test_a_stored_version_is_never_replaced(original, ours, tmp_path):
    import_archive(forged(original, tmp_path / "a.zip"), ours)
    with pytest.raises(InputError, match="already has a different"):
        import_archive(forged(original, tmp_path / "b.zip", {"model.txt": b"other"}), ours)
    assert ours.open("m").read("model.txt") == FILES["model.txt"]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=300)
@given(place=st.floats(0, 1, exclude_max=True), flip=st.integers(1, 255))
def test_any_changed_byte_gives_the_same_model_or_a_clear_error(original, ours, tmp_path, place, flip):
    content = bytearray(forged(original, tmp_path / "m.zip").read_bytes())
    content[int(place * len(content))] ^= flip
    (tmp_path / "m.zip").write_bytes(content)
    try:
        imported = import_archive(tmp_path / "m.zip", ours)
    except ZcorError:
        return
    assert imported.manifest == original.manifest
