"""FHIR's usual way to call an operation: a Parameters resource, with the options beside the Bundle."""

from datetime import date
from typing import Any

from zcor.app.api.ehr.screening import LAST_YEAR
from zcor.models.readers.fhir.resources import FhirError, Parameters, parse

OPTIONS = ("as_of", "model")


def options_of(body: Any) -> dict[str, str]:
    """Spelt as in a query."""
    options: dict[str, str] = {}
    if not (isinstance(body, dict) and body.get("resourceType") == "Parameters"):
        return options
    for place, parameter in enumerate(parse(Parameters, body, "Parameters").parameter):
        if parameter.resource is not None or parameter.part:
            continue
        where = f"Parameters.parameter[{place}]"
        value = parameter.value_date or parameter.value_date_time or parameter.value_string
        if parameter.name not in OPTIONS or parameter.name in options or not value:
            raise FhirError(where, "should hold a resource, one as_of (valueDate) or one model (valueString)")
        options[parameter.name] = _day(value, where) if parameter.name == "as_of" else value
    return options


def _day(text: str, where: str) -> str:
    try:
        day = date.fromisoformat(text.partition("T")[0])
    except ValueError:
        day = date.max
    if day.year > LAST_YEAR:
        raise FhirError(where, "as_of must be a date such as 2021-01-31")
    return day.isoformat()
