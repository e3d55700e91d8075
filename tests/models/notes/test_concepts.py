import pytest
from hypothesis import given
from hypothesis import strategies as st

from zcor.models.errors import InputError
from zcor.models.notes import sources
from zcor.models.notes.answers import find_concepts
from zcor.models.notes.markup import plain
from zcor.models.notes.patterns import expand
from zcor.models.notes.vocabulary import load_vocabulary


def found(text, *fields, spans=None, mrconso=None):
    mentions = find_concepts(text, load_vocabulary(mrconso), spans)["mentions"]
    return [tuple(mention[field] for field in fields) for mention in mentions]


def test_synonyms_share_a_concept():
    text = "Pneumonia; PNA; pneumonias"
    assert found(text, "concept", "code") == [("pneumonia", "HP:0002090")] * 3


def test_each_source_gives_concepts_and_the_longest_term_wins():
    assert found("Left pleural effusions, infiltrate, cholera, nosebleed", "text", "concept", "code") == [
        ("pleural effusions", "pleural effusion", "HP:0002202"),
        ("infiltrate", "infiltrate", None),
        ("cholera", "cholera", "ICD10CM:A00.9"),
        ("nosebleed", "epistaxis", "HP:0000421"),
    ]


def test_ordinary_words_are_no_concepts():
    assert found("The doe lost its cap, mild and left, as all acute ones do.", "text") == []


def test_offsets_are_characters_of_the_text_as_given():
    text = "😷 İİ ß ﬁ\r\nNo inﬁltrate. Pneumonia"
    assert found(text, "start", "end", "assertion") == [(13, 22, "absent"), (24, 33, "present")]


def test_spans_are_classified_exactly_and_in_order():
    text = "No zorbitis or cough.  Pneumonia"
    assert found(
        text, "text", "concept", "assertion", spans=[(23, 32), (3, 11), (4, 7), (21, 22), (14, 21)]
    ) == [
        ("Pneumonia", "pneumonia", "present"),
        ("zorbitis", None, "absent"),
        ("orb", None, "absent"),
        (" ", None, "present"),
        (" cough.", "cough", "absent"),
    ]
    assert found(text, "text", spans=[]) == []


PIECES = [
    "no",
    "fever",
    "if",
    "mother",
    "denies",
    "was",
    "ruled out",
    "1",
    *":.,?()-\n ",
    "\n\n",
    "FH:",
    "\ud800",
]


@given(st.lists(st.sampled_from(PIECES), max_size=12).map(" ".join))
def test_a_found_concept_has_the_assertion_of_its_span(text):
    spans = found(text, "start", "end")
    assert found(text, "text", "assertion", spans=spans) == found(text, "text", "assertion")


def test_a_cue_fades_in_a_long_note_without_punctuation():
    text = "no fever " + "resting quietly " * 60_000 + "pneumonia"
    assert found(text, "text", "assertion") == [("fever", "absent"), ("pneumonia", "present")]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("<div>No fever</div><div>cough since noon</div>", {"fever": "absent", "cough": "present"}),
        ("<style>.rash {}</style><!-- fever --><p>No&nbsp;<b>cough</b></p>", {"cough": "absent"}),
        (
            "<tr><td>Sepsis</td><td>No</td></tr><tr><td>Rash</td><td>Yes</td></tr>",
            {"Sepsis": "absent", "Rash": "present"},
        ),
        ("BP <90 with sepsis and HR >120", {"sepsis": "present"}),
        ("[ ] Nausea\n[X] Headache\n☐ Rash", {"Nausea": "absent", "Headache": "present", "Rash": "absent"}),
        ("Nausea [x]  Rash [ ]", {"Nausea": "present", "Rash": "absent"}),
        ("Fever: ☒ Yes ☐ No\nCough: Yes ( ) No (x)", {"Fever": "present", "Cough": "absent"}),
        ("Delirium: N\nSepsis: Y", {"Delirium": "absent", "Sepsis": "present"}),
        (
            "Dx: asthma without complication, sepsis, anemia",
            dict.fromkeys(["asthma", "sepsis", "anemia"], "present"),
        ),
    ],
)
def test_notes_as_they_are_exported(text, expected):
    assert dict(found(text, "text", "assertion")) == expected


