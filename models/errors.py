"""Every error that zcor raises on purpose. Messages name the cause and never hold patient data."""


class ZcorError(Exception):
    """Something the user can put right: exit status 2, or an HTTP problem."""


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
