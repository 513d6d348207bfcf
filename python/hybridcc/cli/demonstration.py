"""The command demo."""

from pathlib import Path

from hybridcc.cli import faces
from hybridcc.cli.job import Job
from hybridcc.faces.embedding.training import least_people
from hybridcc.faces.scans.synthetic import write_person
from hybridcc.io.outputs import DATABASE, EMBEDDER, Kind, has_mark

_SIMULATED, _ENROLLED, _STRANGERS = 64, 40, 20
_MARKER = ".hybridcc-demo"
_SCAN = Kind("synthetic scan", has_mark(b"comment https://github.com/mikedh/trimesh\n"))


def run(job: Job, folder: Path) -> None:
    database, report, given = folder / "faces.hcc", folder / "report.html", {"comm": job.mpi}
    small = folder / "embedder.hcc"
    with job.comm.together():
        if job.speaks:
            folder.mkdir(parents=True, exist_ok=True)
            if any(folder.iterdir()) and not (folder / _MARKER).exists() and not job.force:
                raise ValueError(
                    f"{folder}: it has other files; choose another with --output, or pass --force"
                )
            (folder / _MARKER).touch()
    scans = [(path, _SCAN) for path in folder.glob("*/synthetic-[0-9][0-9][0-9]/[0-9].ply")]
    job.check_outputs([(database, DATABASE), (report, faces.REPORT), (small, EMBEDDER), *scans])
    if not job.force and job.comm.broadcast(DATABASE.recognises(database)):
        people = faces.open_database(job, database, given).people_
        if own := [name for name in people if not name.startswith("synthetic-")]:
            raise ValueError(
                f"{database}: {own[0]!r} is enrolled in it, and would be lost; "
                "choose another folder with --output, or pass --force"
            )
    people_to_simulate = max(_SIMULATED, least_people(job.comm.size))
    faces.train(job, small, given | {"people": people_to_simulate, "blocks": 1})
    job.note("the built-in embedder was grown the same way, for longer, and does the rest")
    with job.comm.together(), job.working(f"writing scans of synthetic people to {folder}"):
        for person in range(_ENROLLED + _STRANGERS)[job.comm.rank :: job.comm.size]:
            write_person(folder, person, enrolled=person < _ENROLLED)

    faces.enroll(job, folder / "gallery", database, None, add=False, replace=True, given=given)
    recognizer = faces.open_database(job, database, given)
    some = [folder / "probes/synthetic-000", folder / f"strangers/synthetic-{_ENROLLED:03}"]
    faces.identify(job, recognizer, some, verbatim=False)
    faces.measure(job, recognizer, folder / "probes", folder / "strangers", report=report)
    job.result(f"The report on these synthetic faces is {report}")
