"""The options of `hybridcc faces`. The work is in cli/faces.py, which is imported late."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from hybridcc.cli.options import Force, Json, Plot, Threads, Verbatim, command_group

app = command_group()

Database = Annotated[Path, Argument(metavar="DB", help="A file that enroll wrote.")]
Person = Annotated[str, Argument(metavar="PERSON")]
FaceFile = Annotated[Path, Argument(metavar="FILE", help="A scan or a photo.")]
Units = Annotated[
    str | None,
    Option(
        metavar="mm|cm|m|in|NUMBER",
        help="A number is the mm in one unit. [default: found for each scan]",
    ),
]
Intrinsics = Annotated[
    str | None, Option(metavar="fx,fy,cx,cy", help="The camera, in pixels, for depth images.")
]
Models = Annotated[
    Path | None, Option("--embedder", metavar="FOLDER", help="dlib's models, if they have moved.")
]


@app.command()
def enroll(
    gallery: Annotated[Path, Argument(metavar="GALLERY", help="GALLERY/<person>/<file>")],
    output: Annotated[Path, Option("--output", "-o", metavar="DB", help="The file to write.")],
    add: Annotated[bool, Option("--add", help="Keep the people who are in DB.")] = False,
    replace: Annotated[bool, Option("--replace", help="Discard the people who are in DB.")] = False,
    skip_unusable: Annotated[
        bool, Option("--skip-unusable", help="Leave out people who have no usable file.")
    ] = False,
    model: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="cascade, mlp, ocon, rbf, hopfield, cnn or nearest. [default: cascade]",
        ),
    ] = None,
    background: Annotated[
        Path | None, Option(metavar="FOLDER", help="Other people, with several files each.")
    ] = None,
    embedder: Annotated[
        Path | None,
        Option(
            metavar="PATH",
            help="A file from faces train, or the folder of dlib's models. [default: built in]",
        ),
    ] = None,
    far: Annotated[float | None, Option(help="Share of strangers let in. [default: 0.01]")] = None,
    units: Units = None,
    intrinsics: Intrinsics = None,
    threads: Threads = None,
    force: Force = False,
) -> None:
    """Enrol the people in a folder."""
    from hybridcc.cli import faces, job

    with job.started(force) as ranks:
        if add and replace:
            raise ValueError("pass either --add or --replace")
        settings = faces.settings(
            ranks, units, intrinsics, threads, model=model, far=far, embedder=embedder
        )
        faces.enroll(ranks, gallery, output, background, add, replace, settings, skip_unusable)


@app.command()
def train(
    output: Annotated[
        Path, Option("--output", "-o", metavar="EMBEDDER", help="The file to write.")
    ],
    heads: Annotated[
        Path | None,
        Option(metavar="MODEL", help="ICT-FaceKit's folder, or an NPZ file. [default: procedural]"),
    ] = None,
    people: Annotated[
        int | None, Option(metavar="N", help="To simulate for each block. [default: 25000]")
    ] = None,
    scans: Annotated[
        Path | None, Option(metavar="FOLDER", help="Your own people, with several scans each.")
    ] = None,
    blocks: Annotated[int | None, Option(metavar="N", help="The most to add. [default: 2]")] = None,
    checkpoint: Annotated[
        Path | None, Option(metavar="FILE", help="Save every round here, and resume from it.")
    ] = None,
    seed: Annotated[int, Option(metavar="N", help="For the people and the weights.")] = 0,
    units: Units = None,
    intrinsics: Intrinsics = None,
    threads: Threads = None,
    force: Force = False,
) -> None:
    """Grow an embedder for 3D scans."""
    from hybridcc.cli import faces, job

    with job.started(force) as ranks:
        data = {"heads": heads, "people": people, "scans": scans}
        growth = {"blocks": blocks, "checkpoint": checkpoint, "random_state": seed}
        faces.train(
            ranks, output, faces.settings(ranks, units, intrinsics, threads, **data, **growth)
        )


@app.command()
def identify(
    database: Database,
    paths: Annotated[list[Path], Argument(metavar="PATH...", help="Scans, photos or folders.")],
    boxes: Annotated[bool, Option("--boxes", help="Add where each face is in its photo.")] = False,
    together: Annotated[
        bool, Option("--together", help="The scans are frames of one person.")
    ] = False,
    verbatim: Verbatim = False,
    embedder: Models = None,
    units: Units = None,
    intrinsics: Intrinsics = None,
    threads: Threads = None,
) -> None:
    """Name each face, as CSV."""
    from hybridcc.cli import faces, job

    with job.started() as ranks:
        recognizer = faces.open_database(
            ranks, database, faces.settings(ranks, units, intrinsics, threads, embedder=embedder)
        )
        faces.identify(ranks, recognizer, paths, verbatim, boxes, together)


@app.command()
def verify(
    database: Database,
    person: Person,
    file: FaceFile,
    embedder: Models = None,
    units: Units = None,
    intrinsics: Intrinsics = None,
) -> None:
    """Exit with 0 if the file shows this person, and with 1 if not."""
    from hybridcc.cli import faces, job

    with job.started() as ranks:
        recognizer = faces.open_database(
            ranks, database, faces.settings(ranks, units, intrinsics, embedder=embedder)
        )
        accepted = faces.verify(ranks, recognizer, person, file)
    raise typer.Exit(0 if accepted else 1)


@app.command()
def forget(
    database: Database, person: Person, threads: Threads = None, force: Force = False
) -> None:
    """Remove a person, and all that was learned from them."""
    from hybridcc.cli import faces, job

    with job.started(force) as ranks:
        faces.forget(ranks, database, person, faces.settings(ranks, None, None, threads))


@app.command()
def evaluate(
    database: Database,
    probes: Annotated[Path, Argument(metavar="PROBES", help="PROBES/<person>/<file>")],
    strangers: Annotated[Path | None, Option(metavar="FOLDER", help="People not in DB.")] = None,
    json: Json = False,
    report: Annotated[Path | None, Option(metavar="FILE.html", help="Write a page.")] = None,
    scores: Annotated[Path | None, Option(metavar="FILE.csv", help="Write every score.")] = None,
    verbatim: Verbatim = False,
    embedder: Models = None,
    units: Units = None,
    intrinsics: Intrinsics = None,
    threads: Threads = None,
    force: Force = False,
) -> None:
    """Measure recognition on files whose people are known."""
    from hybridcc.cli import faces, job

    with job.started(force) as ranks:
        outputs = [(report, faces.REPORT), (scores, faces.SCORES)]
        ranks.check_outputs(outputs, [database, probes, strangers])
        recognizer = faces.open_database(
            ranks, database, faces.settings(ranks, units, intrinsics, threads, embedder=embedder)
        )
        faces.measure(ranks, recognizer, probes, strangers, json, report, scores, verbatim)


@app.command()
def inspect(
    file: FaceFile,
    json: Json = False,
    plot: Plot = None,
    mesh: Annotated[
        Path | None, Option(metavar="FILE", help="Write the rebuilt face: PLY, OBJ, STL, OFF, GLB.")
    ] = None,
    units: Units = None,
    intrinsics: Intrinsics = None,
    force: Force = False,
) -> None:
    """Show a scan's landmarks and symmetry plane, or where a photo's faces are."""
    from hybridcc.cli import faces, inspection, job

    with job.started(force) as ranks:
        inspection.inspect(ranks, file, json, plot, mesh, faces.settings(ranks, units, intrinsics))
