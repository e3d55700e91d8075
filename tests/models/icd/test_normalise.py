import pytest
from hypothesis import given
from hypothesis import strategies as st

from zcor.models.icd.codes import ROW_MASK, dotted, pack, system_of, undotted
from zcor.models.icd.normalise import ICD10_START, normalise
from zcor.models.icd.table import code_table

BEFORE, AFTER = ICD10_START - 1, ICD10_START


def read(text, system=None, day=AFTER):
    code = normalise(text, system, day)
    return "junk" if code < 0 else f"{system_of(code)} {dotted(code)}"


@pytest.mark.parametrize("day", [BEFORE, AFTER])
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("401.9", "icd9 401.9"),
        ("4019", "icd9 401.9"),
        (" e11.9\u00a0", "icd10 E11.9"),
        ("E119", "icd10 E11.9"),
        ("E88.59", "icd9 E885.9"),  # A fall, with the dot in ICD-10's place.
        ("E835.2", "icd9 E835.2"),
        ("E87.6", "icd10 E87.6"),  # A whole ICD-10 code, and only a heading in ICD-9.
        ("E88.82", "icd10 E88.82"),  # Newer than every list.
        ("V76.12", "icd9 V76.12"),
        ("V03.1", "icd9 V03.1"),
        ("V03.10XA", "icd10 V03.10XA"),
        ("250", "icd9 250"),
        ("401.90", "icd9 401.90"),
        ("I50", "icd10 I50"),
        ("M54.5", "icd10 M54.5"),
        ("R05", "icd10 R05"),
        ("F03.A0", "icd10 F03.A0"),
        ("U07.1", "icd10 U07.1"),
        ("F00", "icd10 F00"),
        ("F00.1*", "icd10 F00.1"),
        ("G30.1†", "icd10 G30.1"),
        ("E14.-", "icd10 E14"),
    ],
)
def test_a_code_is_read_whatever_the_date(text, day, expected):
    assert read(text, day=day) == expected


@pytest.mark.parametrize("text", ["E83.52", "E8352", "E03.0"])
def test_the_date_settles_an_e_code_valid_in_both_systems(text):
    assert system_of(normalise(text, None, BEFORE)) == "icd9"
    assert system_of(normalise(text, None, AFTER)) == "icd10"


def test_the_stated_system_wins():
    assert read("E835.2", "icd10", BEFORE) == "icd10 E83.52"
    assert read("E83.52", "icd9") == "icd9 E835.2"
    assert read("V03.1", "icd10") == "icd10 V03.1"
    assert read("401.9", "icd10") == read("I10", "icd9") == "junk"


@pytest.mark.parametrize(
    "text",
    [
        *[
            "",
            " ",
            ".",
            "XX000",
            "9999999",
            "44054006",
            "26929004",
            "99213",
            "85025",
            "3074F",
            "00000",
            "25",
            "E1",
        ],
        *[
            "A12.3",
            "38.9",
            "8.45",
            "401,9",
            "I10 E11",
            "S72.001AAA",
            "ı10",
            "４０１",
            "I1\x000",
            "\ud800",
            "x" * 999,
        ],
    ],
    ids=ascii,
)
def test_junk_is_junk(text):
    assert read(text) == "junk"


def test_junk_keeps_its_identity():
    assert (
        normalise("xx0.00 ", None, AFTER)
        == normalise("XX000", "icd9", BEFORE)
        != normalise("XX001", None, AFTER)
    )


def test_listed_codes_keep_their_system_unless_they_are_e_codes_of_both(code_lists, gem_pairs):
    table = code_table()
    in_both = set(code_lists["icd9"]) & {*code_lists["icd10"], *dict(gem_pairs["backward"])}
    assert 0 < len(in_both) < 100
    assert {text[0] for text in in_both} == {"E"}
    for system, texts in code_lists.items():
        for text in set(texts) - in_both:
            key = pack(system, text)
            code = normalise(text, None, AFTER if system == "icd9" else BEFORE)
            assert code == normalise(dotted(key), None, BEFORE)
            assert table.keys[code & ROW_MASK] == key


@given(st.text() | st.from_regex(r"[A-Z0-9][0-9]{2}\.?[0-9A-Z]{0,4}", fullmatch=True))
def test_any_text_is_junk_or_lies_under_its_row(text):
    code = normalise(text, None, AFTER)
    assert -(2**63) <= code < 2**63
    if code >= 0:
        assert undotted(code) in text.replace(".", "").upper()
        assert undotted(code).startswith(undotted(int(code_table().keys[code & ROW_MASK])))
