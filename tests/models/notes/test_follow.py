from datetime import date, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from zcor.models.errors import InputError, LimitError
from zcor.models.notes.classifier import load_classifier
from zcor.models.notes.follow import follow
from zcor.models.notes.phenotypes import PNEUMONIA, Phenotype
from zcor.models.notes.rules import Rule
from zcor.models.notes.stays import Note, Stay
from zcor.models.notes.vocabulary import load_vocabulary

ADMITTED = datetime(2024, 3, 1, 22)


def ruled(notes, phenotype=PNEUMONIA, admitted=ADMITTED, as_of=None, rule="recent_evidence"):
    notes = [
        Note(ADMITTED + timedelta(time) if isinstance(time, int) else time, text) for time, text in notes
    ]
    return follow(
        Stay("p", admitted, notes, as_of),
        Rule(phenotype.with_synonyms(load_vocabulary(None)), load_classifier(None), rule),
    )


def verdicts(answer):
    return "".join("+" if day["verdict"] == "positive" else "-" for day in answer["days"])


def test_the_most_frequent_assertion_so_far_decides_and_a_tie_goes_to_the_later_day():
    answer = ruled(
        [(3, "PNA was ruled out."), (0, "No pneumonia."), (1, "Possible PNA. Pneumonia."), (4, "CAP. CAP")],
        rule="assertion_majority",
    )
    assert verdicts(answer) == "-++-+"
    assert [day["score"] for day in answer["days"]] == [0, 0.5, 0.5, 0.333333, 0.6]
    assert (answer["method"], answer["model"]) == ("assertion_majority", None)
    assert [notice["code"] for notice in answer["notices"]] == ["no_trained_model"]


def test_the_default_rule_follows_a_pneumonia_that_begins_in_hospital():
    notes = [
        *((day, "No pneumonia. " * 5) for day in range(3)),
        *((day, "CT confirms pneumonia.") for day in (3, 4)),
    ]
    answer = ruled(notes)
    assert (verdicts(answer), answer["method"]) == ("---++", "recent_evidence")
    assert [day["score"] for day in answer["days"]][3:] == pytest.approx([1 / 1.875, 1.5 / 1.9375], abs=1e-6)
    assert answer["days"][3]["passages"][0]["assertion"] == "present"
    assert verdicts(ruled(notes, rule="assertion_majority")) == "-----"


@pytest.mark.parametrize(
    ("later", "expected"),
    [
        ("Her husband has pneumonia. Return if pneumonia recurs. Pneumonia vaccine given.", "++++"),
        ("No history of pneumonia.", "++++"),
        ("Possible pneumonia.", "+++-"),
        ("Pneumonia was ruled out.", "++--"),
    ],
)
def test_what_can_undo_a_positive(later, expected):
    assert verdicts(ruled([(0, "Pneumonia."), (2, later), (3, later)])) == expected


def test_a_later_note_of_the_day_counts_for_more_by_its_true_time():
    first, second = map(datetime.fromisoformat, ("2024-03-01T20:00+09:00", "2024-03-01T15:00Z"))
    answer = ruled([(second, "No pneumonia."), (first, "Pneumonia.")])
    assert (verdicts(answer), [note["note"] for note in answer["notes"]]) == ("-", [1, 0])
    assert verdicts(ruled([(first, "No pneumonia."), (second, "Pneumonia.")])) == "+"


def test_a_history_counts_only_for_what_does_not_go_away():
    notes = [(0, "Pneumonia in 1985. PMH: dementia.")]
    answer = ruled(notes)
    assert (verdicts(answer), answer["mentions"][0]["temporality"]) == ("-", "historical")
    assert verdicts(ruled(notes, Phenotype(name="dementia"))) == "+"
    assert verdicts(ruled(notes, Phenotype(name="pneumonia", chronic=True))) == "+"


