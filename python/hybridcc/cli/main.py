"""The commands and their options. Each imports its work late, so that --help answers at once."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import hybridcc
from hybridcc.cli import face_commands
from hybridcc.cli.options import Force, Json, Plot, Threads, Verbatim, command_group

app = command_group()
app.add_typer(face_commands.app, name="faces", help="Recognise faces in 3D scans and photos.")


class Task(StrEnum):
    auto = "auto"
    classification = "classification"
    regression = "regression"


class Model(StrEnum):
    cascade = "cascade"
    mlp = "mlp"
    ocon = "ocon"
    rbf = "rbf"
    hopfield = "hopfield"
    cnn = "cnn"


class ClassWeight(StrEnum):
    balanced = "balanced"


class Device(StrEnum):
    cpu = "cpu"
    cuda = "cuda"
    mixed = "mixed"


TableFile = Annotated[
    Path, Argument(metavar="TABLE", help="CSV, TSV, Excel, Parquet or NPZ, or a folder of them.")
]
ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A file that train wrote.")]
Columns = list[str] | None
Targets = Annotated[
    Columns, Option(metavar="COLUMN", help="What to predict. Repeat it for several numbers.")
]
Kind = Annotated[Task, Option(help="Whether the target is a class or a number.")]
Settings = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="An estimator parameter, as in growth=classic."),
]
Text = Annotated[Columns, Option(metavar="COLUMN", help="Read it as categories.")]
Ignore = Annotated[Columns, Option(metavar="COLUMN", help="Do not learn from it.")]
Seed = Annotated[int, Option(min=0, max=2**32 - 1, help="The same seed, the same model.")]
Sharded = Annotated[bool, Option("--sharded", help="Each rank reads and holds a part of the rows.")]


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
    target: Targets = None,
    task: Kind = Task.auto,
    model: Annotated[
        Model, Option(help="The kind of network.", case_sensitive=False)
    ] = Model.cascade,
    settings: Settings = None,
    text: Text = None,
    ignore: Ignore = None,
    validation: Annotated[
        Path | None, Option(metavar="TABLE", help="Rows that decide when to stop.")
    ] = None,
    group: Annotated[
        str | None, Option(metavar="COLUMN", help="Rows that share it are held out together.")
    ] = None,
    weight: Annotated[str | None, Option(metavar="COLUMN", help="Each row's weight.")] = None,
    class_weight: Annotated[
        ClassWeight | None, Option(help="Make the classes weigh the same.", case_sensitive=False)
    ] = None,
    seed: Seed = 0,
    threads: Threads = None,
    sharded: Sharded = False,
    checkpoint: Annotated[
        Path | None, Option(metavar="FILE", help="Save every round here, and resume from it.")
    ] = None,
    device: Annotated[
        Device,
        Option(help="mixed: a rank for each GPU, and the rest on cores.", case_sensitive=False),
    ] = Device.cpu,
    force: Force = False,
) -> None:
    """Train a network on a table."""
    from hybridcc.cli import job, training
    from hybridcc.tables import Request

    with job.started(force) as ranks:
        request = Request(
            table, target or [], task, text or [], ignore or [], group, weight, validation
        )
        parameters = training.parameters(
            model,
            settings,
            random_state=seed,
            data="sharded" if sharded else None,
            n_threads=threads,
            checkpoint=checkpoint,
            class_weight=class_weight and class_weight.value,
            device=None if device == "cpu" else device.value,
        )
        training.train(ranks, request, output, model, parameters)


@app.command()
def scaling(
    table: TableFile,
    target: Targets = None,
    ranks: Annotated[str | None, Option(metavar="1,2,4", help="[default: up to the cores]")] = None,
    threads: Annotated[
        str | None, Option(metavar="1,2,4", help="[default: up to the cores]")
    ] = None,
    repeats: Annotated[int, Option(min=1, help="Timed fits a layout; the median counts.")] = 3,
    launcher: Annotated[
        str | None, Option(metavar="COMMAND", help="As in 'srun -c {threads} -n {ranks}'.")
    ] = None,
    json: Json = False,
    plot: Plot = None,
    task: Kind = Task.auto,
    settings: Settings = None,
    text: Text = None,
    ignore: Ignore = None,
    seed: Seed = 0,
    sharded: Sharded = False,
    force: Force = False,
) -> None:
    """Time one job on a grid of ranks × threads. It starts the ranks itself."""
    from hybridcc.cli import job, scaling, training
    from hybridcc.tables import Request
    from hybridcc.tables.trial import Trial

    with job.started(force) as alone:
        request = Request(table, target or [], task, text or [], ignore or [])
        data = "sharded" if sharded else "replicated"
        trial = Trial(
            request, training.parameters("cascade", settings, random_state=seed, data=data), repeats
        )
        scaling.run(alone, trial, ranks, threads, launcher, json, plot)


@app.command()
def predict(
    model: ModelFile,
    table: TableFile,
    probabilities: Annotated[bool, Option("--probabilities", help="Add a column a class.")] = False,
    explain: Annotated[
        bool,
        Option(
            "--explain",
            help="Add each column's part of the number, or of the predicted class's logit.",
        ),
    ] = False,
    keep: Annotated[Columns, Option(metavar="COLUMN", help="Copy it to the output.")] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="[default: standard output]")
    ] = None,
    verbatim: Verbatim = False,
    threads: Threads = None,
    force: Force = False,
) -> None:
    """Print a prediction for each row, as CSV."""
    from hybridcc.cli import job, predicting

    with job.started(force) as ranks:
        predicting.predict(
            ranks, model, table, output, probabilities, explain, keep or [], verbatim, threads
        )


@app.command()
def export(
    model: ModelFile,
    output: Annotated[
        Path, Option("--output", "-o", metavar="FILE.onnx", help="The file to write.")
    ],
    force: Force = False,
) -> None:
    """Write a model for ONNX Runtime, with its encoding of columns."""
    from hybridcc.cli import job, predicting

    with job.started(force) as ranks:
        predicting.export(ranks, model, output)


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
    """Print the accuracy or R², and other metrics, on a table that has the target column."""
    from hybridcc.cli import job, predicting

    with job.started() as ranks:
        predicting.score(ranks, model, table, target or [], json, threads)


@app.command()
def info(
    model: ModelFile,
    plot: Plot = None,
    force: Force = False,
) -> None:
    """Describe a model: its size, validation metrics, important columns and learning curve."""
    from hybridcc.cli import describe, job

    with job.started(force) as ranks:
        describe.info(ranks, model, plot)


@app.command()
def doctor() -> None:
    """Show the ranks, threads, binding, SIMD level, MPI library and GPUs that a job would get."""
    from hybridcc.cli import diagnose, job

    with job.started() as ranks:
        diagnose.doctor(ranks)


@app.command()
def demo(
    folder: Annotated[
        Path, Option("--output", "-o", metavar="FOLDER", help="Where its files go.")
    ] = Path("hybridcc-demo"),
    force: Force = False,
) -> None:
    """Write synthetic 3D scans, enrol them, identify others, and write a report."""
    from hybridcc.cli import demonstration, job

    with job.started(force) as ranks:
        demonstration.run(ranks, folder)
