"""The only requests that the service makes: to the EHRs and key sets that its settings list."""

import ssl
from functools import cache

import httpx


class FetchError(Exception):
    """Says what went wrong, and holds no URL, since one can name a patient."""


@cache
def _trust() -> ssl.SSLContext:
    return ssl.create_default_context()


def new_client() -> httpx.AsyncClient:
    """One for each call, so that no cookie passes from one caller to the next. The caller bounds the time."""
    # Uncompressed, so that the limit on bytes received also limits memory.
    headers = {"Accept-Encoding": "identity"}
    return httpx.AsyncClient(
        headers=headers, verify=_trust(), trust_env=False, follow_redirects=False, timeout=None
    )


async def fetch(
    client: httpx.AsyncClient,
    url: httpx.URL | str,
    limit: int,
    headers: dict[str, str],
    form: str | None = None,
) -> bytes:
    """A GET, or a POST of `form`."""
    body = bytearray()
    try:
        async with client.stream("POST" if form else "GET", url, headers=headers, content=form) as response:
            if response.status_code != 200:
                raise FetchError(f"the server answered {response.status_code}")
            async for piece in response.aiter_raw():
                body += piece
                if len(body) > limit:
                    raise FetchError("the server's answers pass the size limit")
    except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
        raise FetchError(f"the request failed ({type(error).__name__})") from None
    return bytes(body)


def beneath(base: str, link: str) -> httpx.URL:
    """`link` as an absolute URL, provided that it has the origin of `base` and lies within its path."""
    try:
        root = httpx.URL(f"{base}/")
        url = root.join(link)
        same_origin = (url.scheme, url.host, url.port, url.userinfo) == (
            root.scheme,
            root.host,
            root.port,
            b"",
        )
        if same_origin and f"{url.path}/".startswith(root.path) and ".." not in url.path.split("/"):
            return url
    except (httpx.InvalidURL, ValueError):
        pass
    raise FetchError("a paging link leads away from fhirServer")
