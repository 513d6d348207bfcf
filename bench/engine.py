"""The cascade on small tables and on the machine, as medians over seeds.

Usage: python -m bench.engine [--seeds 10] [SECTION...]
"""

import time
import timeit
from functools import partial
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from bench import datasets, peers, sections
from hybridcc import CascadeClassifier, CascadeRegressor, _core

FANN_SECONDS = 40


def cascade(seed: int, **parameters: Any) -> CascadeClassifier:
    return CascadeClassifier(random_state=seed, **parameters)


def proben(seeds: range) -> None:
    scores = {}
    for name in ("cancer", "card", "gene", "soybean", "building"):
        split, classes = datasets.proben(name), name != "building"
        ours = CascadeClassifier if classes else CascadeRegressor
        pairs = [(ours(random_state=seed), peers.default_mlp(seed, classes)) for seed in seeds]
        scores[name] = np.median([[peers.timed(m, split)[0] for m in pair] for pair in pairs], 0)
    scores["mean accuracy"] = np.mean(list(scores.values())[:4], axis=0)
    for name, (score, theirs) in scores.items():
        print(f"{name}: hybridcc {score:.4f}, scikit-learn MLP {theirs:.4f}")


def fann(seeds: range) -> None:
    """One core each, since FANN has no threads."""
    split, results = datasets.letter(), []
    for seed in seeds[:1]:
        curve = peers.fann_curve(peers.standardised(split), seed, FANN_SECONDS)
        goal, theirs = curve[curve[:, 0].argmax()]
        # The default fit, ended after the first round that is as accurate.
        for units in range(0, 2048, 128):
            score, seconds = peers.timed(cascade(seed, max_units=units, n_threads=1), split)
            if score >= goal:
                break
        results.append((goal, theirs, score, seconds, theirs / seconds))
    line = "FANN {:.2%} after {:.1f} s; hybridcc {:.2%} after {:.3f} s; {:.0f}×"
    print(line.format(*np.median(results, axis=0)))


def precision(seeds: range) -> None:
    """What `precision="float"` costs."""
    for load in datasets.letter, datasets.fashion:
        split = load()
        int8, floats = (
            peers.median_run(partial(cascade, precision=p), split, seeds) for p in ("auto", "float")
        )
        print(f"{load.__name__}: {floats[0] - int8[0]:+.2%}, {floats[1] / int8[1]:.2f}× the time")


def kernel(seeds: range) -> None:
    """Useful flops of candidate training in floats against sgemm, on one core."""
    split, square = datasets.fashion(), np.ones((2048, 2048), np.float32)
    native, work = _core.train_block, np.zeros(2)

    def counted(*arguments: Any, **named: Any) -> int:
        start = time.perf_counter()
        steps = native(*arguments, **named)
        (width, units), outputs = named["units"].shape, len(named["bias"])
        if units:
            flops = named["batches"].size * units * (4 * width + 6 * outputs)
            work[:] += flops, time.perf_counter() - start
        return steps

    rates = []
    _core.train_block = counted
    for seed in seeds:
        work[:] = 0
        cascade(seed, n_threads=1, precision="float").fit(split.X, split.y)
        with threadpool_limits(1):
            fastest = min(timeit.repeat(lambda: square @ square, number=1, repeat=5))
        rates.append((work[0] / work[1] / 1e9, 2 * 2048**3 / fastest / 1e9))
    _core.train_block = native
    ours, blas = np.median(rates, axis=0)
    print(f"candidate training {ours:.1f} GFLOP/s, sgemm {blas:.1f}; {ours / blas:.0%}")


def spirals(seeds: range) -> None:
    X, y = datasets.two_spirals()
    models = [cascade(seed, growth="classic").fit(X, y) for seed in range(2 * len(seeds))]
    solved, units = sum(m.score(X, y) == 1 for m in models), [m.n_units_ for m in models]
    print(
        f"{solved} of {len(models)} solved; {min(units)}-{max(units)} units, {np.mean(units):.1f}"
    )


def orl(seeds: range) -> None:
    """Five training pictures a person; the mean over ten splits."""
    splits = list(datasets.orl_splits(5))
    for name, make in ("hybridcc", cascade), ("MLP", partial(peers.default_mlp, classes=True)):
        means = [np.mean([peers.timed(make(seed), split)[0] for split in splits]) for seed in seeds]
        print(f"{name}: {np.median(means):.2%}")


if __name__ == "__main__":
    sections.run(__doc__, [proben, fann, precision, kernel, spirals, orl], seeds=10)
