"""Each side's settings for each table, from the cheapest to the most accurate."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from lightgbm import LGBMClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC

from bench.torch_peers import TorchMLP
from hybridcc import CascadeClassifier

OURS = "hybridcc"


class Entry(NamedTuple):
    side: str
    kind: Callable[..., Any]  # Takes the seed as `random_state`.
    settings: dict[str, Any]
    rows: int | None = None  # It trains on only this many.

    def make(self, seed: int) -> Any:
        return self.kind(random_state=seed, **self.settings)


# Units a block, blocks, steps a block, and any factor on the rates. A small table is swept without
# cross-validation.
_BUDGETS: dict[str, list[tuple[Any, ...]]] = {
    "letter": [
        (128, 1, 400), (128, 2, 300), (192, 2, 350), (192, 2, 500), (192, 2, 650), (192, 2, 834),
        (256, 2, 834), (256, 2, 1500), (256, 3, 1500), (384, 3, 1500),
    ],
    "satellite": [
        (128, 1, 200), (128, 1, 500), (128, 2, 400), (128, 2, 1000), (256, 2, 1000), (256, 3, 700),
        (384, 3, 500),
    ],
    "fashion": [
        (64, 1, 200), (128, 1, 300), (128, 1, 625), (256, 1, 625), (256, 1, 1000), (256, 1, 2000),
        (512, 1, 1500, 0.5), (1024, 1, 1500, 0.5), (1536, 1, 1800, 0.35),
    ],
}  # fmt: skip

# Hidden layers, epochs, rate and batch.
_NETWORKS: dict[str, list[tuple[Any, ...]]] = {
    "letter": [
        ((128, 128), 4, 0.03, 256), ((256, 256), 3, 0.02, 256), ((256, 256), 5, 0.02, 256),
        ((256, 256), 8, 0.025, 512), ((256, 256), 7, 0.02, 256), ((256, 256), 10, 0.02, 256),
        ((256, 256), 20, 0.015, 256),
    ],
    "satellite": [
        ((128, 128), 5, 0.02, 256), ((256, 256), 10, 0.01, 256), ((256, 256), 20, 0.01, 256),
        ((256, 256), 30, 0.01, 256), ((256, 256), 60, 0.01, 256),
    ],
    "fashion": [
        ((128,), 2, 0.003, 256), ((256,), 3, 0.003, 256), ((256,), 4.5, 0.003, 256),
        ((256,), 6.3, 0.004, 512), ((128,), 10, 0.004, 512), ((256,), 6, 0.003, 256),
        ((256,), 8, 0.003, 256), ((512,), 12, 0.002, 256),
    ],
}  # fmt: skip
_MODES = ("eager", "bfloat16", "compiled bfloat16")  # Compiling alone gains nothing here.


def _torch(random_state: int, **settings: Any) -> TorchMLP:
    return TorchMLP(random_state, **settings)


def entries(table: str, columns: int) -> list[Entry]:
    found = [Entry(OURS, CascadeClassifier, {})]
    for size, blocks, steps, *scale in _BUDGETS[table]:
        budget = {"block_size": size, "max_units": size * blocks, "steps": steps, "patience": 3}
        budget |= {"learning_rate_scale": scale[0]} if scale else {}
        found.append(
            Entry(OURS, CascadeClassifier, budget | {"early_stopping": table != "satellite"})
        )
    for mode in _MODES:
        for network in _NETWORKS[table]:
            settings = dict(zip(("layers", "epochs", "rate", "batch"), network, strict=True))
            found.append(Entry(f"PyTorch, {mode}", _torch, settings | {"mode": mode}))

    large = table == "fashion"
    mlp = partial(MLPClassifier, (256,), learning_rate_init=0.001 if large else 0.01)
    boosted = partial(
        LGBMClassifier, verbose=-1, max_bin=63, colsample_bytree=0.2 if large else 0.5
    )
    found += [
        Entry("scikit-learn MLP", mlp, {"max_iter": n})
        for n in ((2, 6, 15) if large else (5, 15, 50))
    ]
    found += [
        Entry("LightGBM", boosted, {"n_estimators": n})
        for n in ((15, 100) if large else (30, 100, 300))
    ]
    svc = partial(SVC, C=10, cache_size=2000)
    if large:  # All rows would take many minutes.
        return [*found, Entry("scikit-learn SVC", svc, {}, rows=10_000)]
    return found + [Entry("scikit-learn SVC", svc, {"gamma": g / columns}) for g in (1, 2, 5)]
