"""Opens any file that hybridcc saves."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import Any

from hybridcc.estimators.base import Estimator
from hybridcc.io.archive import (
    Contents,
    ModelFileError,
    archive_kind,
    assembling,
    read_with_revision,
)


def load(path: str | PathLike[str]) -> Any:
    """Open a model, a face database or a face embedder. No code in the file is ever run."""
    contents, revision = read_with_revision(path)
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
    elif kind in Estimator.kinds:
        restore = Estimator.from_contents
    else:
        raise ModelFileError(path, f"it holds an unknown kind of model, {kind!r}")
    with assembling(path):
        return restore(contents)


def load_estimator(path: str | PathLike[str]) -> Any:
    model = load(path)
    if not isinstance(model, Estimator):
        raise ValueError(f"{path}: this is a {archive_kind(path)}; use the faces commands")
    return model
