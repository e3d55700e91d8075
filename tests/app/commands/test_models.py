import json

import pytest

from tests.app.commands.running import invoke
from zcor.models.errors import ArtifactError, ModelNotFoundError
from zcor.models.store.store import Store


def models(store, *arguments):
    return invoke("models", *arguments, "--store", store).stdout


def test_a_model_goes_to_another_site_is_promoted_there_and_its_damage_is_found(tmp_path):
    here, there = tmp_path / "here", tmp_path / "there"
    first, second = (
        Store(here).save("m", "risk", demo=True, details={}, files={"a": b"a"}) for _ in range(2)
    )
    for artifact, told in ((first, "is active"), (second, "waits for promotion")):
        models(here, "export", artifact.reference, "--output", tmp_path / "m.zip")
        assert told in models(there, "import", tmp_path / "m.zip")
    with pytest.raises(ModelNotFoundError, match="which version"):
        models(there, "promote", "m")
    models(there, "promote", second.reference, "--who", "Dr Osei", "--why", "Signed\nin May")
    _, automatic, promoted = models(there, "history", "m").splitlines()
    assert first.manifest.version in automatic and "Automatic" in automatic
    assert second.manifest.version in promoted and promoted.endswith("Dr Osei  Signed in May")
    assert json.loads(models(there, "show", "m"))["version"] == second.manifest.version
    assert [line.split()[3] for line in models(there, "list").splitlines()] == ["ACTIVE", "demo:", "yes"]
    assert models(there, "verify").count("is intact") == 2

    (there / "m" / first.manifest.version / "manifest.json").unlink()
    assert "damaged" in models(there, "list")
    with pytest.raises(ArtifactError, match=first.manifest.version):
        models(there, "verify")
