"""An EHR on loopback: a chart page, an authorisation server and a FHIR server, as strict as SMART asks."""

import json
import secrets
import time
from base64 import b64encode, urlsafe_b64encode
from hashlib import sha256
from html import escape
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import parse_qsl, urlencode, urlsplit

import jwt
from cryptography.hazmat.primitives.asymmetric import ec, rsa

from tests.app.page.actions import record
from tests.models.readers.fhir.builders import bundle, renderings

KEY = rsa.generate_private_key(65537, 2048)
CLIENT_KEY = ec.generate_private_key(ec.SECP384R1())
PATIENT = record("MARKER-patient")
PAGE_SIZE = 8


def jwk(key, algorithm):
    return jwt.get_algorithm_by_name(algorithm).to_jwk(key, as_dict=True) | {"kid": "k", "alg": algorithm}


class Ehr(ThreadingHTTPServer):
    """Its FHIR bases are /public, /secret and /signed, one for each way in which a client proves itself."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://localhost:{self.server_port}"  # To a browser, another site than 127.0.0.1.
        self.app_url = None
        self.reset()
        Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def reset(self):
        """A test changes these to make the EHR misbehave."""
        self.configuration, self.redirect, self.grant, self.claims, self.answers = {}, {}, {}, {}, {}
        self.key, self.codes, self.seen = KEY, {}, []

    def close(self):
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        address = urlsplit(self.path)
        self.server.seen.append(address.path)
        _, base, kind, *_ = f"{address.path}/".split("/")
        self.issuer = f"{self.server.url}/{base}"
        route = {
            "chart": self.chart,
            ".well-known": self.discovery,
            "authorize": self.authorize,
            "keys": self.keys,
        }
        route.get(kind, lambda query: self.fhir(kind, query))(dict(parse_qsl(address.query)))

    def chart(self, query):
        launch = f"{self.server.app_url}/smart/launch?" + urlencode({"iss": self.issuer, "launch": "L1"})
        source = escape(query.get("frame", launch))
        page = f'<link rel=icon href=data:,><iframe src="{source}" width=320 height=640></iframe>'
        self.answer(200, page, **{"Content-Type": "text/html"})

    def discovery(self, _):
        paths = {"authorization_endpoint": "authorize", "token_endpoint": "token", "jwks_uri": "keys"}
        endpoints = {name: f"{self.issuer}/{path}" for name, path in paths.items()}
        self.answer(200, endpoints | {"issuer": self.server.url} | self.server.configuration)

    def keys(self, _):
        self.answer(200, {"keys": [jwk(KEY.public_key(), "RS256")]})

    def authorize(self, query):
        expected = {
            "response_type": "code",
            "client_id": "zcor",
            "redirect_uri": f"{self.server.app_url}/smart/callback",
            "launch": "L1",
            "aud": self.issuer,
            "code_challenge_method": "S256",
        }
        if not expected.items() <= query.items() or len(query["state"]) < 22:
            return self.answer(400, {})
        self.server.codes[code := secrets.token_hex()] = query
        answer = {"code": code, "state": query["state"]} | self.server.redirect
        return self.answer(302, {}, Location=f"{query['redirect_uri']}?{urlencode(answer)}")

    def do_POST(self):
        """A code is not spent here, so that the service's own refusal of a second use shows."""
        self.server.seen.append(self.path)
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        asked = self.server.codes[form["code"]]
        challenge = urlsafe_b64encode(sha256(form["code_verifier"].encode()).digest()).decode().rstrip("=")
        expected = ("authorization_code", asked["redirect_uri"], asked["code_challenge"])
        if (form["grant_type"], form["redirect_uri"], challenge) != expected or not self.knows_client(form):
            return self.answer(400, {"error": "invalid_grant"})
        now = int(time.time())
        claims = {"iss": self.server.url, "aud": "zcor", "sub": "u7", "fhirUser": "Practitioner/d7"}
        claims |= {"iat": now, "exp": now + 300} | self.server.claims
        grant = {
            "access_token": "MARKER-token",
            "token_type": "Bearer",
            "expires_in": 3600,
            "scope": asked["scope"],
            "patient": PATIENT["patient_id"],
            "id_token": jwt.encode(claims, self.server.key, "RS256", {"kid": "k"}),
        }
        return self.answer(200, grant | self.server.grant)

    def knows_client(self, form):
        if self.path == "/signed/token":
            audience = self.server.url + self.path
            claims = jwt.decode(
                form["client_assertion"], CLIENT_KEY.public_key(), ["ES384"], audience=audience
            )
            return claims["iss"] == claims["sub"] == "zcor" and claims["exp"] <= time.time() + 300
        if self.path == "/secret/token":
            return self.headers["Authorization"] == f"Basic {b64encode(b'zcor:MARKER-secret').decode()}"
        return form["client_id"] == "zcor"

    def fhir(self, kind, query):
        if self.headers["Authorization"] != "Bearer MARKER-token":
            return self.answer(401, {})
        if kind in self.server.answers:
            return self.answer(200, self.server.answers[kind])
        found = [each for each in renderings(PATIENT)["encounters"] if each["resourceType"] == kind]
        if kind == "Patient":
            number = {"type": {"coding": [{"code": "MR"}]}, "value": "4711"}
            return self.answer(200, found[0] | {"name": [{"text": "Ada Okafor"}], "identifier": [number]})
        end = int(query.get("from", 0)) + PAGE_SIZE
        links = [{"relation": "next", "url": f"{self.issuer}/{kind}?from={end}"}] * (end < len(found))
        return self.answer(200, bundle(*found[end - PAGE_SIZE : end], total=len(found), link=links))

    def answer(self, status, body, **headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write((body if isinstance(body, str) else json.dumps(body)).encode())

    def log_message(self, *_):
        pass
