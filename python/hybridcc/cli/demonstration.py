"""The command demo."""

from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

from hybridcc.cli.job import Job
from hybridcc.cli.output import count
from hybridcc.models import CascadeClassifier


def run(job: Job) -> None:
    images, digits = load_digits(return_X_y=True)
    train, test, train_digits, test_digits = train_test_split(images, digits, random_state=0)
    model = CascadeClassifier(comm=job.mpi, random_state=0)
    with job.working(f"training on {len(train):,} digits, on {count(job.comm.size, 'rank')}"):
        model.fit(train, train_digits)
    accuracy = model.score(test, test_digits)
    job.result(
        f"{model.n_units_} hidden units; accuracy {accuracy:.1%} on {len(test)} other digits"
    )
