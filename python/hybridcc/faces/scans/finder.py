"""The native search for a face, which fits the generic face to a scan."""

from functools import cache
from pathlib import Path

import numpy as np

from hybridcc import _core
from hybridcc.faces.scans import grid

# generic_face.py writes it. Computing its tables takes ten times as long as reading them.
FILE = Path(__file__).parents[1] / "weights/generic_face.npz"
STIFFNESS = 0.1  # Of the spline that is bent to a scan.
# The voxels around the generic face, each of which knows its nearest sample.
VOXEL_MM, CORNER, SHAPE = 2.0, (-84.0, -96.0, -84.0), (84, 100, 54)


@cache
def finder() -> _core.FaceFinder:
    with np.load(FILE) as tables:
        return _core.FaceFinder(
            **tables,
            shape=SHAPE,
            corner=CORNER,
            voxel=VOXEL_MM,
            bottom=float(grid.YS[0]),
            step=grid.STEP_MM,
        )
