"""Telling when an abbreviation is not meant in its clinical sense: `OMEPRAZOLE 20 MG CAP`."""

import re
from functools import cache

from zcor.models.notes.patterns import read_data

MAX_LETTERS = 4
_CONTEXT = 24


@cache
def _other_senses() -> dict[str, tuple[re.Pattern[str], re.Pattern[str]]]:
    never = "(?!)"
    return {
        word: (
            re.compile(rf"(?:{sense.get('before', never)})\Z", re.IGNORECASE),
            re.compile(sense.get("after", never), re.IGNORECASE),
        )
        for word, sense in read_data("senses.toml").items()
    }


def has_other_sense(text: str, start: int, end: int) -> bool:
    if not (sense := _other_senses().get(text[start:end].lower())):
        return False
    before, after = sense
    return bool(
        after.match(text, end, end + _CONTEXT) or before.search(text, max(start - _CONTEXT, 0), start)
    )
