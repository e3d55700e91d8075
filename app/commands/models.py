"""`zcor models`: looking after the store."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import zcor
from zcor.app.commands.data import Data, takes_data
from zcor.app.commands.options import (
    DEFAULT_STORE,
    ClusterOption,
    DemoOption,
    ExcludeOption,
    FairnessOption,
    HeldOutOption,
    OnsetsOption,
    SinceOption,
    StoreOption,
    UntilOption,
)
from zcor.models.errors import ArtifactError, ModelNotFoundError

if TYPE_CHECKING:
    from zcor.models.store.store import Store

models = typer.Typer(no_args_is_help=True, help="List, check, compare, promote and exchange models.")

Reference = Annotated[str, typer.Argument(metavar="NAME[@VERSION]")]


def _open(store: Path, demo: bool = False) -> "Store":
    from zcor.app.library.store import open_store

    return open_store(store, demo)


@models.command("list")
def list_models(demo: DemoOption = False, store: StoreOption = DEFAULT_STORE) -> None:
    """Every version in the store."""
    from zcor.app.commands.columns import print_columns

    rows = []
    for entry in _open(store, demo).catalogue():
        manifest = entry.artifact and entry.artifact.manifest
        remark = entry.fault or ("demo: trained on simulated patients" if manifest and manifest.demo else "")
        kind = manifest.kind if manifest else "?"
        rows.append((entry.name, entry.version, kind, "yes" if entry.active else "", remark))
    print_columns(("NAME", "VERSION", "KIND", "ACTIVE", ""), rows)


@models.command()
def show(reference: Reference, demo: DemoOption = False, store: StoreOption = DEFAULT_STORE) -> None:
    """A version's manifest, as JSON."""
    from zcor.models.store.artifact import REPORT

    artifact = _open(store, demo).open(reference)
    print(artifact.manifest.model_dump_json(indent=1))
    if REPORT in artifact.manifest.files:
        typer.echo(f"Report: {artifact.folder / REPORT}", err=True)


@models.command()
def promote(
    reference: Annotated[str, typer.Argument(metavar="NAME@VERSION")],
    why: Annotated[str | None, typer.Option(metavar="TEXT", help="The reason, for the history.")] = None,
    who: Annotated[str | None, typer.Option(metavar="NAME", help="Who decided. Default: your login.")] = None,
    store: StoreOption = DEFAULT_STORE,
) -> None:
    """Make a version the active one. An earlier version rolls back. A running service follows."""
    if not reference.partition("@")[2]:
        raise ModelNotFoundError(
            "say which version to promote, as NAME@VERSION; `zcor models list` shows them"
        )
    print(f"{_open(store).promote(reference, why, who).reference} is active")


@models.command()
def history(name: Annotated[str, typer.Argument(metavar="NAME")], store: StoreOption = DEFAULT_STORE) -> None:
    """Who made each version active, when and why. The last is in use."""
    from zcor.app.commands.columns import print_columns

    rows = []
    for each in _open(store).history(name.partition("@")[0]):
        when = f"{each.when:%Y-%m-%dT%H:%M:%SZ}" if each.when else "unrecorded"
        cells = (when, each.version, each.account, each.who, each.why)
        rows.append([" ".join((cell or "-").split()) for cell in cells])
    print_columns(("WHEN", "VERSION", "ACCOUNT", "WHO", "WHY"), rows)


@models.command()
@takes_data
def threshold(
    reference: Reference,
    data: Data,
    specificity: Annotated[
        float | None, typer.Option(help="Leave this share of non-cases unflagged, such as 0.9.")
    ] = None,
    share: Annotated[
        float | None, typer.Option(help="Flag this share of the patients, such as 0.02.")
    ] = None,
    within_ages: Annotated[
        str | None, typer.Option(metavar="AGES", help="Do so in each band between these, such as 65,75,85.")
    ] = None,
    held_out: HeldOutOption = False,
    until: UntilOption = None,
    onsets: OnsetsOption = None,
    exclude: ExcludeOption = None,
    by: FairnessOption = None,
    cluster: ClusterOption = None,
    store: StoreOption = DEFAULT_STORE,
) -> None:
    """Store a new version with another threshold.

    The scores stay the same. The threshold is set on the patients of DATA's last day.
    """
    new = zcor.load(reference, store=store).with_threshold(
        data,
        specificity=specificity,
        share=share,
        within_ages=within_ages or (),
        held_out=held_out,
        until=until,
        onsets=onsets,
        exclude=exclude,
        by=by,
        cluster=cluster,
    )
    print(new.reference)


