"""From the bytes of a JSON body to checked values. Every route and file of bodies comes through here."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import chain
from typing import Annotated, Any, NamedTuple, TypeVar

import jiter
import numpy as np
from numpy.typing import NDArray
from pydantic import BeforeValidator, TypeAdapter, ValidationError, WrapValidator

from zcor.models.compiled import Ints, kernel
from zcor.models.errors import InputError

MAX_REPORTED_FIELDS = 20
MAX_FIELDS = 100

Value = TypeVar("Value")
QUOTE, BACKSLASH, COMMA, SPACE, NEWLINE, OPEN_OBJECT, CLOSE_OBJECT, OPEN_LIST, CLOSE_LIST = b'"\\, \n{}[]'
_JSON_WORDS = {"dict_type": "Input should be an object", "list_type": "Input should be a valid array"}


class FieldFault(NamedTuple):
    location: tuple[str | int, ...]
    """Such as `("diagnoses", 3, "date")`; empty for the body as a whole."""
    message: str

    def __str__(self) -> str:
        path = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in self.location)
        return f"{path.lstrip('.')}: {self.message}" if path else self.message


class BodyError(InputError):
    """A body does not follow the schema. It points at fields and never holds their values."""

    def __init__(self, faults: Sequence[FieldFault]) -> None:
        super().__init__("; ".join(map(str, faults)))
        self.faults = faults


def _few_fields(value: Any) -> Any:
    if type(value) is dict and len(value) > MAX_FIELDS:
        raise ValueError(f"an object has over {MAX_FIELDS} fields")
    return value


FEW_FIELDS = BeforeValidator(_few_fields)
"""For an object that forbids unknown fields, since pydantic builds an error for each."""


def all_at_once(row: Any, limits: Any) -> WrapValidator:
    """For a long list of `row`, a TypedDict: one look for unknown fields, in place of one for each row.

    That halves pydantic's time. A list with any fault is validated again as declared, which names the fault.
    """
    fields, rows = frozenset(row.__annotations__), TypeAdapter[Any](Annotated[list[row], limits])

    def validate(value: Any, as_declared: Callable[[Any], Any]) -> Any:
        with suppress(TypeError, ValidationError):
            if fields.issuperset(chain.from_iterable(value)):
                return rows.validate_python(value, extra="ignore")
        return as_declared(value)

    return WrapValidator(validate)


def load_json(body: bytes | str) -> Any:
    """By pydantic's own parser. Only called directly does it refuse a repeated key."""
    try:
        text = body.encode() if isinstance(body, str) else body
        return jiter.from_json(text, allow_inf_nan=False, catch_duplicate_keys=True)
    except ValueError as error:
        cause = re.sub(r'(?s) "(?![a-z_]{1,40}" at).*"', "", str(error))  # An odd key may be patient data.
    raise BodyError([FieldFault((), f"Invalid JSON: {cause}")])


def validated(adapter: TypeAdapter[Value], body: bytes | str) -> Value:
    try:
        return adapter.validate_python(load_json(body))
    except ValidationError as error:
        details = error.errors(include_url=False, include_input=False, include_context=False)
    faults = [
        FieldFault(
            tuple(part if isinstance(part, int) else part[:64] for part in at["loc"]),
            _JSON_WORDS.get(at["type"], at["msg"]),
        )
        for at in details[:MAX_REPORTED_FIELDS]
    ]
    # Outside the handler, so that no traceback can show pydantic's copy of the input.
    raise BodyError(faults)


def unfolded(block: bytes, state: Ints) -> bytes:
    """A JSON list as one item a line. `state` is four zeros, and is so again once the list is whole."""
    text = np.frombuffer(block, np.uint8).copy()
    _unfold(text, state)
    return text.tobytes()


@kernel
def _unfold(text: NDArray[np.uint8], state: Ints) -> None:
    """Blank out the outer list and the line breaks within items, and break the line between them."""
    depth, in_list, in_string, escaped = state[0], state[1], state[2], state[3]
    for at in range(len(text)):
        byte = text[at]
        if escaped:
            escaped = 0
        elif in_string:
            escaped = int(byte == BACKSLASH)
            in_string = int(byte != QUOTE)
        elif byte == QUOTE:
            in_string = 1
        elif depth == 0 and byte == (CLOSE_LIST if in_list else OPEN_LIST):
            in_list, text[at] = 1 - in_list, SPACE
        elif byte == OPEN_OBJECT or byte == OPEN_LIST:  # noqa: SIM109
            depth += 1
        elif byte == CLOSE_OBJECT or byte == CLOSE_LIST:  # noqa: SIM109
            depth -= 1
        elif byte == COMMA and depth == 0:
            text[at] = NEWLINE
        elif byte == NEWLINE and (depth or in_list):
            text[at] = SPACE
    state[0], state[1], state[2], state[3] = depth, in_list, in_string, escaped
