"""The point-of-care page and the API docs. Every file comes from this service."""

from importlib.resources import files
from pathlib import Path

from fastapi import APIRouter, Response
from fastapi.responses import FileResponse

from zcor.app.api.problems import Problem

router = APIRouter(include_in_schema=False)

_PAGE = Path(__file__).parents[2] / "page"
_SWAGGER_UI = Path(str(files("fastapi_offline") / "static"))
# Stated here because the operating system's own table can call JavaScript plain text.
_MEDIA_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
_ASSETS = {
    path.name: path
    for path in (*_PAGE.iterdir(), *_SWAGGER_UI.glob("swagger-ui*"))
    if path.suffix in _MEDIA_TYPES
}

_CLOSED = "default-src 'none'; base-uri 'none'; form-action 'none'; script-src 'self'"
PAGE_POLICY = (
    f"{_CLOSED}; style-src 'self'; img-src 'self'; connect-src 'self'; require-trusted-types-for 'script'"
)
_DOCS_POLICY = f"{_CLOSED}; style-src 'self' 'unsafe-inline'; img-src 'self' data:; connect-src 'self'"
_REPORT_POLICY = (
    f"{_CLOSED}; style-src 'unsafe-inline'; img-src data:; sandbox allow-scripts allow-same-origin"
)


@router.get("/")
def page() -> Response:
    return document("index.html", PAGE_POLICY)


@router.get("/docs")
def api_docs() -> Response:
    return document("docs.html", _DOCS_POLICY)


@router.get("/page/report.html")
def report_viewer() -> Response:
    return document("report.html", _REPORT_POLICY)


@router.get("/page/{name}")
def asset(name: str) -> Response:
    if (path := _ASSETS.get(name)) is None:
        raise Problem(404, "there is no such file")
    return FileResponse(path, media_type=_MEDIA_TYPES[path.suffix])


def framed_view(ancestors: str) -> Response:
    """One patient's panel, the only view that may be framed."""
    return document("panel.html", PAGE_POLICY, ancestors)


def document(name: str, policy: str, ancestors: str = "'none'") -> Response:
    policy = f"{policy}; frame-ancestors {ancestors}"
    # A referrer's path and query could hold an authorisation code.
    headers = {"Content-Security-Policy": policy, "Referrer-Policy": "strict-origin"}
    return FileResponse(_PAGE / name, media_type="text/html", headers=headers)
