"""Face recognition in 3D scans and photos."""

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
