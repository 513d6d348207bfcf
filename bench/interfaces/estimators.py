"""The seven estimators, from Python."""

import pickle
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import neural_network
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import RidgeClassifier
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import hybridcc
from bench.interfaces import inputs
from bench.interfaces.cases import Case
from bench.torch_peers import TorchCNN

_SMALL, _EXPLAINED = 1000, 2000  # Rows.


class Pairing(NamedTuple):
    ours: str
    peer_name: str
    peer: Callable[[Any], Any]  # From our fitted model, whose number of epochs it takes.
    large: int = 200_000  # Rows.
    images: bool = False


def _encoded(*steps: Any) -> Any:
    numbers = make_pipeline(SimpleImputer(), StandardScaler())
    words = OneHotEncoder(handle_unknown="ignore", max_categories=24, sparse_output=False)
    chosen = make_column_selector(dtype_include="number")
    return make_pipeline(make_column_transformer((numbers, chosen), remainder=words), *steps)


def _mlp(units: int, epochs: int) -> Any:
    return neural_network.MLPClassifier((units,), max_iter=int(epochs), batch_size=256)


_PAIRINGS = [
    Pairing("CascadeClassifier", "LightGBM", lambda _: LGBMClassifier(verbose=-1)),
    Pairing("CascadeRegressor", "LightGBM", lambda _: LGBMRegressor(verbose=-1)),
    Pairing(
        "MLPClassifier", "scikit-learn's MLP", lambda m: _encoded(_mlp(256, m.n_epochs_)), 50_000
    ),
    Pairing(
        "OCONClassifier",
        "scikit-learn's MLP, one a class",
        lambda m: _encoded(OneVsRestClassifier(_mlp(64, m.n_epochs_.max()))),
        50_000,
    ),
    Pairing(
        "RBFClassifier",
        "Nystroem and ridge",
        lambda m: _encoded(Nystroem(n_components=len(m.centres_)), RidgeClassifier()),
        50_000,
    ),
    Pairing(
        "HopfieldClassifier", "nearest neighbour", lambda _: KNeighborsClassifier(1), 10_000, True
    ),
    Pairing(
        "CNNClassifier",
        "PyTorch",
        lambda m: TorchCNN(0, (128,), m.n_epochs_, 0.004, "bfloat16", 120),
        10_000,
        True,
    ),
]


def cases(folder: Path) -> Iterator[Case]:
    for pairing in _PAIRINGS:
        for rows in _SMALL, pairing.large:
            yield from _cases(pairing, rows, folder)


def _cases(pairing: Pairing, rows: int, folder: Path) -> Iterator[Case]:
    """LightGBM is given its categories for free."""
    X, y = (inputs.blobs if pairing.images else inputs.customers)(rows)
    if pairing.ours.endswith("Classifier") and not pairing.images:
        y = inputs.in_thirds(y)
    boosted, theirs = pairing.peer_name == "LightGBM", X
    if boosted and isinstance(X, pd.DataFrame):
        theirs = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
    model = getattr(hybridcc, pairing.ours)(random_state=0).fit(X, y)
    peer = pairing.peer(model)

    def case(action: str, count: int, own: Any, other: Any = None) -> Case:
        size = f"{count:,} rows" if count > 1 else "one row"
        return Case(pairing.ours, action, size, own, other, pairing.peer_name)

    yield case("fit", rows, partial(model.fit, X, y), partial(peer.fit, theirs, y))
    large = rows > _SMALL
    for count in (1, rows) if large else (rows,):
        yield case(
            "predict",
            count,
            partial(model.predict, X[:count]),
            partial(peer.predict, theirs[:count]),
        )
    if not large:
        return
    for count in 1, 20 if pairing.images else _EXPLAINED:
        shap = partial(peer.predict, theirs[:count], pred_contrib=True) if boosted else None
        yield case("explain", count, partial(model.explain, X[:count]), shap)
    own, other = folder / "m.hcc", folder / "peer.pickle"
    kept = getattr(peer, "network", [peer])[:2]  # PyTorch's weights and biases, or the whole peer.
    yield case(
        "save", rows, partial(model.save, own), lambda: other.write_bytes(pickle.dumps(kept))
    )
    yield case("load", rows, partial(hybridcc.load, own), lambda: pickle.loads(other.read_bytes()))
    if pairing.ours != "HopfieldClassifier":
        yield case("to_onnx", rows, partial(model.to_onnx, folder / "m.onnx"))
