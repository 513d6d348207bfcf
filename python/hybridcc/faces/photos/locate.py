"""From a picture to the poses of the faces in it."""

import numpy as np

from hybridcc import _core
from hybridcc.arrays import Array
from hybridcc.faces.photos.aligner import LOGIT, MOTION, MOTION_STEP, WINDOW, aligner, inputs_of
from hybridcc.faces.photos.detect import SPAN_SHARE, Search, proposals
from hybridcc.faces.photos.poses import Poses, moved
from hybridcc.parallel import single_engine

Size = tuple[int, int]  # A picture's width and height.

# The aligner's logits for a face, and for one so clear that the search can end.
_FACE, _CLEAR = 3.5, 5.5
_SMALLEST, _SMALLEST_TILTED, _TILT_DEG = 0.04, 0.15, 25
_CANDIDATES, _SURE_VOTES = 12, 6
_LARGER = 1.4  # Times the span of a face that it would dominate.
_LARGEST_BYSTANDER = 0.13  # Its span, as a share of the shorter side.
_LEAST_SPAN = 7  # Pixels.


def locate(picture: _core.Picture, size: Size) -> Poses:
    """The search widens if no face is clear, or if a clear one may only be a bystander."""
    poses, rest = _candidates(picture, size, 0, _SMALLEST)
    poses, logits = _aligned(picture, poses)
    clear = np.abs(poses[logits > _CLEAR, 1])
    larger = _LARGER * clear.max(initial=0)
    if len(clear):  # Where there are several faces, there are often more.
        rest = np.vstack([rest[: 4 * (len(clear) - 1)], rest[np.abs(rest[:, 1]) > larger][:4]])
    else:
        rest = rest[: 3 * _CANDIDATES]
    poses, logits = map(np.concatenate, zip((poses, logits), _aligned(picture, rest), strict=True))
    for roll_deg in 90, 270, 180:
        larger = _LARGER * np.abs(poses[logits > _CLEAR, 1]).max(initial=0)
        if larger > _LARGEST_BYSTANDER * _LARGER * min(size):
            break
        least = max(_SMALLEST, larger / SPAN_SHARE / max(size))
        turned, evidence = _aligned(picture, _candidates(picture, size, roll_deg, least)[0])
        # Few pictures are stored that way, so it takes more evidence.
        poses, logits = np.vstack([poses, turned]), np.r_[logits, evidence - 1]
    poses, logits = poses[logits > _FACE], logits[logits > _FACE]
    return _settled(picture, poses[_distinct(poses, logits, [0.9, np.inf])])


def nearest(picture: _core.Picture, pose: Array) -> Array | None:
    """The pose of a face near this one, if there is such a face."""
    poses, logits = _aligned(picture, pose[None])
    return _settled(picture, poses)[0] if (logits > _FACE).any() else None


def tight_pose(size: Size, roll_deg: float = 0) -> Array:
    """That of a head which fills the picture."""
    heading = np.exp(1j * np.radians(roll_deg))
    width, height = size[:: -1 if roll_deg % 180 else 1]
    span = heading * min(0.4 * width, 0.33 * height)
    return np.array([complex(*size) / 2 - 0.2j * span, span])


def _candidates(
    picture: _core.Picture, size: Size, roll_deg: float, least: float
) -> tuple[Poses, Poses]:
    """The likeliest poses, and the rest."""
    tilted = (
        Search(roll_deg + tilt, max(least, _SMALLEST_TILTED)) for tilt in (-_TILT_DEG, _TILT_DEG)
    )
    poses, votes = proposals(picture, size, [Search(roll_deg, least), *tilted])
    count = _CANDIDATES + np.count_nonzero(votes > _SURE_VOTES)
    return np.vstack([poses[:count], tight_pose(size, roll_deg)]), poses[count:]


def _aligned(picture: _core.Picture, poses: Poses) -> tuple[Poses, Array]:
    """All are corrected again and again, while the unlikely ones and the repeats drop out."""
    logits: Array = np.empty(0)
    for least in -9, -3, 0, 0:
        if len(poses):
            outputs = aligner().run(single_engine(), inputs_of(WINDOW.cut(picture, poses)))
            poses, logits = moved(poses, MOTION_STEP * outputs[:, MOTION]), outputs[:, LOGIT]
            likely = (logits > least) & (np.abs(poses[:, 1]) > _LEAST_SPAN)
            kept = np.flatnonzero(likely)[_distinct(poses[likely], logits[likely], [0.2, 0.2])]
            poses, logits = poses[kept], logits[kept]
    return poses, logits


def _settled(picture: _core.Picture, poses: Poses) -> Poses:
    """The mean of several corrections, from nearby and in a mirror, is steadier than one."""
    if not len(poses):
        return poses
    nudges = 0.05 * np.array([[1, 1, 1, 0], [-1, -1, 1, 0], [1, -1, -1, 0], [-1, 1, -1, 0]])
    starts = moved(np.repeat(poses, len(nudges), axis=0), np.tile(nudges, (len(poses), 1)))
    inputs = inputs_of(WINDOW.cut(picture, starts))
    motions = aligner().run(single_engine(), np.vstack([inputs, inputs[..., ::-1]]))[:, MOTION]
    straight, mirrored = np.split(MOTION_STEP * motions, 2)
    ends = moved(starts, (straight + mirrored * [-1, 1, 1, -1]) / 2)
    return np.asarray(ends.reshape(len(poses), len(nudges), 2).mean(axis=1))


def _distinct(poses: Poses, merits: Array, apart: list[float]) -> list[int]:
    """Best first, those whose place or span is so many spans `apart` from each better one's."""
    spans, kept = np.abs(poses[:, 1]), list[int]()
    limits = np.maximum(spans, spans[:, None])[..., None] * apart
    alike = (np.abs(poses - poses[:, None]) < limits).all(axis=2)
    for place in np.argsort(-merits, kind="stable").tolist():
        if not alike[place, kept].any():
            kept.append(place)
    return kept
