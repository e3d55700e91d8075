"""Every error that zcor raises on purpose. Messages name the cause and never hold patient data."""

import re

_COMMAND_OR_FLAG = re.compile(
    r"`[^`]*`|(?<!\S)--(?P<name>[a-z][a-z-]*)(?![\w-]|\.\w)(?: (?P<value>last|codes|additive|dmy|mdy|ymd)\b)?"
)
_SWITCHES = ("demo", "audit")


def _as_keyword(found: re.Match[str]) -> str:
    if not found["name"]:
        return found[0]
    keyword = found["name"].replace("-", "_")
    if found["value"]:
        return f'{keyword}="{found["value"]}"'
    return f"{keyword}=True" if keyword in _SWITCHES else f"`{keyword}`"


class ZcorError(Exception):
    """Something the user can put right: exit status 2, or an HTTP problem.

    Write an option in a message as its flag, such as `--as-of last`. Only the command shows it so: Python
    and HTTP callers read `as_of="last"`. A whole command in backticks is left as it is.
    """

    def __str__(self) -> str:
        return _COMMAND_OR_FLAG.sub(_as_keyword, self.for_command)

    @property
    def for_command(self) -> str:
        return super().__str__()


class InputError(ZcorError):
    """A file, request or setting cannot be used as it is."""


class LimitError(InputError):
    """An input is past a stated limit."""


class AmbiguousDatesError(InputError):
    """No date in the data shows the order of day and month."""

    def __init__(self, label: str, orders: list[str]) -> None:
        choices = " or ".join(f"--date-order {order}" for order in orders)
        super().__init__(f"{label}: the order of day and month is ambiguous; give {choices}")
        self.orders = orders


class CohortError(InputError):
    """The data holds too few patients or cases for what was asked."""


class ModelNotFoundError(ZcorError):
    """The store has no such model, or several could be meant."""


class ArtifactError(ZcorError):
    """A stored model is damaged, or was written by a newer release."""
