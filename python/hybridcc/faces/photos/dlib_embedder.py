"""dlib's face detector, landmarks and ResNet, from the files that Davis King publishes."""

import threading
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hybridcc.arrays import Doubles
from hybridcc.faces.photos.crops import CROP

LANDMARKS, NETWORK = (
    "shape_predictor_5_face_landmarks.dat",
    "dlib_face_recognition_resnet_model_v1.dat",
)
# The square that dlib's detector would put around the face of a crop.
_BOX = CROP.eyes + CROP.span * np.array([-1.12 - 0.62j, 1.12 + 1.62j])


class DlibEmbedder:
    """A `PhotoEmbedder`. The `folder` has the two model files, which are read at the first use."""

    def __init__(self, folder: str | PathLike[str]) -> None:
        self.folder = Path(folder).absolute()
        self._lock = threading.Lock()  # dlib's models keep scratch space of their own.

    def __repr__(self) -> str:
        return f"DlibEmbedder({str(self.folder)!r})"

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.folder,)

    def checked(self) -> "DlibEmbedder":
        """Reads the files now."""
        _ = self.models
        return self

    def __call__(self, crops: NDArray[np.uint8], /) -> Doubles:
        with self._lock:
            landmarks, network = self.models
            box = _dlib().rectangle(*(round(edge) for end in _BOX for edge in (end.real, end.imag)))
            return np.array(
                [network.compute_face_descriptor(crop, landmarks(crop, box)) for crop in crops]
            )

    def find_eyes(self, picture: NDArray[np.uint8]) -> Doubles:
        with self._lock:
            shapes = [self.models[0](picture, box) for box in self._detector(picture)]
        # The landmarks are the corners of the right eye, those of the left, and the nose.
        points = np.reshape(
            [[point.x, point.y] for shape in shapes for point in shape.parts()], (-1, 5, 2)
        )
        return np.asarray(points[:, [[2, 3], [0, 1]]].mean(axis=2) + 0.5)

    @cached_property
    def models(self) -> tuple[Any, Any]:
        """The landmarks' and the network's."""
        for name in LANDMARKS, NETWORK:
            if not (self.folder / name).is_file():
                packed = (self.folder / f"{name}.bz2").is_file()
                advice = (
                    "unpack its .bz2 file"
                    if packed
                    else "put it there, or name its folder with --embedder"
                )
                raise ValueError(f"{self.folder}: dlib's {name} is missing; {advice}")
        dlib, models = _dlib(), []
        for name, read in (
            (LANDMARKS, dlib.shape_predictor),
            (NETWORK, dlib.face_recognition_model_v1),
        ):
            try:
                models.append(read(str(self.folder / name)))
            except RuntimeError as error:
                raise ValueError(f"{self.folder / name}: it is damaged, or not dlib's") from error
        if models[0](np.zeros((8, 8), np.uint8), dlib.rectangle(0, 0, 7, 7)).num_parts != 5:
            raise ValueError(f"{self.folder / LANDMARKS}: it does not have five landmarks")
        return models[0], models[1]

    @cached_property
    def _detector(self) -> Any:
        return _dlib().get_frontal_face_detector()


def _dlib() -> Any:
    try:
        import dlib
    except ImportError as error:
        raise ValueError(
            "dlib's embedder needs the package dlib, which is in hybridcc's extra [dlib]"
        ) from error
    return dlib
