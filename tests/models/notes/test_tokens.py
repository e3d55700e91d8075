import re
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from zcor.models.notes.phrases import Phrases
from zcor.models.notes.sentences import split_sentences
from zcor.models.notes.tokens import WORD, fold, tokenise


def texts_of(text):
    tokens = tokenise(text)
    return [text[start:end] for start, end in zip(tokens.starts, tokens.ends, strict=True)]


def naive_tokens(text):
    word = r"(?:[0-9][0-9']*\.(?=[0-9]))*[^\W_](?:'*[^\W_])*"
    return re.findall(rf"({word})(?:'*-(?=[^\W_]))?|([^\s'])", text)


@given(st.text("abZéß19 \n.,-':/", max_size=30))
def test_tokens_equal_a_regular_expression(text):
    assert texts_of(text) == [word or mark for word, mark in naive_tokens(text)]


@given(st.text(max_size=40))
def test_any_text_gives_ordered_tokens_whose_folded_spelling_has_the_same_key(text):
    tokens = tokenise(text)
    assert (tokens.starts < tokens.ends).all() and (tokens.ends[:-1] <= tokens.starts[1:]).all()
    for token, key, shape in zip(texts_of(text), tokens.keys, tokens.shapes, strict=True):
        if shape & WORD and token.isalpha():
            assert tokenise(fold(token)).keys.tolist() == [key]


@pytest.mark.parametrize(
    ("written", "plain"),
    [("inﬁltrate", "infiltrate"), ("Œdème", "oedeme"), ("e\u0301te\u0301", "ete"), ("İLEUS", "ileus"),
     ("can’t", "cant"), ("pneu\u00admonia", "pneumonia"), ("Straße", "STRASSE")],
)  # fmt: skip
def test_spellings_of_another_length_are_one_word(written, plain):
    assert texts_of(written) == [written]
    assert tokenise(written).keys.tolist() == tokenise(plain).keys.tolist()


@pytest.mark.parametrize(
    "marked",
    [
        "No fever. |Cough.|Rash",
        "Seen by Dr. Lee, e.g. for E. coli at 3.5 mg b.i.d. and stable. |Home",
        "Takes vitamin D. |Cough",
        "Plan:\n|- fluids\n|- rest\n|1. Walk\n|2) Eat",
        "Lungs: clear\r\n|Heart: regular\r\n\r\n|doing well",
        "no fever\n|cough",
        "There is no sign of\nPneumocystis",
        "the film from this morning shows no new or focal lobar\nconsolidation",
        "Fever? No. |Cough? |Sometimes",
        "fever, ? pneumonia",
    ],
)
def test_sentences(marked):
    tokens = tokenise(text := marked.replace("|", ""))
    starts = [*tokens.starts[np.flatnonzero(split_sentences(tokens))], len(text)]
    assert [text[start:end] for start, end in pairwise(starts)] == marked.split("|")


def naive_matches(phrases, words, begins):
    first = 0
    while first < len(words):
        ends = [end for end in range(first + 1, len(words) + 1) if not any(begins[first + 1 : end])]
        end = max((end for end in ends if words[first:end] in phrases), default=None)
        if end:
            yield first, end - 1, phrases.index(words[first:end])
        first = end or first + 1


WORDS = st.sampled_from(["a", "b", "ab"])


@given(
    st.lists(st.lists(WORDS, min_size=1, max_size=3)),
    st.lists(st.tuples(WORDS, st.sampled_from([0, 0, 0, 1]))),
)
def test_phrases_are_the_leftmost_longest_within_a_sentence(phrases, text):
    words, begins = [word for word, _ in text], [begin for _, begin in text]
    table = Phrases([" ".join(phrase) for phrase in phrases], range(len(phrases)))
    tokens = tokenise(" ".join(words))
    found = table.find(tokens, np.array(begins, np.int64))
    assert list(zip(*found, strict=True)) == list(naive_matches(phrases, words, begins))
    assert table.values_of(tokens, found.firsts, found.lasts).tolist() == found.values.tolist()
