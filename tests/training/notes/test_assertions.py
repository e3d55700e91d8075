import io

import numpy as np
import polars as pl
import pytest

from zcor.models.errors import InputError
from zcor.models.notes.classifier import load_classifier
from zcor.training.notes.assertions import count_right, describe_all, train_classifier
from zcor.training.notes.examples import read_mentions


def test_the_shipped_classifier_is_what_the_sentences_give():
    shipped, trained = (
        np.load(io.BytesIO(each.stored)) for each in (load_classifier(None), train_classifier())
    )
    assert shipped["about"].tobytes() == trained["about"].tobytes()
    # Another processor may round a weight the other way, or across the limit below which it is left out.
    common, ours, theirs = np.intersect1d(shipped["features"], trained["features"], return_indices=True)
    assert len(common) > 0.995 * max(len(shipped["features"]), len(trained["features"]))
    np.testing.assert_allclose(shipped["weights"][ours], trained["weights"][theirs], atol=2)


def mentions(path, shorthand, patients):
    """A site's own word for `ruled out`, after each finding."""
    rows = [(f"p{n}", f"Finding is {shorthand}, bed {n}", 0, 7, "Absent") for n in range(1, patients + 1)]
    pl.DataFrame(rows, ["Patient ID", "Text", "Start", "End", "Assertion"], orient="row").write_csv(path)
    return read_mentions(path)


def test_a_site_teaches_its_shorthand_but_no_word_of_few_patients(tmp_path):
    common, rare = mentions(tmp_path / "a.csv", "xqd", 40), mentions(tmp_path / "b.csv", "zebulon", 10)
    unseen = mentions(tmp_path / "c.csv", "vvv", 1)
    assert count_right(load_classifier(None), common) == 0
    (tmp_path / "ours.npz").write_bytes(train_classifier([*common, *rare]).stored)
    ours = load_classifier(tmp_path / "ours.npz")
    assert count_right(ours, common) == 40

    features = [describe_all(examples[:1], ours.lexicon)[0] for examples in (common, rare, unseen)]
    kept = np.load(tmp_path / "ours.npz")["features"]
    assert [np.isin(np.setdiff1d(own, features[2]), kept).any() for own in features[:2]] == [True, False]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("SECRET,0,9,absent,", "start and end"),
        ("SECRET,3,1,absent,", "start and end"),
        ("SECRET,0,6,SECRET,", "assertion must be"),
        ("SECRET,0,6,absent,SECRET", "temporality must be"),
    ],
)
def test_a_bad_row_is_named_and_not_quoted(tmp_path, row, cause):
    (path := tmp_path / "mentions.csv").write_text(f"text,start,end,assertion,temporality\n{row}\n")
    with pytest.raises(InputError, match=f"mentions.csv, row 2: {cause}") as error:
        read_mentions(path)
    assert "SECRET" not in str(error.value)


@pytest.mark.parametrize("content", [b"", b"text", b"PK\x03\x04 cut short"])
def test_another_file_is_no_classifier(tmp_path, content):
    (path := tmp_path / "ours.npz").write_bytes(content)
    with pytest.raises(InputError, match=r"ours\.npz: this is no assertion classifier"):
        load_classifier(path)
