"""What makes strangers' scans agree, and so counts against a scan's quality."""

import numpy as np

from hybridcc.arrays import Array, Floats
from hybridcc.faces.scans import grid
from hybridcc.faces.scans.aligner import aligner

_MIRRORED_WORTH, _COMPLETE = 0.7, 0.88
_TYPICAL_SIZES, _ODDNESS_COST = 0.04, 4.5  # In logarithms.


def completeness(seen: Array) -> Floats:
    """Below 1 if much of the face is missing. Scans with the same holes agree too well."""
    shown = np.maximum(seen, np.float32(_MIRRORED_WORTH) * seen[..., ::-1])[:, grid.CENTRAL]
    return (np.ascontiguousarray(shown).mean(axis=1) / np.float32(_COMPLETE)).clip(0.1, 1)


def typicality(maps: Floats, seen: Array) -> Floats:
    """Below 1 for a rare size, which may be a mistake of units. All such faces look alike."""
    sizes = [
        aligner().size_of(np.dstack([grid.X, grid.Y, d])[k])
        for d, k in zip(maps, seen, strict=True)
    ]
    return (1 - _ODDNESS_COST * (np.abs(np.log(sizes)) - _TYPICAL_SIZES)).clip(0.35, 1).astype("f4")