@given(
    st.lists(
        st.sampled_from(
            ["<p>", "</b>", "<li>", "<td>", "<!--", "&lt;", "&nLt;", "[ ]", "[x]", "☑", "Y", "no", *" \n:"]
        )
    )
)
def test_markup_keeps_every_offset(pieces):
    assert len(plain("".join(pieces))) == len("".join(pieces))


@pytest.mark.parametrize(
    "text",
    [
        "TAMSULOSIN 0.4MG CAP",
        "TAKE 1 CAP BY MOUTH",
        "OMEPRAZOLE 20 MG CAP",
        "CAP REFILL 2 S",
        "CT CAP done",
        "Flint, MI 48502",
        "10 mCi given",
    ],
)
def test_an_abbreviation_in_another_sense_is_no_mention(text):
    assert found(text, "text") == []


@pytest.mark.parametrize(
    "text",
    [
        "Ceftriaxone 1 g daily for CAP",
        "1. CAP - day 2",
        "CAP: doxycycline 100 mg",
        "Amoxicillin 500 mg\nCAP improving",
    ],
)
def test_an_abbreviation_beside_a_drug_can_still_be_the_disease(text):
    assert found(text, "text") == [("CAP",)]


@pytest.mark.parametrize(
    ("span", "expected"),
    [
        ("denies any zorbitis", "absent"),
        ("possible sepsis", "possible"),
        ("sepsis was ruled out", "absent"),
        ("absent speech", "present"),
    ],
)
def test_a_cue_inside_a_span_counts_unless_it_is_part_of_a_name(span, expected):
    assert found(f"Today {span}.", "assertion", spans=[(6, 6 + len(span))]) == [(expected,)]


def test_time():
    text = "Sepsis in 1999. Three-day history of cough. Had delirium two years ago, and now has a fever."
    assert found(text, "temporality") == [("historical",), ("current",), ("historical",), ("current",)]


def test_patterns():
    phrases = expand("[a|b] ({x}) | \\(c\\)", {"x": "d|e"})
    assert [phrase.strip() for phrase in phrases] == ["d", "e", "a d", "a e", "b d", "b e", "(c)"]


def mrconso_line(cui, text, language="ENG", preferred="N", suppress="N"):
    return f"{cui}|{language}|P|L1|PF|S1|{preferred}|A1||||SRC|PT|1|{text}|0|{suppress}||\n"


def test_the_users_umls(tmp_path):
    (path := tmp_path / "MRCONSO.RRF").write_text(
        mrconso_line("C1", "Zorb lung")
        + mrconso_line("C1", "Zorbitis", preferred="Y")
        + mrconso_line("C1", "zorbite", language="FRE")
        + mrconso_line("C1", "zorbosis", suppress="O")
        + mrconso_line("C2", "Pneumonia")
        + mrconso_line("C2", "lung fever")
    )
    assert found("zorb lung, zorbite, zorbosis, lung fever", "concept", "code", mrconso=path) == [
        ("zorbitis", "UMLS:C1"),
        ("pneumonia", "UMLS:C2"),
    ]
    path.write_text(mrconso_line("C1", "Zorbitis") + "C2,ENG\n")
    with pytest.raises(InputError, match=r"MRCONSO\.RRF, line 2"):
        list(sources.umls(path))


def test_the_vocabulary_is_the_same_with_a_damaged_cache_or_none(tmp_path, monkeypatch):
    def read():
        return [list(entry) for entry in sources.open_vocabularies()]

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    built = read()
    (kept,) = tmp_path.glob("zcor/vocabulary-*.json")
    assert read() == built
    kept.write_text("[[")
    assert read() == built
    monkeypatch.setenv("XDG_CACHE_HOME", str(kept))  # Nothing can be made under a file.
    assert read() == built
