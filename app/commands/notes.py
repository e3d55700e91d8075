"""`zcor notes`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from zcor.app.commands.data import DateOrderOption
from zcor.app.commands.options import DEFAULT_STORE, SeedOption, StoreOption
from zcor.models.errors import InputError
from zcor.models.readers.options import DateOrder

if TYPE_CHECKING:
    from collections.abc import Iterator

    from zcor.models.notes.answers import PhenotypeAnswer
    from zcor.models.notes.folders import StayFolder
    from zcor.models.notes.phenotypes import Phenotype

notes = typer.Typer(no_args_is_help=True, help="Follow a phenotype day by day through a stay's notes.")

FolderArgument = Annotated[
    Path, typer.Argument(metavar="DATA", help="A folder of stays, notes and (but for predict) labels tables.")
]
NotesModelOption = Annotated[
    str | None,
    typer.Option(envvar="ZCOR_NOTES_MODEL", metavar="NAME[@VERSION]", help="Default: the only notes model."),
]
PhenotypeOption = Annotated[
    str | None, typer.Option(metavar="NAME", help="The phenotype. Default: the first --term, else pneumonia.")
]
TermsOption = Annotated[
    list[str] | None,
    typer.Option(
        metavar="TEXT", help="A term for it; repeat for more. Synonyms are added. Default: its name."
    ),
]
ExcludeOption = Annotated[
    list[str] | None,
    typer.Option(metavar="TEXT", help="A longer phrase that holds a term and means something else."),
]
ChronicOption = Annotated[
    bool | None,
    typer.Option("--chronic/--acute", help="Whether a history of it counts. Default: by the vocabulary."),
]
AssertionsOption = Annotated[
    Path | None,
    typer.Option(
        envvar="ZCOR_ASSERTIONS", metavar="FILE", help="Your own classifier, from train-assertions."
    ),
]
MrconsoOption = Annotated[
    Path | None, typer.Option(envvar="ZCOR_MRCONSO", metavar="MRCONSO.RRF", help="Add your UMLS concepts.")
]


@notes.command()
def train(
    data: FolderArgument,
    name: Annotated[str, typer.Option(help="The model's name in the store.")],
    phenotype: PhenotypeOption = None,
    term: TermsOption = None,
    exclude: ExcludeOption = None,
    chronic: ChronicOption = None,
    min_patients: Annotated[
        int, typer.Option(min=1, help="Keep no n-gram seen in fewer patients. Lower values can leak names.")
    ] = 11,
    mrconso: MrconsoOption = None,
    assertions: AssertionsOption = None,
    date_order: DateOrderOption = None,
    seed: SeedOption = 0,
    store: StoreOption = DEFAULT_STORE,
) -> None:
    """Train a model on labelled stays, and store it."""
    from zcor.app.console import console, progress_bar
    from zcor.app.library.store import advise_promotion
    from zcor.models.store.artifact import REPORT
    from zcor.models.store.store import Store
    from zcor.training.notes import train as training

    settings = training.LearnerSettings(
        _define(phenotype, term, exclude, chronic), seed, min_patients, mrconso, assertions
    )
    artifact = training.train(
        _read(data, date_order, labelled=True), Store(store), name, settings, progress_bar
    )
    demo = " It is a demo model, trained on synthetic stays." if artifact.manifest.demo else ""
    console.print(f"Stored {artifact.reference}.{demo}\nReport: {artifact.folder / REPORT}")
    advise_promotion(Store(store), artifact)


@notes.command()
def evaluate(
    data: FolderArgument,
    output: Annotated[Path, typer.Option(metavar="DIR", help="For report.html and metrics.json.")],
    model: NotesModelOption = None,
    date_order: DateOrderOption = None,
    store: StoreOption = DEFAULT_STORE,
) -> None:
    """Judge a model on labelled stays, beside the rules."""
    from zcor.app.console import console, progress_bar
    from zcor.models.notes.model import NotesModel
    from zcor.models.store.artifact import REPORT
    from zcor.models.store.store import Store
    from zcor.training.notes import evaluate as evaluation

    if model is None and not Store(store).names("notes"):
        raise InputError("the store has no notes model: make one with `zcor notes train`")
    loaded = NotesModel(Store(store).resolve("notes", model))
    evaluation.evaluate(_read(data, date_order, labelled=True), loaded, output, progress_bar)
    console.print(f"Report: {output / REPORT}")


@notes.command()
def predict(
    data: FolderArgument,
    output: Annotated[
        Path, typer.Option(metavar="FILE", help=".csv, .parquet, or .ndjson with the passages.")
    ],
    model: NotesModelOption = None,
    rule: Annotated[
        Literal["recent_evidence", "assertion_majority"] | None,
        typer.Option(help="Default: recent_evidence."),
    ] = None,
    phenotype: PhenotypeOption = None,
    term: TermsOption = None,
    exclude: ExcludeOption = None,
    chronic: ChronicOption = None,
    mrconso: MrconsoOption = None,
    assertions: AssertionsOption = None,
    date_order: DateOrderOption = None,
    store: StoreOption = DEFAULT_STORE,
) -> None:
    """Give each stay's verdict by day. With a phenotype, a rule or no stored model, a rule decides."""
    from zcor.app.console import console, progress_bar
    from zcor.models.notes.classifier import load_classifier
    from zcor.models.notes.follow import follow
    from zcor.models.notes.model import NotesModel
    from zcor.models.notes.results import write_answers
    from zcor.models.notes.rules import DEFAULT_RULE, Rule
    from zcor.models.notes.vocabulary import load_vocabulary
    from zcor.models.store.store import Store

    defined = bool(phenotype or term or exclude or rule) or chronic is not None
    if defined and model:
        raise InputError(
            "give a phenotype or a rule, or else a model, not both: a model knows its own phenotype"
        )
    named = _define(phenotype, term, exclude, chronic)
    judge: Rule | NotesModel
    if model or (not defined and Store(store).names("notes")):
        judge = NotesModel(Store(store).resolve("notes", model))
        demo = ", a demo model trained on synthetic stays" if judge.artifact.manifest.demo else ""
        console.print(f"Using {judge.artifact.reference}{demo}.")
    else:
        judge = Rule(
            named.with_synonyms(load_vocabulary(mrconso)), load_classifier(assertions), rule or DEFAULT_RULE
        )
        console.print(f"Using the {judge.name.replace('_', '-')} rule, with no trained model.")
    stays = _read(data, date_order, labelled=False).stays

    def answers() -> "Iterator[PhenotypeAnswer]":
        mentioned = False
        for stay in progress_bar(stays, "Reading notes"):
            yield (answer := follow(stay, judge))
            mentioned |= bool(answer["mentions"])
        if isinstance(judge, Rule) and not mentioned:
            named.query_if_unknown(load_vocabulary(mrconso))

    write_answers(answers(), output)
    console.print(f"Wrote {output}")


