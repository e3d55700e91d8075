"""The notation of the files in `data/`: `(a|b)` is a choice, `[a|b]` an optional one, `{name}` a list."""

import re
from collections.abc import Mapping
from itertools import product
from pathlib import Path
from typing import Any

from zcor.models.files import read_toml

DATA = Path(__file__).parent / "data"

_PART = re.compile(r"\\(.)|\((.+?)\)|\[(.+?)\]|([^\\(\[]+)")


def read_data(name: str | Path) -> dict[str, Any]:
    return read_toml(DATA / name)


def expand(patterns: str, lists: Mapping[str, str]) -> list[str]:
    """Every phrase that `patterns` stands for. Line breaks and ` | ` part patterns; `\\(` is a bracket."""
    phrases: list[str] = []
    for pattern in re.split(r"\n| \| ", patterns):
        parts = [
            [literal or plain] if literal or plain else (choice or "|" + optional).split("|")
            for literal, choice, optional, plain in _PART.findall(pattern.strip().format_map(lists))
        ]
        if parts:
            phrases += map("".join, product(*parts))
    return phrases
