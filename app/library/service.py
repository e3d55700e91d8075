"""The HTTP service, as an application to extend or to mount."""

from typing import Any

from fastapi import FastAPI

from zcor.app.api import application
from zcor.app.library.store import demo_store


def create_app(*, demo: bool = False, **settings: Any) -> FastAPI:
    """The application of `zcor serve`, with its models loaded.

    `settings` are the service's variables in lower case and without `ZCOR_`, such as `store` or
    `database_url`. The environment gives the rest.
    """
    if demo:
        settings["demo_store"] = demo_store()
    return application.create_app(**settings)