@models.command()
@takes_data
def compare(
    a: Annotated[str, typer.Argument(metavar="A", help="NAME[@VERSION], such as the one in use.")],
    b: Annotated[str, typer.Argument(metavar="B", help="NAME[@VERSION], such as its successor.")],
    data: Data,
    output: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Gets report.html and report.json.")
    ] = None,
    held_out: HeldOutOption = False,
    since: SinceOption = None,
    until: UntilOption = None,
    onsets: OnsetsOption = None,
    exclude: ExcludeOption = None,
    cluster: ClusterOption = None,
    demo: DemoOption = False,
    store: StoreOption = DEFAULT_STORE,
) -> None:
    """Judge two risk models on the same patients."""
    from zcor.app.commands.columns import print_columns
    from zcor.app.library.reports import check_folder
    from zcor.training.evidence.page import comparison

    if output:
        check_folder(output)
    first, second = (zcor.load(each, store=store, demo=demo) for each in (a, b))
    report = first.compare(
        second,
        data,
        held_out=held_out,
        since=since,
        until=until,
        onsets=onsets,
        exclude=exclude,
        cluster=cluster,
    )
    if output:
        typer.echo(f"Report: {report.save(output)}", err=True)
    if not (judged := [found for found in report.results["horizons"] if not found["not_evaluated"]]):
        raise zcor.CohortError("DATA has too few patients or cases to compare them at any horizon")
    rows = [[str(found["horizon_years"]), *row] for found in judged for row in comparison.rows(found)]
    print_columns(("YEARS", "FIGURE", first.reference, second.reference, "B LESS A"), rows)


@models.command()
def verify(
    reference: Annotated[str | None, typer.Argument(metavar="[NAME[@VERSION]]")] = None,
    demo: DemoOption = False,
    store: StoreOption = DEFAULT_STORE,
) -> None:
    """Check the checksums of a version, or of the whole store."""
    opened = _open(store, demo)
    references = (
        [reference] if reference else [f"{entry.name}@{entry.version}" for entry in opened.catalogue()]
    )
    if not references:
        raise ModelNotFoundError(f"the store {store} is empty")
    faults = []
    for each in references:
        try:
            artifact = opened.open(each)
            artifact.verify()
            print(f"{artifact.reference} is intact")
        except (ArtifactError, ModelNotFoundError) as error:
            faults.append(str(error))
    if faults:
        raise ArtifactError("; ".join(faults))


@models.command()
def export(
    reference: Reference,
    output: Annotated[
        Path | None, typer.Option(metavar="FILE.zip", help="Default: NAME-VERSION.zip.")
    ] = None,
    demo: DemoOption = False,
    store: StoreOption = DEFAULT_STORE,
) -> None:
    """Write a version, with its report, as one file."""
    from zcor.models.store.archive import export_archive

    artifact = _open(store, demo).open(reference)
    output = output or Path(f"{artifact.manifest.name}-{artifact.manifest.version}.zip")
    if output.is_dir():
        raise zcor.InputError(f"{output} is a folder: give --output the name of a file")
    export_archive(artifact, output)
    print(output)


@models.command("import")
def import_model(
    archive: Annotated[Path, typer.Argument(metavar="FILE.zip")], store: StoreOption = DEFAULT_STORE
) -> None:
    """Add an exported version. Unless it is its name's first and beats chance, it waits for `promote`."""
    from zcor.app.library.store import advise_promotion
    from zcor.models.store.archive import import_archive

    opened = _open(store)
    artifact = import_archive(archive, opened)
    state = "active" if opened.is_active(artifact) else "in the store, and waits for promotion"
    print(f"{artifact.reference} is {state}")
    advise_promotion(opened, artifact)
