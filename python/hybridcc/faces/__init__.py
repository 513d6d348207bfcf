"""Face recognition in 3D scans and photos."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hybridcc.faces.decisions import Match
    from hybridcc.faces.embedding.embedder import Embedder
    from hybridcc.faces.embedding.training import train_embedder
    from hybridcc.faces.errors import NoFaceError
    from hybridcc.faces.evaluation import Evaluation, evaluate
    from hybridcc.faces.photos.dlib_embedder import DlibEmbedder
    from hybridcc.faces.photos.features import Eigenfaces, FineGradients, OrientationMap
    from hybridcc.faces.photos.finding import find_faces
    from hybridcc.faces.photos.portrait import Portrait
    from hybridcc.faces.photos.pretrained import PhotoEmbedder
    from hybridcc.faces.recognizer import FaceRecognizer
    from hybridcc.faces.scans.face import Face
    from hybridcc.faces.scans.features import (
        CircularProfiles,
        HorizontalProfiles,
        NormalMap,
        RangeMap,
        VerticalProfiles,
    )
    from hybridcc.faces.scans.formats import read_points
    from hybridcc.faces.scans.locate import locate

__all__ = [
    "CircularProfiles",
    "DlibEmbedder",
    "Eigenfaces",
    "Embedder",
    "Evaluation",
    "Face",
    "FaceRecognizer",
    "FineGradients",
    "HorizontalProfiles",
    "Match",
    "NoFaceError",
    "NormalMap",
    "OrientationMap",
    "PhotoEmbedder",
    "Portrait",
    "RangeMap",
    "VerticalProfiles",
    "evaluate",
    "find_faces",
    "locate",
    "read_points",
    "train_embedder",
]
_MODULES = {
    "decisions": "Match",
    "embedding.embedder": "Embedder",
    "embedding.training": "train_embedder",
    "errors": "NoFaceError",
    "evaluation": "Evaluation evaluate",
    "photos.dlib_embedder": "DlibEmbedder",
    "photos.features": "Eigenfaces FineGradients OrientationMap",
    "photos.finding": "find_faces",
    "photos.portrait": "Portrait",
    "photos.pretrained": "PhotoEmbedder",
    "recognizer": "FaceRecognizer",
    "scans.face": "Face",
    "scans.features": "CircularProfiles HorizontalProfiles NormalMap RangeMap VerticalProfiles",
    "scans.formats": "read_points",
    "scans.locate": "locate",
}


def __getattr__(name: str) -> Any:
    # Training and the transformers need scikit-learn and SciPy, which naming a face does not.
    for module, names in _MODULES.items():
        if name in names.split():
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