def test_passages_are_sentences_of_the_notes():
    text = "Febrile 😷. Right lower lobe pneumonia. Stable."
    (passage,) = ruled([(0, "Well."), (0, text)])["days"][0]["passages"]
    assert passage["text"] == text[passage["start"] : passage["end"]] == "Right lower lobe pneumonia."
    assert (passage["note"], text[passage["term_start"] : passage["term_end"]]) == (1, "pneumonia")
    assert (
        len(ruled([(0, "word " * 999 + "pneumonia " + "word " * 999)])["days"][0]["passages"][0]["text"])
        < 420
    )


def test_a_phenotype_of_the_users_own():
    phenotype = Phenotype(name="fluid", terms=("effusion", "CHF", "wet lung"), exclude=("knee effusion",))
    answer = ruled(
        [(0, "Knee effusions, pneumonia."), (1, "Heart failure, wet lungs, an effusion, chf.")], phenotype
    )
    assert verdicts(answer) == "-+"
    assert [mention["text"] for mention in answer["mentions"]] == [
        "Heart failure",
        "wet lungs",
        "effusion",
        "chf",
    ]


def test_a_narrower_concept_counts_for_the_broader_and_not_the_reverse():
    notes = [(0, "Pneumonia."), (1, "Now VAP.")]
    assert len(ruled(notes)["mentions"]) == 2
    assert verdicts(ruled(notes, Phenotype(name="ventilator associated pneumonia"))) == "-+"


TEXTS = st.sampled_from(["Pneumonia.", "No pneumonia.", "Possible PNA.", "Family history:", "No"])


@given(st.lists(st.tuples(st.integers(0, 10), TEXTS), min_size=1), st.integers(1, 12), TEXTS)
def test_a_later_note_never_changes_an_earlier_day(notes, day, text):
    before = ruled(notes)["days"][:day]
    assert ruled([*notes, (day, text)])["days"][: len(before)] == before


def test_days_are_calendar_days_in_the_admissions_time_zone():
    assert verdicts(ruled([(datetime(2024, 3, 2, 0, 5), "Pneumonia")])) == "-+"
    admitted, written = map(datetime.fromisoformat, ("2024-03-01T22:00-05:00", "2024-03-02T04:00Z"))
    assert verdicts(ruled([(written, "Pneumonia")], admitted=admitted)) == "+"


def test_notes_outside_the_stay_are_left_out_with_a_notice():
    notes = [
        (-2, "Pneumonia. Pneumonia."),
        (-1, "No pneumonia."),
        (2, "Pneumonia."),
        (date(2024, 3, 3), "PNA"),
    ]
    answer = ruled(notes, as_of=datetime(2024, 3, 3, 21, 59))
    assert verdicts(answer) == "---" and [mention["note"] for mention in answer["mentions"]] == [1]
    assert [notice["code"] for notice in answer["notices"]][1:] == [
        "notes_after_as_of",
        "notes_before_admission",
    ]
    assert [tuple(note.values()) for note in answer["notes"]] == [
        (0, None, "before_admission"),
        (1, 0, None),
        (3, None, "after_as_of"),
        (2, None, "after_as_of"),
    ]
    assert verdicts(ruled(notes, as_of=date(2024, 3, 4))) == "--++"
    assert ruled([])["notices"][-1]["code"] == "no_notes"


@pytest.mark.parametrize(
    ("text", "limit"),
    [("PNA " * 60_000, "100,000 mentions"), ("," * 1_100_000, "2,000,000 words")],
    ids=["mentions", "tokens"],
)
@pytest.mark.parametrize("together", [True, False])
def test_a_flood_is_refused_in_one_note_or_several(text, limit, together):
    with pytest.raises(LimitError, match=limit):
        ruled([(0, text * 2)] if together else [(0, text), (1, text)])


def test_impossible_times_are_refused():
    with pytest.raises(LimitError, match="1,000 days"):
        ruled([(date.max, "")])
    with pytest.raises(InputError, match="before the day of admission"):
        ruled([], as_of=date(2024, 2, 29))
