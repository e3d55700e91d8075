from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests import corpora
from zcor.models.notes.assertions import LIST_WORDS, PHRASE_WORDS, sweep
from zcor.models.notes.cues import AHEAD, ASSERTIONS, BEHIND, ENDS, OPENS, REACHES, ROLE, roles, scopes, up_to
from zcor.training.notes.search import f1

TUNING = list(corpora.marked_sentences(Path(__file__).with_name("tuning_sentences.txt")))


@pytest.mark.parametrize("surroundings", ["{}", "Seen at 10:30 😷 İß.\r\n\r\n{}\r\n\r\nPlan: rest."])
def test_sentences_that_the_rules_were_tuned_on(surroundings):
    shift = surroundings.index("{}")
    wrong = [
        (label, text)
        for label, text, start, end in TUNING
        if corpora.assertion_of(surroundings.format(text), start + shift, end + shift, cues_alone=True)
        != label
    ]
    assert not wrong and {label for label, *_ in TUNING} == set(ASSERTIONS)


def test_the_classifier_keeps_what_the_rules_get_right():
    assert np.mean([corpora.assertion_of(*span) == label for label, *span in TUNING]) > 0.95


def test_each_class_on_sentences_set_aside():
    scores = corpora.class_scores(corpora.SET_ASIDE_SENTENCES)
    assert all(sentences >= 10 and score >= 0.85 for sentences, score in scores.values()), scores


@pytest.mark.parametrize(("task", "least"), list(zip(corpora.TASKS, (0.98, 0.88, 0.6), strict=True)))
def test_public_corpora(reference_data, task, least):
    truth, verdicts, _ = corpora.mention_outcomes(reference_data, *task)
    assert f1(truth, verdicts) >= least


def naive_reach(tokens, opener, target):
    """Whether the scope that one token opens is still open at a later one."""
    (reach, _), words, fresh = tokens[opener], 0, True
    for token in tokens[opener + 1 : target]:
        if token == "word":
            words, fresh = words + 1, False
            faded = "list" if words >= LIST_WORDS else "phrase" if words >= PHRASE_WORDS else "word"
            if REACHES.index(reach) <= REACHES.index(faded):
                return False
        elif isinstance(token, tuple):
            words, fresh = 0, True
        elif not fresh and REACHES.index(reach) <= REACHES.index(token):
            return False
    return True


OPENERS = st.tuples(st.sampled_from(REACHES), st.sampled_from(ASSERTIONS[1:]))
TOKENS = st.one_of(
    st.just(["word"]), st.just(["word"] * 5), st.lists(OPENERS | st.sampled_from(REACHES), max_size=2)
)


@settings(max_examples=200)
@given(
    st.lists(TOKENS).map(lambda runs: [token for run in runs for token in run]),
    st.sampled_from([AHEAD, BEHIND]),
)
def test_the_sweep_equals_following_each_scope_alone(tokens, side):
    """A token is a word, a pair that opens a scope, or the reach up to which it ends scopes."""
    rows = np.zeros((len(tokens), ROLE + 1), np.int64)
    for row, token in zip(rows if side == AHEAD else rows[::-1], tokens, strict=True):
        if token == "word":
            row[ROLE] = roles("content")
        elif isinstance(token, tuple):
            row[OPENS + side] = scopes([token[0]], [token[1]])
        else:
            row[ENDS + side] = up_to(token)
    zeros, reached = np.zeros((2, len(tokens)), np.int64)
    sweep(rows, zeros, zeros, side, reached)
    openers = [place for place, token in enumerate(tokens) if isinstance(token, tuple)]
    expected = [
        scopes(["word"], {tokens[at][1] for at in openers if at < target and naive_reach(tokens, at, target)})
        for target in range(len(tokens))
    ]
    assert (reached if side == AHEAD else reached[::-1]).tolist() == expected
