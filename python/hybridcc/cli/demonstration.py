"""The command demo."""

from pathlib import Path

from hybridcc.cli import faces
from hybridcc.cli.job import Job
from hybridcc.faces.scans.synthetic import write_person

_ENROLLED, _STRANGERS = 40, 20
_MARKER = ".hybridcc-demo"


def run(job: Job, folder: Path) -> None:
    with job.comm.together():
        if job.speaks:
            folder.mkdir(parents=True, exist_ok=True)
            if any(folder.iterdir()) and not (folder / _MARKER).exists():
                raise ValueError(f"{folder}: it has other files; choose another with --output")
            (folder / _MARKER).touch()
    with job.comm.together(), job.working(f"writing scans of synthetic people to {folder}"):
        for person in range(_ENROLLED + _STRANGERS)[job.comm.rank :: job.comm.size]:
            write_person(folder, person, enrolled=person < _ENROLLED)

    database, report, given = folder / "faces.hcc", folder / "report.html", {"comm": job.mpi}
    faces.enroll(job, folder / "gallery", database, None, add=False, replace=True, given=given)
    recognizer = faces.open_database(job, database, given)
    some = [folder / "probes/synthetic-000", folder / f"strangers/synthetic-{_ENROLLED:03}"]
    faces.identify(job, recognizer, some, verbatim=False)
    faces.measure(job, recognizer, folder / "probes", folder / "strangers", report=report)
    job.result(f"The report on these synthetic faces is {report}")
