"""The one way that an answer about a patient leaves: after its audit record is committed."""

from collections.abc import Sequence
from typing import Any

import orjson
from fastapi import Request, Response

from zcor.app.api.calls import call_of, compute
from zcor.app.database.audit import Entry
from zcor.models.store.artifact import Artifact


def encode(answer: Any) -> bytes:
    return orjson.dumps(answer, option=orjson.OPT_SERIALIZE_NUMPY)


async def respond(
    request: Request,
    body: bytes,
    answer: Any,
    *,
    patient_id: str | None,
    model: Artifact | None,
    recorded: Any = None,
    media_type: str = "application/json",
) -> Response:
    """Audit and give `answer`. Where it quotes notes, `recorded` is what the audit keeps instead."""
    content = encode(answer)
    headers = await audit(
        request, body, model, [patient_id], [content if recorded is None else encode(recorded)]
    )
    return Response(content, headers=headers, media_type=media_type)


async def audit(
    request: Request,
    body: bytes,
    model: Artifact | None,
    patient_ids: Sequence[str | None],
    results: Sequence[bytes],
) -> dict[str, str] | None:
    """Commit one record for each result, and give the header that names them."""
    call = call_of(request)
    if (auditor := call.service.auditor) is None or not results:
        return None
    digest = call.service.digest_key.copy()
    await compute(request, len(body) // 16, digest.update, body)  # Hashing is far quicker than scoring.
    reference = None if model is None else model.reference
    texts = [result.decode() for result in results]
    await auditor.commit(
        Entry(call.id, call.caller.name, call.route, reference, digest.hexdigest(), patient_ids, texts)
    )
    return {"X-Audit-Id": call.id}
