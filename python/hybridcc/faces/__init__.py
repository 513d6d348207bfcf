"""Face recognition in 3D scans."""

from hybridcc.faces.errors import NoFaceError
from hybridcc.faces.evaluation import Evaluation, evaluate
from hybridcc.faces.recognizer import FaceRecognizer, Match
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
    "Evaluation",
    "Face",
    "FaceRecognizer",
    "HorizontalProfiles",
    "Match",
    "NoFaceError",
    "NormalMap",
    "RangeMap",
    "VerticalProfiles",
    "evaluate",
    "locate",
    "read_points",
]
