import json
from datetime import date, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest

from tests.models.readers.fhir.builders import bundle, renderings, with_visits


class Ehr(ThreadingHTTPServer):
    """A server on loopback that answers from `pages`: a body, or a function that is given the handler."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.pages, self.seen = {}, []
        Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.seen.append((self.path, self.headers["Authorization"]))
        page = self.server.pages.get(self.path)
        if callable(page):
            page(self)
        else:
            self.answer(404 if page is None else 200, page)

    def answer(self, status, body, **headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def ehr():
    running = Ehr()
    yield running
    running.close()


@pytest.fixture
def stranger():
    running = Ehr()
    yield running
    running.close()


def recent_record(age, codes, days_ago):
    today = date.today()
    diagnoses = [
        {"date": str(today - timedelta(days)), "code": codes[place % len(codes)]}
        for place, days in enumerate(days_ago)
    ]
    born = f"{today.year - age}-01-01"
    record = {"patient_id": "MARKER-1", "sex": "F", "birth_date": born, "diagnoses": diagnoses}
    return with_visits(record) | {"prescriptions": []}


@pytest.fixture(scope="session")
def frail():
    """Very old, and seen week after week for the complaints of the simulator's prodrome."""
    codes = ["I67.82", "R41.3", "W19.XXXA", "R26.9", "G45.9", "R41.82", "I63.9", "F32.9", "G31.84"]
    return recent_record(91, codes, [start + 7 * week for start in range(10, 700, 120) for week in range(4)])


@pytest.fixture(scope="session")
def well():
    return recent_record(53, ["Z00.00", "Z23"], [20, 380, 750])


@pytest.fixture(scope="session")
def hook_call():
    def call(record, user="Practitioner/d1", **fields):
        resources = renderings(record)["encounters"]
        found = {
            kind: bundle(*(each for each in resources if each["resourceType"] == kind), type="searchset")
            for kind in ("Condition", "Encounter")
        }
        return {
            "hook": "patient-view",
            "hookInstance": "3c1f6a90-52de-4b7a-8f04-9e6d2b5a7c13",
            "context": {"userId": user, "patientId": record["patient_id"]},
            "prefetch": {
                "patient": resources[-1],
                "conditions": found["Condition"],
                "encounters": found["Encounter"],
                "medications": None,
            },
            **fields,
        }

    return call
