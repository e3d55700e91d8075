"""Whom each part of a sentence is about: the patient, or someone else as subject, object or informant."""

from zcor.models.compiled import Ints, step
from zcor.models.notes.lexicon import (
    AGENT,
    BREAK,
    CLASS,
    DOUBT,
    FILLER,
    GENDER,
    KIND,
    LINK,
    NEGATION,
    OTHERS,
    SUBJECT,
    VERB,
    classes,
)

NOBODY, PATIENT, OTHER, OBJECT, INFORMANT, OTHER_BY_PRONOUN, OBJECT_BY_PRONOUN, PATIENT_BY_PRONOUN = range(8)

_PATIENT, _PRONOUN, _WHO, _SELF = classes(AGENT, "patient pronoun who self")
_INFORMING = (
    *classes(VERB, "report talk accompany think"),
    *classes(DOUBT, "concern suspect"),
    *classes(NEGATION, "deny"),
)
_TAKING_OBJECT = (*classes(LINK, "with for to per than about on"), *classes(VERB, "talk accompany live"))


@step
def read_subjects(begins: Ints, words: Ints) -> None:
    subject = other = NOBODY  # `other` is the part that the latest other person played.
    gender = sentences = before = 0
    for at in range(len(begins)):
        if begins[at]:
            subject, sentences, before = NOBODY, sentences + 1, 0
        words[at, SUBJECT] = subject
        kind, word = words[at, KIND], words[at, CLASS]
        if kind >= FILLER:
            continue
        if word in OTHERS:
            subject = other = OBJECT if before in _TAKING_OBJECT and subject != OTHER else OTHER
            gender, sentences = words[at, GENDER], 0
        elif (word == _WHO and subject == OBJECT) or (word == _SELF and subject == OBJECT_BY_PRONOUN):
            subject = other = OTHER
        elif word in _INFORMING and subject == OTHER:
            subject = other = INFORMANT
        elif word == _PATIENT:
            subject, other = PATIENT, NOBODY
        elif word == _PRONOUN and before not in OTHERS:  # Not the `she` of `a neighbour she visits`.
            if other == NOBODY or sentences > 1 or gender not in (0, words[at, GENDER]):
                subject = PATIENT_BY_PRONOUN
            elif other == OTHER and gender == words[at, GENDER]:
                subject = OTHER_BY_PRONOUN
            else:
                subject = OBJECT_BY_PRONOUN
        elif kind == BREAK and subject != OTHER:
            subject = NOBODY
        before = word
