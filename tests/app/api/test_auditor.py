import asyncio
from threading import Event

import pytest
from sqlalchemy import event

from zcor.app.api import auditor
from zcor.app.api.problems import Problem
from zcor.app.database.audit import Entry, read_records
from zcor.app.database.engine import open_database
from zcor.app.settings import Settings


def entry(id, patients):
    return Entry(id, "ehr", "/v1/score", "m@1", "digest", ["p"] * patients, ["{}"] * patients)


@pytest.mark.parametrize(("stalls_at", "patients"), [("begin", 1), ("commit", 1), ("commit", 5000)])
def test_a_refused_request_has_no_record(database_url, tmp_path, monkeypatch, stalls_at, patients):
    database, thawed, stalled = (
        open_database(Settings(database_url=database_url, state=tmp_path)),
        Event(),
        Event(),
    )
    event.listen(database, stalls_at, lambda _: (stalled.set(), thawed.wait()))
    writer = auditor.Auditor(database)

    async def requests():
        with monkeypatch.context() as patch, pytest.raises(Problem, match="audit record"):
            patch.setattr(auditor, "DEADLINE_SECONDS", 0.1)
            await writer.commit(entry("refused", patients))
        await asyncio.to_thread(stalled.wait)
        thawed.set()
        await writer.commit(entry("answered", 2))

    asyncio.run(requests())
    assert [record.id for record in read_records(database)] == ["answered"] * 2
    writer.close()
    database.dispose()
