import json
import shutil
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.app.page.ehr import CLIENT_KEY, Ehr, jwk
from tests.servers import Server
from zcor.app.database.engine import open_database
from zcor.app.database.keys import create_key
from zcor.app.settings import Settings
from zcor.models.store.store import Store

PARAMETERS = ("model", "explain", "every_weeks", "points")

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    """Playwright keeps an event loop running, which must be gone before another module's tests."""
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("chromium is not on PATH")
    with sync_playwright() as playwright:
        arguments = ["--disable-gpu", "--disable-quic", "--test-third-party-cookie-phaseout"]
        browser = playwright.chromium.launch(executable_path=chromium, args=arguments)
        yield browser
        browser.close()


@pytest.fixture(scope="package")
def several_models(trained_store, tmp_path_factory):
    """A store with two versions of `test`, the newer one active, and the same model again as `another`."""
    store = Store(shutil.copytree(trained_store, tmp_path_factory.mktemp("several") / "store"))
    model = store.open("test")
    files = {name: model.read(name) for name in model.manifest.files}
    for name in ("test", "another"):
        store.promote(
            store.save(name, "risk", demo=True, details=model.manifest.details, files=files).reference
        )
    return store.root


@pytest.fixture(scope="package")
def ehr():
    running = Ehr()
    yield running
    running.close()


@pytest.fixture(scope="package")
def site(several_models, ehr, tmp_path_factory):
    """A service as a hospital runs it: two workers, an API key, a pinned model and SMART App Launch."""
    folder = tmp_path_factory.mktemp("site")
    (folder / "key.json").write_text(json.dumps(jwk(CLIENT_KEY, "ES384")))
    proofs = {"public": {}, "secret": {"client_secret": "MARKER-secret"}}
    proofs["signed"] = {"private_key": str(folder / "key.json")}
    issuers = {f"{ehr.url}/{base}": {"client_id": "zcor", **proof} for base, proof in proofs.items()}
    pinned = f"test@{Store(several_models).versions('test')[0]}"
    server = Server(
        several_models, folder, "--workers", "2", "--model", pinned, smart_issuers=json.dumps(issuers)
    )
    ehr.app_url = server.environment["ZCOR_PUBLIC_URL"] = server.url
    server.state.mkdir()
    database = open_database(Settings(state=server.state))
    server.key = create_key(database, "clinic", auditor=True)
    database.dispose()
    with server:
        yield server


@pytest.fixture
def visit(browser):
    """`visit(server, path, refusals)` gives a tab, which must stay home, log no error and store nothing.

    Chromium itself logs every response from 400 up, so a test names the statuses that it provokes.
    """
    context = browser.new_context()
    errors, requests, servers, provoked = [], [], set(), []
    context.on("console", lambda message: message.type == "error" and errors.append(message.text))
    context.on("weberror", lambda error: errors.append(str(error.error)))
    context.on("request", lambda request: requests.append(urlsplit(request.url)))

    def visit(server, path="/", refusals=()):
        servers.add(urlsplit(server.url).netloc)
        provoked.extend(f"the server responded with a status of {status}" for status in refusals)
        page = context.new_page()
        page.goto(server.url + path)
        return page

    yield visit
    stored, session = (
        context.storage_state(indexed_db=True),
        context.pages[0].evaluate("sessionStorage.length"),
    )
    context.close()
    assert [error for error in errors if not any(status in error for status in provoked)] == []
    assert {url.netloc for url in requests if url.scheme != "data"} == servers
    assert {part.partition("=")[0] for url in requests for part in url.query.split("&")} <= {"", *PARAMETERS}
    assert (stored, session) == ({"cookies": [], "origins": []}, 0)