@notes.command()
def train_assertions(
    output: Annotated[
        Path, typer.Option(metavar="FILE", help="The classifier, for ZCOR_ASSERTIONS or --assertions.")
    ],
    mentions: Annotated[
        Path | None,
        typer.Argument(
            help="A table of text, start, end and assertion. With none, this rebuilds the shipped one."
        ),
    ] = None,
    min_patients: Annotated[
        int, typer.Option(min=1, help="Learn no wording seen in fewer patients. Lower values can leak names.")
    ] = 11,
) -> None:
    """Add your labelled mentions to the assertion classifier."""
    from zcor.app.console import console
    from zcor.models.files import atomically
    from zcor.training.notes.assertions import compare, train_classifier
    from zcor.training.notes.examples import read_mentions

    site = read_mentions(mentions) if mentions else []
    if held := compare(site, min_patients):
        console.print(
            f"Of {held.mentions:,} mentions from patients held out, the shipped classifier gets "
            f"{held.shipped:,} right, and one trained on your other patients {held.retrained:,}."
        )
    classifier = train_classifier(site, min_patients)
    with atomically(output, shared=True) as draft:
        draft.write_bytes(classifier.stored)
    console.print(f"Wrote {output}")


@notes.command()
def simulate(
    stays: Annotated[int, typer.Option(min=1, max=1_000_000, metavar="N", help="How many stays to invent.")],
    output: Annotated[Path, typer.Option(metavar="DIR", help="A new or empty folder.")],
    seed: SeedOption = 0,
) -> None:
    """Write synthetic stays, notes and pneumonia labels."""
    from zcor.app.console import console
    from zcor.training.notes.synthetic import write_synthetic_stays

    write_synthetic_stays(stays, seed, output)
    console.print(f"Wrote {stays:,} synthetic stays to {output}")


@notes.command()
def concepts(
    data: Annotated[Path, typer.Argument(metavar="DATA", help="A folder with a notes table.")],
    output: Annotated[Path, typer.Option(metavar="FILE", help="A new .csv or .parquet.")],
    mrconso: MrconsoOption = None,
    assertions: AssertionsOption = None,
    date_order: DateOrderOption = None,
) -> None:
    """Turn notes into measurements for a risk model."""
    from zcor.app.console import console, progress_bar
    from zcor.models.notes.classifier import load_classifier
    from zcor.models.notes.findings import affirmed, write_findings
    from zcor.models.notes.vocabulary import load_vocabulary

    found = affirmed(data, load_vocabulary(mrconso), load_classifier(assertions), date_order)
    console.print(f"Wrote {write_findings(progress_bar(found, 'Reading notes'), output):,} rows to {output}")


def _define(
    name: str | None, terms: list[str] | None, exclude: list[str] | None, chronic: bool | None
) -> "Phenotype":
    from pydantic import ValidationError

    from zcor.models.notes.phenotypes import PNEUMONIA, Phenotype

    try:
        name = name or (terms[0] if terms else PNEUMONIA.name)
        return Phenotype(name=name, terms=tuple(terms or ()), exclude=tuple(exclude or ()), chronic=chronic)
    except ValidationError as error:
        fault = error.errors()[0]
        raise InputError(f"the phenotype's {fault['loc'][0]}: {fault['msg']}") from None


def _read(folder: Path, order: DateOrder | None, *, labelled: bool) -> "StayFolder":
    from zcor.app.console import console
    from zcor.models.notes.folders import read_folder

    data = read_folder(folder, labelled=labelled, order=order)
    for remark in data.remarks:
        console.print(remark)
    return data
