"""Opens any file that hybridcc saves. Each kind imports only the code that it needs."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import Any

from hybridcc.io.archive import (
    Contents,
    ModelFileError,
    assembling,
    kind_of_contents,
    read_archive,
    read_with_revision,
)


def load(path: str | PathLike[str]) -> Any:
    """Open a model, a face database or a face embedder. No code in the file is ever run."""
    return _restore(path, *read_with_revision(path))


def load_predictor(path: str | PathLike[str], n_threads: int | None = None) -> Any:
    """A model of tables, to predict with. A cascade opens without importing scikit-learn."""
    contents = read_archive(path)
    if (kind := kind_of_contents(contents.metadata)).startswith("face"):
        raise ValueError(f"{path}: this is a {kind}; use the faces commands")
    if contents.metadata.get("kind") not in ("CascadeClassifier", "CascadeRegressor"):
        return _restore(path, contents).set_params(n_threads=n_threads)
    from hybridcc.cascade.model import CascadeModel
    from hybridcc.cascade.predictor import Predictor

    with assembling(path):
        return Predictor(CascadeModel.from_contents(contents), n_threads)


def _restore(path: str | PathLike[str], contents: Contents, revision: bytes = b"") -> Any:
    kind = str(contents.metadata.get("kind"))
    restore: Callable[[Contents], Any]
    if kind == "FaceRecognizer":
        database = import_module("hybridcc.faces.database").Database(Path(path), revision)
        restore = partial(
            import_module("hybridcc.faces").FaceRecognizer.from_contents, database=database
        )
    elif kind == "Embedder":
        restore = import_module("hybridcc.faces").Embedder.from_contents
    elif kind in ("OCONIndex", "OCONClass"):
        raise ModelFileError(path, "it is a part of a model; use OCONClassifier.load_classes")
    elif kind in (estimator := import_module("hybridcc.estimators").Estimator).kinds:
        restore = estimator.from_contents
    else:
        raise ModelFileError(path, f"it holds an unknown kind of model, {kind!r}")
    with assembling(path):
        return restore(contents)
