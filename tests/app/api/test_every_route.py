"""What must hold on every route in the OpenAPI document, whoever adds one."""

import json
import re

import pytest

from zcor.app.api.lanes import THREAD_BYTES
from zcor.app.api.schemas import EXAMPLE_PATIENT
from zcor.app.logs import trace

MARKER = "Zq7MARKER"


@pytest.fixture(scope="module")
def operations(server):
    paths = server.client.get("/openapi.json").json()["paths"]
    return [(method, path, operation) for path, item in paths.items() for method, operation in item.items()]


def example_of(operation):
    content = operation.get("requestBody", {}).get("content", {})
    return next((each["example"] for each in content.values() if "example" in each), None)


def variations(value, replacement):
    """`value` with each of its parts replaced in turn."""
    yield replacement
    if isinstance(value, dict):
        for key, part in value.items():
            yield from ({**value, key: changed} for changed in variations(part, replacement))
    elif isinstance(value, list) and value:
        yield from ([changed, *value[1:]] for changed in variations(value[0], replacement))


def test_every_reference_in_the_document_resolves(server):
    document = server.client.get("/openapi.json")
    referenced = set(re.findall(r'"\$ref":"#/components/schemas/([^"]+)"', document.text))
    assert "PatientRecord" in referenced and referenced <= set(document.json()["components"]["schemas"])


def test_examples_work_as_pasted(server, operations):
    kinds = {model["kind"] for model in server.client.get("/v1/models").json()}
    examples = {path: example_of(operation) for _, path, operation in operations if example_of(operation)}
    if "next-diagnoses" not in kinds:
        del examples["/v1/next-diagnoses"]
    assert "/v1/score" in examples
    for path, example in examples.items():
        response = server.client.post(path, json=example)
        assert response.is_success, (path, response.text)


def test_wrong_input_gets_a_documented_error_that_repeats_none_of_it(server, operations):
    for method, path, operation in operations:
        url = re.sub(r"\{\w+\}", MARKER, path)
        requests = [
            {"params": {MARKER: MARKER}},
            {"params": {"model": MARKER}},
            {"headers": {"Origin": MARKER}},
        ]
        if "requestBody" in operation:
            requests += [{"content": body} for body in (MARKER, f'{{"a": "{MARKER}', b"\xff\0", b"[" * 5000)]
            requests += [{"files": {MARKER: (MARKER, MARKER)}}]
        if (example := example_of(operation)) and path != "/v1/jobs":
            for wrong in (f"{MARKER}\0", [MARKER], None, -(10**30)):
                requests += [{"json": body} for body in variations(example, wrong)]
        for request in requests:
            response = server.client.request(method, url, **request)
            assert response.status_code < 500, (path, request)
            documented = operation["responses"].get(str(response.status_code))
            assert documented, (path, request, response.status_code)
            if response.is_error:
                assert response.headers["content-type"].split(";")[0] in documented["content"], path
                assert MARKER.lower() not in response.text.lower(), (path, request)
    lines = b"\n".join(json.dumps(body).encode() for body in variations(EXAMPLE_PATIENT, MARKER))
    job = server.client.post("/v1/jobs", content=lines, headers={"Content-Type": "application/x-ndjson"})
    table = f"patient_id,date,code\n{MARKER},{MARKER},{MARKER}\n"
    broken = server.client.post("/v1/jobs", files={"patients": f"{MARKER},x\n1,2\n", "diagnoses": table})
    told = json.dumps([server.finished(job), server.finished(broken)])
    assert MARKER.lower() not in (told + server.log() + server.client.get("/metrics").text).lower()


def posted_examples(server, operations):
    """Each route's example, but for jobs, whose bodies are read later, and routes that lack a model."""
    examples = [(path, example_of(each)) for _, path, each in operations if path != "/v1/jobs"]
    return [
        (path, body) for path, body in examples if body and server.client.post(path, json=body).is_success
    ]


def test_a_repeated_key_is_refused(server, operations):
    for path, example in posted_examples(server, operations):
        item = example[0] if isinstance(example, list) else example
        key = next(iter(item))
        twice = f"{json.dumps({key: item[key]})[:-1]}, {json.dumps(item)[1:]}"
        response = server.client.post(path, content=twice if item is example else f"[{twice}]")
        assert response.status_code == 422 or response.json()[0]["status"] == "invalid", path
        assert "duplicate key" in response.text, path


def test_a_body_too_large_for_a_thread_gets_the_same_answers_and_errors(server, operations):
    def post(path, body, padding):
        text = json.dumps(body)
        response = server.client.post(path, content=f"{text[0]}{' ' * padding}{text[1:]}")
        audit_id = response.headers["x-request-id"]
        return response.status_code, re.sub(f"{audit_id}|[0-9a-f-]{{36}}", "", response.text)

    for path, example in posted_examples(server, operations):
        for body in (example, {"files": 1}):
            assert post(path, body, 2 * THREAD_BYTES) == post(path, body, 0), path


def test_the_log_is_json_and_names_each_request(server):
    response = server.client.post("/v1/score", json=EXAMPLE_PATIENT)
    server.client.get("/healthz")  # A line is written just after its answer.
    lines = [json.loads(line) for line in server.log().splitlines()]
    (line,) = (line for line in lines if line.get("request_id") == response.headers["x-request-id"])
    assert (line["route"], line["status"], line["caller"]) == ("/v1/score", 200, "(local)")


def test_a_trace_has_places_but_no_messages():
    try:
        try:
            int(MARKER)
        except ValueError as error:
            raise KeyError(MARKER) from error
    except KeyError as error:
        logged = trace(error)
    assert [link["type"] for link in logged] == ["KeyError", "ValueError"]
    assert "test_every_route.py" in logged[0]["frames"][0] and MARKER not in str(logged)
