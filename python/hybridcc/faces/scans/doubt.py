"""What a scan leaves unknown: the surface in its holes, and its scale."""

from collections.abc import Callable
from functools import cache

import numpy as np
import scipy

from hybridcc.arrays import Array, Doubles, Floats
from hybridcc.faces.scans import grid
from hybridcc.faces.scans.anatomy import generic_depth
from hybridcc.faces.scans.variation import synthetic_people, warp

# A scan that is off by such a factor still passes for one in a usual unit.
WRONG_SCALES = (0.8, 1.25)

_FILLINGS = 8


@cache
def _departures() -> Floats:
    """How some lifelike people differ from the generic face."""
    people = synthetic_people(_FILLINGS, np.random.default_rng(0), variety=0.6)
    return (people - generic_depth(grid.X, grid.Y)).astype(np.float32)


def _freedom(seen: Array) -> Floats:
    """Zero on the seen surface, which holds its surroundings in place, and one deep in a hole."""
    return (1 - 2 * scipy.ndimage.gaussian_filter(seen.astype(np.float32), 2)).clip(0)


def filling_variance(embed: Callable[[Floats], Floats], maps: Floats, seen: Array) -> Doubles:
    """For each map, the expected squared distance from its vector to that of the true surface.

    Its holes are filled again as other people would fill them. Where the other side was seen, only
    their asymmetry is unknown.
    """
    variances, departures = np.zeros(len(maps)), _departures()
    asymmetries = departures - departures[..., ::-1]
    for i in np.flatnonzero(~seen.all(axis=(1, 2))):
        blind = _freedom(seen[i] | seen[i, :, ::-1])
        changes = blind * departures + (_freedom(seen[i]) - blind) * asymmetries
        vectors = embed(np.vstack([maps[i, None], maps[i] + changes]))
        variances[i] = np.square(vectors[1:] - vectors[0]).sum(axis=1).mean()
    return variances


def resized(maps: Floats, factor: float) -> Floats:
    """The faces at another size, about the nose tip, which the aligner holds still."""
    shift = 1 - 1 / factor
    return factor * warp(maps, shift * grid.X, shift * grid.Y)
