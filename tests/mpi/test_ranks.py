"""Real jobs under mpirun."""

from pathlib import Path

import pytest

from hybridcc import load
from hybridcc.arrays import digest
from hybridcc.faces import FaceRecognizer, train_embedder
from hybridcc.io.archive import read_archive
from support import PLANTS, errors_on_two_ranks, on_ranks, results_of, run_python


def digests(ranks, threads):
    return results_of(Path(__file__).with_name("fit_all.py"), threads, ranks=ranks)


@pytest.fixture(scope="module")
def alone():
    return digests(1, 1)


@pytest.mark.parametrize(("ranks", "threads"), [(1, 2), (2, 1), (2, 2), (3, 1)])
@pytest.mark.usefixtures("each_mpi")
def test_every_layout_gives_every_rank_the_same_bits(alone, ranks, threads):
    assert digests(ranks, threads) == alone * ranks


@pytest.mark.usefixtures("each_mpi")
def test_a_mismatch_is_an_error_on_all_ranks():
    cases = {
        "model.fit(X + rank * 1e-12 * (np.arange(150) == 77)[:, None], y)": "different rows",
        "model.fit(X[rank:], y[rank:])": "different rows",
        "model.fit(X, y, np.arange(150) + rank)": "different rows",
        "model.fit(X, y + rank)": "different classes",
        "CascadeClassifier(comm=comm, data=['sharded', 'replicated'][rank]).fit(X, y)": "data;",
        "CascadeClassifier(data='sharded').fit(X, y)": "needs comm=",
        "model.set_params(random_state=rank).fit(X, y)": "different random_state",
        "model.set_params(random_state=0).fit(X, y, [1, np.nan][rank])": "must be finite",
    }
    for message, *errors in zip(cases.values(), *errors_on_two_ranks(cases), strict=True):
        assert all(message in error for error in errors)


def test_ranks_agree_without_a_seed_and_against_the_clock():
    first, second = on_ranks(
        2,
        """
    result = []
    late = dict(max_time=0.3, steps=200_000)
    for more in {}, late, dict(exchange="round"), dict(exchange="auto", data="sharded"):
        result.append(model.set_params(**more).fit(X, y).predict_proba(X).tolist())
        assert (model.stop_reason_ == "max_time") == bool(more)
    """,
    )
    assert first == second
    assert len(first) == 4


def test_the_command_gives_the_serial_result_and_speaks_once(tmp_path):
    outputs = []
    for ranks in None, 2:
        model = tmp_path / f"{ranks}.hcc"
        train = ("-m", "hybridcc", "train", PLANTS, "--target", "height", "-o", model)
        assert run_python(*train, ranks=ranks).stderr.count("round 1:") == 1
        assert load(model).n_units_ > 0
        outputs.append(run_python("-m", "hybridcc", "predict", model, PLANTS, ranks=ranks).stdout)
    assert outputs[0] == outputs[1]
    assert outputs[0].count("\n") == PLANTS.read_text().count("\n")


@pytest.mark.usefixtures("each_mpi")
def test_a_mistake_under_mpirun_is_one_message(tmp_path):
    train = ("-m", "hybridcc", "train", PLANTS, "--target", "nope", "-o", tmp_path / "m.hcc")
    result = run_python(*train, ranks=2)
    assert (result.returncode, result.stderr.count("error:")) == (2, 1)
    assert "Traceback" not in result.stderr


def test_doctor_lists_every_rank():
    assert "rank 1" in run_python("-m", "hybridcc", "doctor", ranks=2).stdout


def test_the_demo_enrols_on_two_ranks_as_one_process_would(tmp_path):
    result = run_python("-m", "hybridcc", "demo", "-o", tmp_path, ranks=2)
    assert result.returncode == 0, result.stderr
    assert (result.stdout.count(",match"), result.stdout.count(",unknown")) == (3, 3)
    assert "rank-1" in (tmp_path / "report.html").read_text()
    FaceRecognizer(n_threads=1).enroll(tmp_path / "gallery").save(tmp_path / "alone.hcc")
    together, alone = (read_archive(tmp_path / name).arrays for name in ("faces.hcc", "alone.hcc"))
    assert digest(*together.values()) == digest(*alone.values())


def test_ranks_grow_an_embedder_like_one_process():
    grown = on_ranks(
        3,
        """
    from hybridcc.faces import train_embedder
    from hybridcc.faces.embedding import blocks, growth
    blocks.BATCH_PEOPLE, growth.EPOCHS = 24, 20
    embedder = train_embedder(people=60, blocks=1, comm=comm)
    result = [embedder.digest, [entry["loss"] for entry in embedder.history]]
    """,
    )
    assert grown[0] == grown[1] == grown[2]
    start, block = grown[0][1]
    assert start == pytest.approx(train_embedder(people=60, blocks=0).history[0]["loss"], rel=0.01)
    assert block != start
