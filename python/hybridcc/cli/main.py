"""The commands and their options. Each imports its work late, so that --help answers at once."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import hybridcc
from hybridcc.cli import face_commands
from hybridcc.cli.options import Json, Plot, Threads, Verbatim, command_group

app = command_group()
app.add_typer(face_commands.app, name="faces", help="Recognise faces in 3D scans.")


class Task(StrEnum):
    auto = "auto"
    classification = "classification"
    regression = "regression"


class Model(StrEnum):
    cascade = "cascade"


TableFile = Annotated[Path, Argument(metavar="TABLE", help="CSV, TSV, Parquet or NPZ.")]
ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A file that train wrote.")]
Columns = list[str] | None


def _version(asked: bool) -> None:
    if asked:
        print(f"hybridcc {hybridcc.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, Option("--version", callback=_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Grow cascade-correlation networks. Under mpirun or srun, all ranks share the work."""


@app.command()
def train(
    table: TableFile,
    output: Annotated[Path, Option("--output", "-o", metavar="MODEL", help="The file to write.")],
    target: Annotated[
        Columns, Option(metavar="COLUMN", help="What to predict. Repeat it for several numbers.")
    ] = None,
    task: Annotated[Task, Option(help="Whether the target is a class or a number.")] = Task.auto,
    model: Annotated[Model, Option(help="The kind of network.")] = Model.cascade,
    settings: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=VALUE", help="An estimator parameter, as in growth=classic."),
    ] = None,
    text: Annotated[Columns, Option(metavar="COLUMN", help="Read it as categories.")] = None,
    ignore: Annotated[Columns, Option(metavar="COLUMN", help="Do not learn from it.")] = None,
    seed: Annotated[int, Option(min=0, max=2**32 - 1, help="The same seed, the same model.")] = 0,
    threads: Threads = None,
) -> None:
    """Train a network on a table."""
    from hybridcc.cli import job, tabular

    with job.started() as ranks:
        parameters = {"random_state": seed, "n_threads": threads}
        parameters |= tabular.parse_settings(settings or [])
        tabular.train(
            ranks, table, output, target or [], task, text or [], ignore or [], parameters
        )


@app.command()
def predict(
    model: ModelFile,
    table: TableFile,
    probabilities: Annotated[bool, Option("--probabilities", help="Add a column a class.")] = False,
    verbatim: Verbatim = False,
    threads: Threads = None,
) -> None:
    """Print a prediction for each row, as CSV."""
    from hybridcc.cli import job, tabular

    with job.started() as ranks:
        tabular.predict(ranks, model, table, probabilities, verbatim, threads)


@app.command()
def score(
    model: ModelFile,
    table: TableFile,
    json: Json = False,
    target: Annotated[
        Columns, Option(metavar="COLUMN", help="The right answers. [default: as in training]")
    ] = None,
    threads: Threads = None,
) -> None:
    """Print the accuracy or R² on a table that has the target column."""
    from hybridcc.cli import job, tabular

    with job.started() as ranks:
        tabular.score(ranks, model, table, target or [], json, threads)


@app.command()
def info(
    model: ModelFile,
    plot: Plot = None,
) -> None:
    """Describe a model's topology and learning curve."""
    from hybridcc.cli import describe, job

    with job.started() as ranks:
        describe.info(ranks, model, plot)


@app.command()
def doctor() -> None:
    """Show the ranks, threads, binding, SIMD level and MPI library that a job would get."""
    from hybridcc.cli import diagnose, job

    with job.started() as ranks:
        diagnose.doctor(ranks)


@app.command()
def demo(
    folder: Annotated[
        Path, Option("--output", "-o", metavar="FOLDER", help="Where its files go.")
    ] = Path("hybridcc-demo"),
) -> None:
    """Write synthetic 3D scans, enrol them, identify others, and write a report."""
    from hybridcc.cli import demonstration, job

    with job.started() as ranks:
        demonstration.run(ranks, folder)


def main() -> None:
    app(prog_name="hybridcc")
