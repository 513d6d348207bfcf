"""The multilayer perceptron and the convolutional network, beside PyTorch."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from bench import datasets, peers
from bench.papers.page import marked, percent, prose, table
from bench.torch_peers import MODES, TorchCNN, TorchMLP
from hybridcc import CNNClassifier, MLPClassifier


def _race(
    ours: Callable[..., Any],
    theirs: Callable[..., Any],
    raw: datasets.Split,
    scaled: datasets.Split,
    goal: float,
) -> str:
    """Medians of three seeds. PyTorch gets scaled inputs, and its compiling, for free."""
    entries: dict[str, tuple[Callable[[int], Any], datasets.Split]] = {
        "hybridcc": (lambda seed: ours(random_state=seed), raw)
    }
    for mode in MODES:
        theirs(0, mode=mode, epochs=0.02).fit(scaled.X, scaled.y)
        entries[f"PyTorch, {mode}"] = partial(theirs, mode=mode), scaled
    runs: dict[str, list[tuple[float, float]]] = {name: [] for name in entries}
    for seed in range(3):
        for name, (make, split) in entries.items():
            time.sleep(0.3)  # Lets the previous library's idle threads stop spinning.
            runs[name].append(peers.timed(make(seed), split))
    scores, seconds = np.median(list(runs.values()), axis=1).T
    return table(
        ["", "test accuracy", "fit time", "over ours"],
        *(
            [
                name,
                percent(score),
                f"{taken:.2f} s",
                marked(f"{ratio:.2f}×", ratio >= goal or name == "hybridcc"),
            ]
            for name, score, taken, ratio in zip(
                runs, scores, seconds, seconds / seconds[0], strict=True
            )
        ),
    )


def section(orl: Path) -> Iterator[str]:
    raw = datasets.fashion()
    yield "## Multilayer perceptron"
    yield prose("""Fashion-MNIST, with 256 GELU units and 8 epochs of AdamW in batches of 256;
    medians of three seeds. PyTorch's scaling and compiling are not timed. The goal is 2×.""")
    yield _race(
        partial(
            MLPClassifier,
            max_epochs=8,
            learning_rate=0.003,
            weight_decay=0.01,
            label_smoothing=0.05,
        ),
        partial(TorchMLP, layers=(256,), epochs=8, rate=0.003),
        raw,
        peers.standardised(raw),
        2,
    )

    cnn = partial(CNNClassifier, image_shape=(28, 23), mirror=True, random_state=0)
    splits = datasets.orl_splits(5, datasets.orl_images(orl, (23, 28)))
    faces = float(np.mean([peers.timed(cnn(), split)[0] for split in splits]))
    score, seconds = peers.timed(CNNClassifier(random_state=0), raw)
    yield "## Convolutional network"
    yield table(
        ["", "published", "ours"],
        ["ORL, 5 training images, ten splits", "96.2%", percent(faces, 0.962)],
        ["Fashion-MNIST", "", f"{percent(score, 0.91)} in {seconds:.1f} s"],
    )
    yield prose("""The published figure is Lawrence et al.'s (1997, doi:10.1109/72.554195). Ours is
    from 23 × 28 pixels, with `mirror=True`. The default network has 16 and 32 filters of 3 × 3, and
    128 dense units. One epoch of it on Fashion-MNIST, in batches of 120:""")
    mean, deviation = raw.X.mean(), raw.X.std()
    yield _race(
        partial(CNNClassifier, max_epochs=1, weight_decay=0.01),
        partial(TorchCNN, layers=(128,), epochs=1, rate=0.004, batch=120),
        raw,
        raw._replace(X=(raw.X - mean) / deviation, X_test=(raw.X_test - mean) / deviation),
        1,
    )
