"""Notes: concepts, assertions and phenotypes."""

import json
import os
import random
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import ZCOR, Result, cpu_seconds, peer_python, report, run, run_peer, wall_seconds
from tests.corpora import SET_ASIDE_SENTENCES, marked_sentences
from tests.servers import Server
from zcor.models.notes.answers import find_concepts
from zcor.models.notes.vocabulary import load_vocabulary

MEGABYTE = 1_000_000
EXAMPLE = Path(__file__).parents[1] / "examples" / "stay.json"


def measure(quick: bool) -> Iterator[Result]:
    with TemporaryDirectory() as scratch:
        for name, texts in _corpora().items():
            yield _beside_negspacy(name, texts, Path(scratch))
        yield from _unpunctuated()
        yield from _commands(Path(scratch), (300,) if quick else (300, 3_000))
        yield from _routes(Path(scratch))


def _invented_notes(sentences_each: int, characters: int) -> list[str]:
    sentences, draw = [text for _, text, _, _ in marked_sentences(SET_ASIDE_SENTENCES)], random.Random(0)
    notes, size = [], 0
    while size < characters:
        notes.append("\n\n".join(draw.choices(sentences, k=sentences_each)))
        size += len(notes[-1])
    return notes


def _corpora() -> dict[str, list[str]]:
    corpora = {"invented notes": _invented_notes(40, MEGABYTE // 2)}
    if folder := os.environ.get("ZCOR_REFERENCE_DATA"):
        for corpus, name in (
            ("openi", "X-ray reports"),
            ("e3c", "case report passages"),
            ("negex", "sentences"),
        ):
            with (Path(folder) / "notes" / f"{corpus}.jsonl").open(encoding="utf-8") as lines:
                corpora[name] = [json.loads(line)["text"] for line in lines]
    return corpora


def _beside_negspacy(name: str, texts: list[str], scratch: Path) -> Result:
    """Both find the same terms. The peer is given only those that occur, and decides only negation."""
    vocabulary = load_vocabulary(None)
    terms = {
        mention["text"].lower() for text in texts for mention in find_concepts(text, vocabulary)["mentions"]
    }
    (scratch / "work.json").write_text(json.dumps({"texts": texts, "terms": sorted(terms)}))
    peer = run_peer(peer_python("negspacy", ["negspacy"]), "negspacy_notes.py", scratch / "work.json")
    ours = cpu_seconds(lambda: [find_concepts(text, vocabulary) for text in texts])
    size = sum(map(len, texts)) / MEGABYTE
    return Result(
        "Concepts and assertions",
        f"{len(texts):,} {name}",
        size / ours,
        size / peer["seconds"],
        "negspacy",
        goal=2,
        unit="MB/s",
    )


def _unpunctuated() -> Iterator[Result]:
    words = re.sub(r"\W+", " ", " ".join(_invented_notes(40, 2 * MEGABYTE)))
    tenth, whole = (
        cpu_seconds(partial(find_concepts, words[:size], load_vocabulary(None)))
        for size in (MEGABYTE // 10, MEGABYTE)
    )
    yield Result("One note with no punctuation", "0.1 MB", tenth)
    yield Result("One note with no punctuation", "1 MB", whole, limit=15 * tenth)


def _commands(scratch: Path, sizes: tuple[int, ...]) -> Iterator[Result]:
    store = {"ZCOR_STORE": str(scratch / "store")}
    for stays in sizes:
        folder, name = scratch / f"stays-{stays}", f"notes-{stays}"
        run(ZCOR, "notes", "simulate", "--stays", stays, "--output", folder)
        commands = {
            "train": ("--name", name),
            "evaluate": ("--model", name, "--output", scratch / "evaluation"),
            "predict": ("--model", name, "--output", scratch / "verdicts.csv"),
        }
        for command, options in commands.items():
            usage = run(ZCOR, "notes", command, folder, *options, env=store)
            yield Result(f"`zcor notes {command}`", f"{stays:,} synthetic stays", usage.wall_seconds)


def _routes(scratch: Path) -> Iterator[Result]:
    stay = json.loads(EXAMPLE.read_text())
    note = _invented_notes(40, 1)[0]
    requests = [
        ("concepts", "2 kB", {"text": note}),
        ("concepts", "1 MB", {"text": "\n\n".join(_invented_notes(40, MEGABYTE))}),
        ("phenotype", "6 notes, the rule", stay | {"phenotype": "pneumonia"}),
        ("phenotype?model=notes-300", "6 notes, a model", stay),
    ]
    (scratch / "server").mkdir()
    with Server(scratch / "store", scratch / "server") as server:
        for route, size, body in requests:
            post = partial(server.client.post, f"/v1/notes/{route}", json=body)
            post().raise_for_status()
            yield Result(f"`POST /v1/notes/{route.partition('?')[0]}`, audited", size, wall_seconds(post))


if __name__ == "__main__":
    report(measure)
