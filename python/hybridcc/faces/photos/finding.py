"""From a photo to the portraits of the faces that are wanted of it."""

from typing import Literal

import numpy as np

from hybridcc import _core
from hybridcc.arrays import Floats
from hybridcc.faces.errors import NO_FACE, NoFaceError
from hybridcc.faces.photos import frame
from hybridcc.faces.photos.crops import crop_of
from hybridcc.faces.photos.locate import locate, nearest, tight_pose
from hybridcc.faces.photos.portrait import FRAME, Portrait, framed
from hybridcc.faces.photos.poses import Poses
from hybridcc.faces.photos.pretrained import PhotoEmbedder
from hybridcc.faces.photos.reading import Photo, Picture, read_photo
from hybridcc.parallel import one_blas_thread

# Every face; one that is clearly the largest; or, failing that, one that is clearly in the middle.
Choice = Literal["all", "dominant", "central"]

_LEAST_PIXELS = 16
_DOMINANT = 2  # Times the area of any other face.


def find_faces(source: Picture) -> list[Portrait]:
    """The faces in a file, a Pillow image or an array, from left to right.

    Raises NoFaceError if there is none.
    """
    with one_blas_thread():
        return portraits(source, "all", crops=False)[0]


def portraits(
    source: Picture, choice: Choice, crops: bool, embedder: PhotoEmbedder | None = None
) -> tuple[list[Portrait], int]:
    """Those chosen, and how many faces are left out. Raises NoFaceError."""
    photo = read_photo(source)
    if min(photo.image.size) < _LEAST_PIXELS:
        raise NoFaceError(f"it is under {_LEAST_PIXELS} pixels across, too small to show a face")
    picture = _core.Picture(photo.grey)
    poses = locate(picture, photo.image.size)
    if not len(poses) and (find_eyes := getattr(embedder, "find_eyes", None)):
        given = find_eyes(np.asarray(photo.image.convert("RGB")))
        eyes = np.reshape([] if given is None else given, (-1, 2, 2)) @ [1, 1j]
        poses = np.column_stack([eyes.mean(axis=1), eyes[:, 1] - eyes[:, 0]])
    if not len(poses):
        raise NoFaceError(NO_FACE)
    chosen = (
        poses[poses[:, 0].real.argsort()]
        if choice == "all"
        else poses[[_main(picture, photo, poses, choice)]]
    )
    found = [
        Portrait.of(picture, pose, photo.scale, crop_of(photo.image, pose) if crops else None)
        for pose in chosen
    ]
    return found, len(poses) - len(chosen)


def _main(picture: _core.Picture, photo: Photo, poses: Poses, choice: Choice) -> int:
    if len(poses) == 1:
        return 0
    shown = frame.real_pixels(FRAME.cut(picture, poses)).mean(axis=(1, 2))
    areas = np.square(np.abs(poses[:, 1]) * shown)
    if areas.max() >= _DOMINANT * np.sort(areas)[-2]:
        return int(areas.argmax())
    offsets = np.abs(poses[:, 0] - complex(*photo.image.size) / 2) / np.abs(poses[:, 1])
    if choice == "central" and np.sort(offsets)[1] > 1 + 2 * offsets.min():
        return int(offsets.argmin())
    raise NoFaceError(f"it shows {len(poses)} faces; crop it to one")


def realigned(marked: Floats) -> Floats:
    """A frame that was cut in another way, as it is cut now. One without a clear face stays."""
    picture = _core.Picture(100 * np.abs(marked))
    if (pose := nearest(picture, tight_pose(frame.SHAPE[::-1]))) is None:
        return marked
    real = FRAME.cut(_core.Picture(frame.real_pixels(marked)), pose[None])[0] > 0.5
    return frame.marked(np.abs(framed(picture, pose)), real)
